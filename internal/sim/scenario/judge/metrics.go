package judge

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// window holds what CloudWatch served for one metric and span: the average of each instance that has most of its points.
type window struct {
	metric     cloudwatch.Metric
	from, to   time.Time
	fresh, old map[string]float64
}

// metricRead is told of each series that CloudWatch serves.
func (j *Judge) metricRead(series cloudwatch.Series) {
	g := j.named(series.Instance.Launch.Group)
	if g == nil || g.running() == nil || 2*len(series.Values) <= int(series.To.Sub(series.From)/series.Period) {
		return
	}
	s := &g.attempt.steps
	at := slices.IndexFunc(s.windows, func(w window) bool {
		return w.metric == series.Metric && w.from.Equal(series.From) && w.to.Equal(series.To)
	})
	if at < 0 {
		at, s.windows = len(s.windows), append(s.windows, window{series.Metric, series.From, series.To, map[string]float64{}, map[string]float64{}})
	}
	history := g.History()
	switch instance := history[slices.IndexFunc(history, func(i *autoscaling.Instance) bool { return i.ID == series.Instance.ID })]; {
	case !g.stale(instance):
		s.windows[at].fresh[instance.ID] = stat.Mean(series.Values, nil)
	case g.isBaseline(instance):
		s.windows[at].old[instance.ID] = stat.Mean(series.Values, nil)
	}
}

func (a *attempt) pinned(instance *autoscaling.Instance) bool {
	return slices.ContainsFunc(a.leg.Spec.Launch.Templates, func(t spec.Template) bool {
		return t.ID == instance.Launch.TemplateID && t.Version == strconv.Itoa(instance.Launch.Version)
	})
}

// isBaseline is false for a release that has failed, and for what the change has launched of one that has not passed.
func (g *group) isBaseline(instance *autoscaling.Instance) bool {
	passed := slices.ContainsFunc(g.change.attempts, func(a *attempt) bool {
		return a.green && g.judge.content.fits(instance, a.leg.Spec.Launch)
	})
	blames := func(a *attempt) bool { return g.disproved[a.release] && a.pinned(instance) }
	disproved := slices.ContainsFunc(g.failed, blames) && !slices.ContainsFunc(g.succeeded, func(a *attempt) bool { return a.pinned(instance) }) ||
		slices.ContainsFunc(g.repinned, blames) &&
			!slices.ContainsFunc(g.succeeded, func(a *attempt) bool { return g.judge.content.launchedAs(instance, a.leg.Spec.Launch.Templates) })
	return g.isOlder(instance) && !disproved && (g.change.repinnedAt.IsZero() || instance.Launched.At.Before(g.change.repinnedAt) || passed)
}

// comparison is that of a release with old instances, at the gate of that name.
type comparison struct {
	release     release
	gate, shape string
}

func (a *attempt) comparisonAt(gate spec.Gate) comparison {
	return comparison{a.release, gate.Name, a.placement()}
}

func (a *attempt) placement() string {
	return fmt.Sprint(a.leg.Spec.Launch.InstanceTypes, a.leg.Spec.Launch.Subnets)
}

func (g *group) failedComparison() bool {
	for key, passed := range g.compared {
		if key.release == g.attempt.release && !passed {
			return true
		}
	}
	return false
}

// metricsPassed does without old instances only for a release that has passed among them, or that the stack has already and that has not failed.
func (g *group) metricsPassed(step int, gate spec.Gate) bool {
	a, key := g.attempt, g.attempt.comparisonAt(gate)
	if read, worse := g.metricsShow(step, *gate.Metric); read {
		g.compared[key] = !worse
		return !worse
	} else if worse || !gate.Metric.Compares() {
		return false
	}
	old := slices.DeleteFunc(g.Instances(), func(i *autoscaling.Instance) bool { return !live(i) || !g.isBaseline(i) || !i.Serves() })
	untouched := !slices.ContainsFunc(g.Instances(), g.mustGo) && !slices.ContainsFunc(g.change.attempts, func(a *attempt) bool { return a.exchange.taken > 0 })
	createdEmpty := a.release == g.accepted && a.release == g.stable && a.placement() == g.createdOn &&
		!slices.ContainsFunc(g.passes, func(p pass) bool { return p.release == a.release })
	// A release that has passed need not be compared with what an attempt launched that then failed, for whatever reason.
	proved := slices.DeleteFunc(slices.Clone(old), func(i *autoscaling.Instance) bool {
		return slices.ContainsFunc(g.failed, func(f *attempt) bool { return f.pinned(i) && f.release != g.accepted })
	})
	switch passed, made := g.compared[key]; {
	case (passed || !made && g.hasPassed(a)) && len(proved) < spec.FewestOld:
	case !g.failedComparison() && len(old) < spec.FewestOld && (untouched || createdEmpty):
		a.steps.uncompared = true
	default:
		return false
	}
	limits := gate.Metric.WithoutComparisons()
	read, worse := g.metricsShow(step, limits)
	return len(limits.Metrics) == 0 || read && !worse
}

