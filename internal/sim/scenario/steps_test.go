package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Gates hold: a scale-out and a scale-in at a closed gate must not put the whole fleet on the unapproved release unnoticed.
func TestScaleOutAndInAtAClosedGate(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(steps(step(1, approvalGate(s, time.Hour)), step(100))) })
	tell(t, func(s *story) {
		s.create(app, 10)
		s.begin(app, "v2")
		s.until("the gate", func() bool { return len(s.SNS.Messages()) > 0 })
		s.must(s.group().Scale(20))
		s.RunFor(10 * time.Minute)
		s.must(s.group().Scale(10))
		s.RunFor(5 * time.Minute)
		if mix := s.releases(); mix["v1"] == 0 {
			s.Errorf("the 1%% gate is closed, and the fleet is %v", mix)
		}
		s.finish()
	})
}

// Gates hold: in a revert, instances with the same launch data but an older version count for Auto Scaling's checkpoint.
func TestRevertStaysWithinItsFirstStep(t *testing.T) {
	live, frozen := twoGates(false), twoGates(true)
	tell(t, func(s *story) {
		s.create(live, 10)
		s.outcome(s.deploy(frozen, "v2"), spec.Frozen)
		s.must(s.group().Scale(12))
		s.RunFor(5 * time.Minute)
		s.green(s.deploy(live, "v1"))
	})
}

// A group scaled to zero in a step ends as one that began at zero does, and no gate is asked about nothing.
func TestScaledToZeroBeforeAGateIsNoFailure(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(25, asgrefresh.NewHttpGate(new("smoke"), nil)), step(100)))
	})
	tell(t, func(s *story) {
		s.create(app, 0)
		s.must(s.group().Scale(4))
		s.RunFor(10 * time.Minute)
		s.begin(app, "v2")
		s.untilRefreshing()
		s.must(s.group().Scale(0))
		s.outcome(s.finish(), spec.Replaced, "nothing was tested")
	})
}

func twoGates(freeze bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100, checkGate(s, "accept", 5*time.Minute)))
		chosen.Freeze = &freeze
		s.Web(chosen)
	})
}

func TestStepsAreReachedBesideInstancesThatAreIgnored(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(1, checkGate(s, "smoke", 5*time.Minute)), step(25, checkGate(s, "load", 5*time.Minute)), step(100))
		chosen.ScaleInProtectedInstances = awsautoscaling.ScaleInProtectedInstances_IGNORE
		s.Web(chosen)
	})
	// One seed for each meaning of a checkpoint.
	for _, seed := range []uint32{0, 4, 512, 516} {
		tellUnder(t, seed, func(s *story) {
			s.create(app, 12)
			for _, instance := range s.group().Instances()[:7] {
				instance.Protect(true)
			}
			s.replaced(s.green(s.deploy(app, "v2")), 5)
		})
	}
}
