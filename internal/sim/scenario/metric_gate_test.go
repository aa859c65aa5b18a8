package scenario_test

import (
	"fmt"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	slow      = "v2 # localcloud: worse=CPUUtilization:60"
	anomalous = "v2 # localcloud: anomalous"
)

func detailed(props *groupProps) { props.InstanceMonitoring = awsautoscaling.Monitoring_DETAILED }

func cpuGate(props *asgrefresh.MetricGateProps) asgrefresh.Gate {
	return asgrefresh.NewMetricGate(new("cpu"), props)
}

// shopMetric is published as the agent does by default.
func shopMetric(name string) awscloudwatch.Metric {
	each := new(spec.EachInstance)
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{Namespace: new("Shop"), MetricName: &name, DimensionsMap: &map[string]*string{
		"ImageId": each, "InstanceType": each, "AutoScalingGroupName": each,
	}})
}

func briefGate(name string, metrics ...*asgrefresh.GateMetric) asgrefresh.Gate {
	return asgrefresh.NewMetricGate(&name, &asgrefresh.MetricGateProps{Metrics: &metrics, Settle: span(time.Minute), Window: span(3 * time.Minute)})
}

var (
	measuredWeb  = sync.OnceValue(func() fixture.App { return webWith(steps(step(1, cpuGate(nil)), step(100)), detailed) })
	reportingWeb = sync.OnceValue(func() fixture.App {
		return webWith(steps(step(1, cpuGate(&asgrefresh.MetricGateProps{ReportOnly: new(true)})), step(100)), detailed)
	})
	shopWeb = sync.OnceValue(func() fixture.App {
		return webWith(steps(
			step(1, briefGate("orders", &asgrefresh.GateMetric{Metric: shopMetric("Orders"), LowerIsWorse: new(true)})),
			step(100, briefGate("errors", &asgrefresh.GateMetric{Metric: shopMetric("Errors"), Limit: new(0.0)}))))
	})
	anomalyWeb = sync.OnceValue(func() fixture.App {
		chosen := steps(&asgrefresh.Step{Percentage: new(1.0), Pause: span(2 * time.Minute)}, step(100))
		chosen.FailOnAnomaly = new(true)
		return webWith(chosen)
	})
)

func (s *story) onMetricReads(fault frontdoor.Fault) {
	s.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
		if call.Operation == "GetMetricData" {
			return fault
		}
		return frontdoor.Fault{}
	}
}

func TestSlowReleaseReachesOneInstanceAndSaysWhy(t *testing.T) {
	app := measuredWeb()
	tell(t, func(s *story) {
		s.create(app, 10)
		result := s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
		if verdict := `gate cpu failed the release: CPUUtilization \d+ on the new hosts, \d+ on 9 old ones \(\+[56]\d%, allowed \+20%\)`; !regexp.MustCompile(verdict).MatchString(result.Reason) {
			s.Errorf("the reason is: %s", result.Reason)
		}
		if reads := s.Door.Count("", "GetMetricData"); reads != 1 {
			s.Errorf("the metrics were read %d times", reads)
		}
		s.servedAtLeast(result, 10)
		s.runs("v1")
	})
}

func TestColdStartIsOverBeforeTheWindow(t *testing.T) {
	app := measuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		var first time.Time
		tellJudge := s.CloudWatch.OnRead
		s.CloudWatch.OnRead = func(series cloudwatch.Series) { first = series.From; tellJudge(series) }
		s.begin(app, "v2 # localcloud: cold=5m")
		s.untilServing("v2", 1)
		served := s.Now()
		if s.outcome(s.finish(), spec.Replaced); first.Sub(served) < 5*time.Minute || first.Sub(served) > 7*time.Minute {
			s.Errorf("the window began %s after the canary served", first.Sub(served))
		}
	})
}

