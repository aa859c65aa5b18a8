package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/compare"
	"github.com/asgrefresh/asgrefresh/internal/rollout/health"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	// rereadAfter spaces the reads of a window whose points are late, since each is paid for.
	rereadAfter = time.Minute
	// maxAnalyses keeps the record small.
	maxAnalyses = 5
)

// askMetrics waits until there is a window to read, and then reads that one until it has arrived.
func askMetrics(t *tick, gate spec.Gate) bool {
	state, settings := t.rollout.Progress.Gate, *gate.Metric
	settledBy := func(from time.Time) fleet.Instances {
		return tested(t).Where(func(i fleet.Instance) bool { return !compare.EarliestWindow(settings, servingSince(t, i)).After(from) })
	}
	if len(settledBy(state.WindowFrom)) == 0 {
		// Those that it had begun to read are gone, with no verdict.
		state.WindowFrom = time.Time{}
	}
	from, due := cmp.Or(state.WindowFrom, compare.LatestWindow(settings, t.now)), windowDue(t, settings)
	// If the first instances go, others get their turn, but not without end.
	early := state.WindowFrom.IsZero() && from.Before(due) && t.now.Sub(state.Since) < 4*settings.LeastTime()
	fresh := settledBy(from)
	// Until the read, an old instance that is down may come back.
	old := t.view().baseline(settings).Where(func(i fleet.Instance) bool { return i.Serving() || early && i.Live() })
	if settings.Compares() && len(old) < spec.FewestOld {
		if !t.view().maySkipComparing(settings) {
			return conclude(t, gate, inconclusive(tooFewOld(len(old))))
		}
		noteUncompared(t, gate)
		settings = settings.WithoutComparisons()
	}
	switch {
	case len(settings.Metrics) == 0:
		t.becomeGatePassed()
		return true
	case early:
		t.waitFor("gate %s to judge its metrics, in %s", gate.Name, spec.Span(due.Add(settings.LeastTime()-settings.Settle.Seconds()).Sub(t.now)))
	case len(fresh) == 0:
		return conclude(t, gate, inconclusive("no new instance served through a whole window",
			"deploy again when the group is not replacing or removing its instances"))
	case t.now.Sub(state.ReadAt) >= rereadAfter:
		t.becomeGateReading(from, comparisonKey(*gate.Metric, t.group.Target))
		t.effects.Ask = &GateCall{Gate: gate, Metrics: new(compare.Query(settings, from, fresh, old))}
		fallthrough
	default:
		t.waitFor("the metrics of gate %s to arrive", gate.Name)
	}
	return false
}

// baseline leaves out failed releases and what the change's attempts launched, since a release that is just as bad would pass beside it.
func (v view) baseline(gate spec.MetricGate) fleet.Instances {
	change, known := v.record.Change, ledger{&v.record}
	old := slices.Concat(v.Outgoing, v.Skipped)
	unblamed := old.Where(func(i fleet.Instance) bool { return !known.ranOnlyFailures(i.Template) })
	if known.blamesByGuess() && 2*len(unblamed) <= len(old) && !v.maySkipComparing(gate) {
		// The few that a guess spares may be the worse ones. A gate that would pass without them keeps them.
		return nil
	}
	return unblamed.Where(func(i fleet.Instance) bool {
		return !leftByAFreeze(change, i) && !launchedBy(change, i) && !fleet.Pins(v.record.Leftovers, i.Template)
	})
}

// maySkipComparing is for a gate with too few old instances. Failing it for good would leave no way to green but a new release.
func (v view) maySkipComparing(gate spec.MetricGate) bool {
	known, r := ledger{&v.record}, v.rollout
	// A retry must not get past the gate because the group has lost its old instances meanwhile.
	pinned := r.ReleaseDigest == known.PinnedDigest
	untouched := !known.Change.RefreshStarted || len(r.Drops) > 0 && !known.Change.Open
	hasTheFleet := r.ToReplace == 0 && untouched && (pinned || (r.GroupReplaced || r.Adopting) && !r.BringsRelease)
	createdEmpty := pinned && known.accepted(r.ReleaseDigest) && known.of(r.ReleaseDigest).EmptyShapeDigest == shapeOf(v.Group.Target)
	return known.passedComparison(r.ReleaseDigest, gate, v.Group.Target) || (hasTheFleet || createdEmpty) && !known.failedComparison(r.ReleaseDigest)
}