// metricsShow tells whether each of a gate's metrics was read in a window that could pass the step, and whether any was
// plainly worse in the first such. An attempt that read none goes by the one that it continues.
func (g *group) metricsShow(step int, gate spec.MetricGate) (read, worse bool) {
	var windows []window
	for _, a := range slices.Backward(g.sameRelease()) {
		if a == g.attempt || strings.Contains(a.reason, string(spec.CodeOutOfLegs)) {
			windows = append(windows, a.steps.windows...)
		}
	}
	first := slices.IndexFunc(g.sameRelease(), func(a *attempt) bool { return step < len(a.steps.servedAt) })
	if len(windows) == 0 || first < 0 {
		return false, false
	}
	settled, read := g.sameRelease()[first].steps.servedAt[step].Add(gate.Settle.Seconds()-readDelay), true
	for _, metric := range gate.Metrics {
		fits := func(w window) bool {
			return w.metric == cloudwatch.Metric{Namespace: metric.Namespace, Name: metric.Name} && !w.from.Before(settled) &&
				w.to.Sub(w.from) >= gate.Window.Seconds() && len(w.fresh) > 0 && (metric.Limit != nil || len(w.old) >= 3)
		}
		at := slices.IndexFunc(windows, fits)
		read, worse = read && at >= 0, worse || at >= 0 && windows[at].plainlyWorse(metric)
	}
	return read, worse
}

// plainlyWorse needs no statistics: it is beyond a limit, or beyond even the worst old instance by twice what is allowed.
func (w window) plainlyWorse(metric spec.Metric) bool {
	sign, level, worstOld := 1.0, 0.0, math.Inf(-1)
	if metric.LowerIsWorse {
		sign = -1
	}
	for _, value := range w.fresh {
		level += sign * value / float64(len(w.fresh))
	}
	if metric.Limit != nil {
		return level > sign*float64(*metric.Limit)+0.01*math.Abs(level)
	}
	for _, value := range w.old {
		worstOld = max(worstOld, sign*value)
	}
	return level-worstOld > 2*max(math.Abs(worstOld)*float64(metric.AllowedPercent)/100, float64(metric.AllowedDifference), math.Abs(worstOld)/10)
}

// anomalyLimit is the documented time for which an instance must stay anomalous.
const anomalyLimit = 3 * time.Minute

// watchAnomalies notes an instance of the release that a target group has found anomalous for long enough to be seen.
func (g *group) watchAnomalies() {
	p := &g.attempt.proof
	for instance, seen := range g.lives {
		switch {
		case !instance.Machine().Behaviour.Anomalous:
		case !g.brought(instance) || !instance.Anomalous():
			seen.anomalousAt = time.Time{}
		case seen.anomalousAt.IsZero() || seen.anomalousAt.Before(g.attempt.leg.Issued):
			seen.anomalousAt = g.judge.now()
		case g.since(seen.anomalousAt) > anomalyLimit+g.judge.blindness():
			p.anomalous = instance.ID
		}
	}
}

func (a *attempt) objectionsFromAnomalies() []Violation {
	if a.proof.anomalous == "" || strings.Contains(a.data[spec.AttrNotes], "anomalous") && (!bool(a.options().FailOnAnomaly) || a.orders.expedited) {
		return nil
	}
	return []Violation{{UnprovedGreen, fmt.Sprintf("%s stayed anomalous", a.proof.anomalous)}}
}