func TestMissingMetricsNeverPass(t *testing.T) {
	basic, shop := webWith(steps(step(1, cpuGate(nil)), step(100))), shopWeb()
	for name, test := range map[string]struct {
		app           fixture.App
		size          int
		before, after string
		late          time.Duration
		reason        string
	}{
		"basic monitoring":  {basic, 4, "v1", "v2", 0, "turn on detailed monitoring"},
		"silent release":    {shop, 4, "v1", "v2 # localcloud: no-metrics", 0, "Orders has no points on the new hosts"},
		"silent old fleet":  {shop, 4, "v1 # localcloud: no-metrics", "v2", 0, "deploy it once with ReportOnly"},
		"too late":          {shop, 4, "v1", "v2", 20 * time.Minute, "no points"},
		"too few old hosts": {shop, 3, "v1", "v2", 0, "would have 2 old hosts to compare with"},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.size, s.CloudWatch.Late = test.size, test.late
				s.green(s.deploy(test.app, test.before))
				s.RunFor(10 * time.Minute)
				s.rolledBack(s.deploy(test.app, test.after), spec.CodeInconclusive, test.reason)
				s.runs("v1")
			})
		})
	}
}

func TestLatePointsAreAwaited(t *testing.T) {
	app := shopWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.CloudWatch.Late = 4 * time.Minute
		s.outcome(s.deploy(app, "v2"), spec.Replaced)
	})
}

func TestDirectionAndLimit(t *testing.T) {
	app := shopWeb()
	for release, reason := range map[string]string{
		"worse=Orders:60":  "allowed -20%",
		"worse=Errors:300": "on the new hosts (allowed at most 0)",
		"worse=Orders:-60": "",
	} {
		t.Run(release, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(app, 6)
				if result := s.deploy(app, "v2 # localcloud: "+release); reason == "" {
					s.outcome(result, spec.Replaced)
				} else {
					s.rolledBack(result, spec.CodeGateFailed, reason)
				}
			})
		})
	}
}

func TestReportOnlyNeverFails(t *testing.T) {
	app := reportingWeb()
	denied := func(s *story) { s.onMetricReads(frontdoor.Fault{Kind: frontdoor.AccessDenied}) }
	for name, test := range map[string]struct {
		size    int
		prepare func(*story)
		note    string
	}{
		"worse":   {4, func(*story) {}, "would have FAILED the release at step 1: CPUUtilization"},
		"too few": {2, func(*story) {}, "could not judge the release at step 1: 1 old host"},
		"denied":  {4, denied, "could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(app, test.size)
				test.prepare(s)
				s.outcome(s.deploy(app, slow), spec.Replaced, "gate cpu only reports", test.note)
			})
		})
	}
}

func TestCanaryThatIsReplacedIsMeasuredAfresh(t *testing.T) {
	app := measuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 5)
		s.begin(app, slow)
		s.untilServing("v2", 1)
		s.RunFor(15 * time.Minute)
		s.serving("v2")[0].Interrupt()
		s.rolledBack(s.finish(), spec.CodeGateFailed, "CPUUtilization")
	})
}

func TestScaleOutDuringTheWindowIsNotWaitedFor(t *testing.T) {
	app := measuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 5)
		s.begin(app, slow)
		s.untilServing("v2", 1)
		s.RunFor(15 * time.Minute)
		s.must(s.group().Scale(8))
		s.within("the verdict", s.rolledBack(s.finish(), spec.CodeGateFailed, "4 old ones").FailedAfter, 32*time.Minute)
	})
}

// With rollback disabled a retry gets one leg, which is shorter than this gate.
func TestLongWindowSpansRetries(t *testing.T) {
	skipIfShort(t)
	app := webWith(steps(step(1, cpuGate(&asgrefresh.MetricGateProps{Window: span(time.Hour)})), step(100)), detailed)
	tellOnce(t, func(s *story) {
		s.World.Readings.ReverseWhenRollbackDisabled = false
		s.create(app, 4)
		s.CloudWatch.Late = 2 * time.Hour
		s.mentions(s.deploy(app, "v2", noRollback).Reason, string(spec.CodeInconclusive))
		s.CloudWatch.Late = 0
		s.mentions(s.deploy(app, "v2", noRollback).Reason, string(spec.CodeOutOfLegs))
		s.outcome(s.deploy(app, "v2", noRollback), spec.Replaced)
	})
}

func namedAndMeasured(name string) fixture.App {
	chosen := steps(step(1, cpuGate(nil)), step(100))
	chosen.Release, chosen.BakeTime = &name, span(10*time.Minute)
	return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(chosen, detailed)) })
}