func noteUncompared(t *tick, gate spec.Gate) {
	uncompared := "gate " + gate.Name + " compared nothing, since the stack had this release already"
	switch {
	case t.ledger().passedComparison(t.rollout.ReleaseDigest, *gate.Metric, t.group.Target):
		t.note("gate %s had too few old instances to compare with, so this release's earlier pass stands", gate.Name)
	case !gate.Binds():
		t.note("%s", uncompared)
	case !t.rollout.Waived:
		t.rollout.Waived = true
		noteWaiver(t.rollout, uncompared)
	}
}

// windowDue is the first window in which the step's instances have settled. Those that came after the gate began are not
// waited for, unless there are no others.
func windowDue(t *tick, settings spec.MetricGate) time.Time {
	earliest, latest := t.now, time.Time{}
	for _, instance := range tested(t) {
		since := servingSince(t, instance)
		if since.Before(earliest) {
			earliest = since
		}
		if since.After(latest) && !since.After(t.rollout.Progress.Gate.Since) {
			latest = since
		}
	}
	if latest.IsZero() {
		latest = earliest
	}
	if found, reached := t.record.Change.Found, t.rollout.Progress.ReachedAt; found != nil && t.group.Desired < found.Desired && reached.After(latest) {
		// A scale-in may have filled the step, with instances that have yet to be seen under their new load.
		latest = reached
	}
	return compare.EarliestWindow(settings, latest)
}

// servingSince counts a bystander from the start of the rollout, and credits what an attempt that ran out of time had watched.
func servingSince(t *tick, instance fleet.Instance) time.Time {
	r := t.rollout
	since := health.ServingSince(r, instance)
	switch {
	case t.Bystander(instance):
		return r.StartedAt
	case since.IsZero():
		return t.now
	case r.Progress.ReachedAt.Before(r.StartedAt) && since.Sub(r.StartedAt) < time.Minute:
		return r.Progress.ReachedAt
	default:
		return since
	}
}

// hearMetrics reports whether the gate passed. The only verdict that it puts off is one on points that are still to come.
func hearMetrics(t *tick, asked GateAsked) bool {
	gate, query := *asked.Gate, asked.Metrics
	if asked.Error != "" {
		message := spec.Plain(asked.Error, MaxGateMessage)
		return t.becomeGateFailing(message) >= spec.MetricPatience && conclude(t, gate, inconclusive("the metrics could not be read: "+message,
			"correct what the message names; if the call was denied, allow cloudwatch:GetMetricData in the role's permissions boundary or the organization's policies"))
	}
	t.becomeGateUndecided("", false)
	if !compare.Arrived(query, asked.Data) && t.now.Sub(query.To()) < query.Gate.Delay()+spec.MetricPatience {
		return false
	}
	analysis := spec.Analysis{From: query.From.UTC(), To: query.To().UTC(), Findings: compare.Judge(query, asked.Data)}
	if result := analysis.Result(); query.Gate.Compares() && gate.Binds() && result != spec.MetricInconclusive {
		t.ledger().noteComparison(t.rollout.ReleaseDigest, t.rollout.Progress.Gate.Comparison, result != spec.MetricWorse)
	}
	return conclude(t, gate, analysis)
}

