package scenario_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These are metric gates in a fleet or a stack that does not stand still.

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