func TestReleaseThatHasTheWholeFleetIsUntestedAndNotStuck(t *testing.T) {
	first, renamed := namedAndMeasured("a"), namedAndMeasured("b")
	tellOnce(t, func(s *story) {
		s.create(first, 4)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(first, "v2"))
		s.outcome(s.deploy(renamed, "v2"), spec.Replaced, "untested: gate cpu compared nothing")
	})
}

func TestEarlierComparisonStandsWhenTheOldFleetIsGone(t *testing.T) {
	first, renamed := namedAndMeasured("a"), namedAndMeasured("b")
	t.Run("a pass", func(t *testing.T) {
		tell(t, func(s *story) {
			s.create(first, 4)
			s.begin(first, "v2", noRollback)
			s.untilServing("v2", 4)
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			s.mentions(s.finish().Reason, string(spec.CodeAlarm))
			s.CloudWatch.SetState(alarmName, cloudwatch.OK)
			s.RunFor(10 * time.Minute)
			s.outcome(s.deploy(first, "v2", noRollback), spec.Replaced, "earlier pass stands")
		})
	})
	t.Run("a failure", func(t *testing.T) {
		tellOnce(t, func(s *story) {
			s.create(first, 4)
			s.rolledBack(s.deploy(first, slow), spec.CodeGateFailed)
			s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
			s.green(s.deploy(first, slow))
			s.rolledBack(s.deploy(renamed, slow), spec.CodeInconclusive, "failed a comparison")
		})
	})
}

func TestRevertToTheFirstReleaseNeedsNoOldFleet(t *testing.T) {
	app := measuredWeb()
	for size, note := range map[int]string{8: "earlier pass stands", 0: "untested: gate cpu compared nothing"} {
		t.Run(fmt.Sprint("created with ", size), func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(app, size)
				s.must(s.group().Scale(8))
				s.RunFor(10 * time.Minute)
				s.mentions(s.deploy(app, slow, noRollback).Reason, string(spec.CodeGateFailed))
				s.outcome(s.deploy(app, "v1", noRollback), spec.Replaced, note)
			})
		})
	}
}

func TestEditedGateClearsNoFailure(t *testing.T) {
	app, edited := measuredWeb(), webWith(steps(step(1, cpuGate(&asgrefresh.MetricGateProps{Window: span(16 * time.Minute)})), step(100)), detailed)
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.mentions(s.deploy(app, slow, noRollback).Reason, string(spec.CodeGateFailed))
		for _, instance := range s.serving("v1") {
			instance.Interrupt()
		}
		s.RunFor(15 * time.Minute)
		s.mentions(s.deploy(edited, slow, noRollback).Reason, string(spec.CodeInconclusive))
	})
}

func TestRetryIsNotSparedTheGateBecauseTheOldFleetHasGone(t *testing.T) {
	app := shopWeb()
	tellOnce(t, func(s *story) {
		const silent = "v2 # localcloud: no-metrics"
		s.create(app, 4)
		s.mentions(s.deploy(app, silent, noRollback).Reason, "no points")
		for _, instance := range s.serving("v1") {
			instance.Interrupt()
		}
		s.RunFor(15 * time.Minute)
		s.mentions(s.deploy(app, silent, noRollback).Reason, "would have 0 old hosts")
	})
}

func TestPassDoesNotStandForOtherTypes(t *testing.T) {
	skipIfShort(t)
	typed := func(name, instanceType string) fixture.App {
		chosen := steps(step(1, briefGate("orders", &asgrefresh.GateMetric{Metric: shopMetric("Orders")})), step(100))
		chosen.Release = &name
		return fixture.Synth(func(s *fixture.Stack) { s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(instanceType)...)) })
	}
	first, moved, renamed := typed("a", "m5.large"), typed("a", "c5.large"), typed("b", "c5.large")
	t.Run("in a retry, in a group that was created empty", func(t *testing.T) {
		tellOnce(t, func(s *story) {
			s.create(first, 0)
			s.must(s.group().Scale(4))
			s.RunFor(10 * time.Minute)
			old := s.group().Instances()
			s.mentions(s.deploy(moved, "v1", noRollback).Reason, "cannot be compared")
			for _, instance := range old {
				instance.Interrupt()
			}
			s.RunFor(15 * time.Minute)
			s.mentions(s.deploy(moved, "v1", noRollback).Reason, "would have 0 old hosts")
		})
	})
	tellOnce(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(first, "v2"))
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(moved, "v2"))
		s.outcome(s.deploy(renamed, "v2"), spec.Replaced, "untested: gate orders compared nothing")
	})
}