// cannotCompare refuses a plan with a gate that is sure to find too few old instances at the group's present size.
func (v view) cannotCompare() *spec.Failure {
	r := v.rollout
	left, passed := len(slices.Concat(v.Outgoing, v.Skipped).Where(fleet.Instance.Live)), r.Progress.Gate.Index
	for index, size := range StepSizes(&r, v.Group.Desired) {
		if len(v.Staying)+len(v.Skipped) == 0 && v.Outgoing.Capacity(fleet.Any) == len(v.Outgoing) {
			left = max(left-size, 0)
		}
		if index < r.StepIndex {
			continue
		}
		for _, gate := range r.Steps[index].Gates[min(passed, len(r.Steps[index].Gates)):] {
			if gate.Metric == nil || !gate.Binds() || !gate.Metric.Compares() || v.maySkipComparing(*gate.Metric) {
				continue
			}
			if old := min(left, len(v.baseline(*gate.Metric).Where(fleet.Instance.Live))); old < spec.FewestOld {
				message, fix := tooFewOld(old)
				switch {
				case (ledger{&v.record}).failedComparison(r.ReleaseDigest):
					fix = "this release has failed a comparison before, so deploy another; to keep it untested, run `asgrefresh expedite` before the deploy"
				case r.BringsRelease:
					fix = "a group that replaces another has no old instances, so rename the group in one deploy, and change its launch template, types or subnets in another"
				case left >= spec.FewestOld && len(RecentlyPassed(&v.record)) == 0:
					fix = "the others may be from a deploy that failed, and no earlier pass is on record, so run `asgrefresh expedite` before the deploy, which lets this release go untested"
				case left >= spec.FewestOld:
					fix = "the others are from a deploy that failed, so go back to the last good release first; to let this release go untested, run `asgrefresh expedite` before the deploy"
				}
				return &spec.Failure{Code: spec.CodeInconclusive, Cause: "gate " + gate.Name + " would have " + message, Fix: fix}
			}
		}
		passed = 0
	}
	return nil
}

func tooFewOld(count int) (summary, fix string) {
	return fmt.Sprintf("%s to compare with, and it takes %d that serve", spec.Count(count, "old host"), spec.FewestOld),
		"give each metric a Limit, or move the gate to a step that leaves more old instances; " +
			"to let just this release go untested, run `asgrefresh expedite` before the deploy"
}

func inconclusive(summary, fix string) spec.Analysis {
	return spec.Analysis{Findings: []spec.Finding{{Result: spec.MetricInconclusive, Summary: summary, Fix: fix}}}
}

// conclude keeps the evidence, and reports whether the gate passed.
func conclude(t *tick, gate spec.Gate, analysis spec.Analysis) bool {
	r := t.rollout
	analysis.Gate, analysis.Step, analysis.ReportOnly = gate.Name, PositionOf(r).Step, !gate.Binds()
	r.Analyses = appendCapped(r.Analyses, analysis, maxAnalyses)

	result := analysis.Result()
	var summaries []string
	for _, finding := range analysis.With(result) {
		summaries = append(summaries, finding.Summary)
	}
	found := strings.Join(summaries, "; ")
	switch {
	case analysis.ReportOnly && result == spec.MetricFine && len(summaries) > 1:
		t.note("gate %s only reports, and %s at step %d; `asgrefresh explain` has the figures", gate.Name, wouldHave[result], analysis.Step)
	case analysis.ReportOnly:
		t.note("gate %s only reports, and %s at step %d: %s", gate.Name, wouldHave[result], analysis.Step, found)
	case result == spec.MetricUnclear:
		t.note("gate %s passed, but %s", gate.Name, found)
	case result == spec.MetricWorse:
		t.becomeStopping(&spec.Failure{
			Code:    spec.CodeGateFailed,
			Cause:   "gate " + gate.Name + " failed the release: " + summaries[0],
			Message: strings.Join(summaries[1:], "; "),
			Fix:     "fix the release, or allow for the change in the gate, and deploy again; `asgrefresh explain` has the evidence",
		})
		return false
	case result == spec.MetricInconclusive:
		t.becomeStopping(&spec.Failure{
			Code: spec.CodeInconclusive, Cause: "gate " + gate.Name + " could not judge the release", Message: found, Fix: analysis.With(result)[0].Fix,
		})
		return false
	}
	t.becomeGatePassed()
	return true
}

var wouldHave = map[spec.MetricResult]string{
	spec.MetricFine:         "would have passed the release",
	spec.MetricUnclear:      "would have passed the release",
	spec.MetricInconclusive: "could not judge the release",
	spec.MetricWorse:        "would have FAILED the release",
}
