package scenario_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These are metric gates in a fleet or a stack that does not stand still.

const justAsSlow = "v3 # localcloud: worse=CPUUtilization:60"

var frozenMeasuredWeb = sync.OnceValue(func() fixture.App {
	chosen := steps(step(1, cpuGate(nil)), step(100))
	chosen.Freeze = new(true)
	return webWith(chosen, detailed)
})

// With rollback disabled, what a scale-out launched of the failed release is most of the fleet when the next one comes.
func TestReleaseThatFailedAMetricGateIsNoBaselineForTheNext(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	for name, between := range map[string]func(*story){
		"at once":          func(*story) {},
		"through a freeze": func(s *story) { s.green(s.deploy(frozen, justAsSlow, noRollback)) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.begin(app, slow, noRollback)
				s.untilServing("v2", 1)
				s.must(s.group().Scale(12))
				s.mentions(s.finish().Reason, string(spec.CodeGateFailed))
				between(s)
				s.mentions(s.deploy(app, justAsSlow, noRollback).Reason, "gate cpu")
			})
		})
	}
}

func TestMetricGateHoldsThroughAPauseAndAHandOver(t *testing.T) {
	skipIfShort(t)
	app := measuredWeb()
	tell(t, func(s *story) {
		s.create(app, 6)
		s.begin(app, slow)
		s.untilState(rollout.Gating)
		s.RunFor(10 * time.Minute)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbPause))
		s.RunFor(50 * time.Minute)
		s.serving("v2")[0].Interrupt()
		s.RunFor(5 * time.Minute)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbResume))
		s.reached(s.rolledBack(s.finish(), spec.CodeGateFailed), "v2", 2)
		s.runs("v1")
	})
}

func TestMetricGateHoldsWhenAScaleInTakesItsCanary(t *testing.T) {
	app := measuredWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.must(s.group().Scale(10))
		s.RunFor(10 * time.Minute)
		s.begin(app, slow)
		s.untilState(rollout.Gating)
		s.RunFor(15 * time.Minute)
		s.must(s.group().Scale(5))
		s.lostAtMost(s.rolledBack(s.finish(), spec.CodeGateFailed), 0)
		s.runs("v1")
	})
}

func TestMetricGateWithAWarmPoolThatTakesInstancesBack(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(1, cpuGate(nil)), step(100)), detailed).
			AddWarmPool(&awsautoscaling.WarmPoolOptions{MinSize: new(3.0), MaxGroupPreparedCapacity: new(0.0), ReuseOnScaleIn: new(true)})
	})
	tell(t, func(s *story) {
		s.create(app, 5)
		s.begin(app, slow)
		s.untilState(rollout.Gating)
		s.must(s.group().Scale(10))
		s.RunFor(10 * time.Minute)
		s.must(s.group().Scale(5))
		s.rolledBack(s.finish(), spec.CodeGateFailed)
		s.runs("v1")
		s.green(s.deploy(app, "v3"))
		s.runs("v3")
	})
}

func TestGroupThatPassedIsRolledBackWhenTheNextFailsItsMetricGate(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) {
		measured := func(name string) asgrefresh.RefreshingAutoScalingGroup {
			chosen := steps(step(1, cpuGate(nil)), step(100))
			chosen.FastReturn = new(true)
			group := s.Group(name, s.Props(detailed, called(name)), chosen)
			s.Balance(group)
			return group
		}
		first := measured("api")
		measured("web").Node().AddDependency(first.Rollout())
	})
	slowIn := func(s *story, group string) {
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			if launch.Group == group && strings.Contains(launch.UserData, "serve v2") {
				behaviour.Worse = map[string]float64{ec2.EveryMetric: 60}
			}
			return behaviour
		}
	}
	tell(t, func(s *story) {
		s.create(app, 5)
		// The second time, the earlier pass of api must not spare it its gate.
		for _, group := range []string{"web", "api"} {
			slowIn(s, group)
			for _, each := range s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed, "Rollout of "+group).Groups {
				if slices.ContainsFunc(each.Instances(), func(i *autoscaling.Instance) bool { return releaseOf(i) != "v1" }) || each.LowestServing < 5 {
					s.Errorf("%s keeps v2, or fell to %d", each.Name, each.LowestServing)
				}
			}
		}
	})
}

// triggeredWeb has a trigger outside its launch template, a check and a metric gate.
func triggeredWeb(config string, freeze bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(1, checkGate(s, "smoke", 5*time.Minute), cpuGate(nil)), step(100))
		chosen.Freeze, chosen.Triggers = &freeze, &map[string]*string{"config": &config}
		template := newTemplate(s, "Template")
		template.Node().DefaultChild().(awsec2.CfnLaunchTemplate).AddPropertyOverride(new("LaunchTemplateData.Monitoring.Enabled"), true)
		s.Web(chosen, fromTemplate(template))
	})
}