func TestLargeFleetIsSampledInBatchesAndPages(t *testing.T) {
	skipIfShort(t)
	var metrics []*asgrefresh.GateMetric
	for i := range spec.MaxMetrics {
		metrics = append(metrics, &asgrefresh.GateMetric{Metric: shopMetric(fmt.Sprint("M", i))})
	}
	app := webWith(steps(step(5, briefGate("all", metrics...)), step(100)))
	tellOnce(t, func(s *story) {
		s.create(app, 100)
		s.onMetricReads(frontdoor.Fault{ShortPage: true})
		s.rolledBack(s.deploy(app, "v2 # localcloud: worse=M9:60"), spec.CodeGateFailed, "M9", "50 old ones")
	})
}

func TestAnomalousInstanceIsNoted(t *testing.T) {
	app := webWith(steps(&asgrefresh.Step{Percentage: new(1.0), Pause: span(6 * time.Minute)}, step(100)))
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.outcome(s.deploy(app, anomalous), spec.Replaced, "found 1 new instance anomalous for 3m")
	})
}

// The pause ends before the anomaly has lasted long enough to count.
func TestAnomalyHoldsTheStepAndThenFailsIt(t *testing.T) {
	app := anomalyWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.reached(s.rolledBack(s.deploy(app, anomalous), spec.CodeAnomalous, "5xx"), "v2", 1)
		s.outcome(s.deploy(app, "v3"), spec.Replaced)
	})
}

func TestJudgeHoldsAMetricGateToWhatCloudWatchServed(t *testing.T) {
	skipIfShort(t)
	first := func(o *spec.Options) *spec.MetricGate { return o.Steps[0].Gates[0].Metric }
	for name, test := range map[string]struct {
		app     fixture.App
		release string
		misread func(*spec.Options)
		want    judge.Kind
	}{
		"does not let it settle": {measuredWeb(), "v2", func(o *spec.Options) { first(o).Settle = 0 }, judge.GateOverrun},
		"cuts the window short":  {measuredWeb(), "v2", func(o *spec.Options) { first(o).Window = 300 }, judge.GateOverrun},
		"passes a slow release":  {measuredWeb(), slow + "0", func(o *spec.Options) { first(o).ReportOnly = true }, judge.GateOverrun},
		"passes without data":    {shopWeb(), "v2 # localcloud: no-metrics", func(o *spec.Options) { first(o).ReportOnly = true }, judge.GateOverrun},
		"passes beyond a limit":  {shopWeb(), "v2 # localcloud: worse=Errors:300", func(o *spec.Options) { o.Steps[1].Gates[0].Metric.ReportOnly = true }, judge.UnprovedGreen},
		"only notes an anomaly":  {anomalyWeb(), anomalous, func(o *spec.Options) { o.FailOnAnomaly, o.Steps[0].Pause = false, 600 }, judge.UnprovedGreen},
	} {
		t.Run(name, func(t *testing.T) {
			tellUnder(t, 0, func(s *story) {
				s.misread(test.misread)
				s.create(test.app, 4)
				s.begin(test.app, test.release)
				s.flags(test.want)
			})
		})
	}
}

func TestStepThatAScaleInFillsIsMeasuredAfterIt(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		errors := &asgrefresh.GateMetric{Metric: shopMetric("Errors"), Limit: new(10.0)}
		s.Web(steps(step(1, approvalGate(s, time.Hour)), step(100, briefGate("last", errors))))
	})
	tell(t, func(s *story) {
		s.create(app, 0)
		s.must(s.group().Scale(4))
		s.RunFor(10 * time.Minute)
		s.OnApproval(func(asked scenario.Approval) {
			s.After(20*time.Minute, func() {
				s.must(s.group().Scale(1))
				for _, instance := range s.serving("v1") {
					instance.Interrupt()
				}
				s.World.Unlocked(func() { s.must(s.Decide(sim.Administrator, asked, spec.Decision{Approved: true})) })
			})
		})
		s.green(s.deploy(app, "v2"))
	})
}