func (s *story) turnOver() {
	for _, instance := range s.group().Instances() {
		instance.Interrupt()
		s.RunFor(10 * time.Minute)
	}
}

// The frozen revert gives the proven release a version that no rollout has passed.
func TestFailedTriggerAfterAFrozenRevertKeepsTheProvenBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen, changed := triggeredWeb("a", false), triggeredWeb("a", true), triggeredWeb("b", false)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.green(s.deploy(frozen, slow))
		s.turnOver()
		s.green(s.deploy(frozen, "v1"))
		s.must(s.group().Scale(12))
		s.RunFor(10 * time.Minute)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(changed, "v1"), spec.CodeGateFailed)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
		s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestReleaseThatFailedTwiceIsNoBaselineAsEitherVersion(t *testing.T) {
	skipIfShort(t)
	app, frozen := triggeredWeb("a", false), triggeredWeb("b", true)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow, noRollback)
		s.untilServing("v2", 1)
		s.must(s.group().Scale(12))
		s.status(s.finish(), cfn.UpdateFailed)
		s.green(s.deploy(frozen, "v1", noRollback))
		s.status(s.deploy(app, slow), cfn.UpdateRollbackComplete)
		s.mentions(s.deploy(app, justAsSlow).Reason, "gate cpu")
	})
}

func TestReleaseWhoseThawFailedIsNoBaselineForTheNext(t *testing.T) {
	skipIfShort(t)
	first, app := triggeredWeb("a", false), triggeredWeb("b", false)
	for name, test := range map[string]struct {
		frozen fixture.App
		smoke  gate.Verdict
	}{
		"the freeze changes a trigger": {triggeredWeb("b", true), gate.Pass},
		"the thaw changes it":          {triggeredWeb("a", true), gate.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(first, 4)
				s.green(s.deploy(test.frozen, slow))
				s.must(s.group().Scale(12))
				s.RunFor(10 * time.Minute)
				s.checkAnswers("smoke", gate.Answer{Verdict: test.smoke}, nil)
				s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
				s.mentions(s.deploy(app, justAsSlow).Reason, "gate cpu")
			})
		})
	}
}

func TestFleetThatTurnedOverOnAFrozenRevertIsABaseline(t *testing.T) {
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tell(t, func(s *story) {
		s.create(app, 5)
		s.status(s.deploy(app, slow, noRollback), cfn.UpdateFailed)
		s.green(s.deploy(frozen, "v1", noRollback))
		s.turnOver()
		s.green(s.deploy(app, "v3"))
	})
}

func TestAbortedReleaseThatAFreezeLeftIsNoBaseline(t *testing.T) {
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow, noRollback)
		s.untilState(rollout.Gating)
		s.must(s.group().Scale(12))
		s.RunFor(5 * time.Minute)
		abort := scenario.Approval{Group: s.group().Name, Table: s.DynamoDB.Tables()[0], Ticket: spec.AbortTicket(s.Record(s.group().Name).Rollout.ID)}
		s.must(s.Decide(sim.Administrator, abort, spec.Decision{By: "ops"}))
		s.mentions(s.finish().Reason, string(spec.CodeAborted))
		s.green(s.deploy(frozen, justAsSlow, noRollback))
		s.mentions(s.deploy(app, justAsSlow, noRollback).Reason, "gate cpu")
	})
}

func TestExpeditedReleaseWithOneBadHostIsStillABaseline(t *testing.T) {
	app := measuredWeb()
	tell(t, func(s *story) {
		s.create(app, 5)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n == 2} })
		s.green(s.deploy(app, "v2"))
		s.green(s.deploy(app, "v3"))
	})
}

func TestReleaseWhoseThawAlsoDroppedASubnetIsNoBaseline(t *testing.T) {
	build := func(subnets int, freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(1, cpuGate(nil)), step(100))
			chosen.Freeze = &freeze
			s.Web(chosen, detailed, inSubnets(s, subnets))
		})
	}
	first, frozen, narrowed := build(3, false), build(3, true), build(2, false)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(frozen, slow))
		s.must(s.group().Scale(12))
		s.RunFor(10 * time.Minute)
		s.status(s.deploy(narrowed, slow), cfn.UpdateRollbackComplete)
		s.mentions(s.deploy(first, justAsSlow).Reason, "gate cpu")
	})
}
