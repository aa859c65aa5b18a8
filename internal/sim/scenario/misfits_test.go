package scenario_test

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/lambda"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// In these, the instances that a change of types or subnets rules out are gone before the handler first looks.

func TestMisfitThatTheGroupReplacesBeforeOurFirstLookMustStillServe(t *testing.T) {
	before, after := losingASubnet(options{})
	for _, late := range []time.Duration{20 * time.Second, 3 * time.Minute} {
		t.Run(late.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(before, 2)
				misfit := s.group().Instances()[1]
				s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: true} }
				s.Lambda.Deliveries = func(lambda.Function, []byte) []time.Duration { return []time.Duration{late} }
				s.OnRequest = func(*scenario.Leg) {
					s.OnRequest = nil
					s.After(0, misfit.Interrupt)
				}
				result := s.rolledBack(s.deploy(after, "v1"), spec.CodeUnhealthy)
				s.mentions(only(result).Data[spec.AttrOutcome], string(spec.NotRestored))
			})
		})
	}
}

func TestTypeThatTheGroupHasWhollyMovedToStillPassesItsGate(t *testing.T) {
	before, after := typedAndChecked("m5.large", false), typedAndChecked("m6i.large", false)
	tell(t, func(s *story) {
		s.create(before, 1)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.delayFirstLeg(5*time.Minute, func() { s.After(0, s.group().Instances()[0].Interrupt) })
		s.rolledBack(s.deploy(after, "v1"), spec.CodeGateFailed)
	})
}

func TestTypeThatEndsAnOutageNeedsNoOldInstancesToCompareWith(t *testing.T) {
	build := func(instanceType string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(steps(step(1, cpuGate(nil)), step(100)), mixed(monitoredTemplate(s), ofTypes(instanceType)...))
		})
	}
	before, after := build("m5.large"), build("m6i.large")
	tell(t, func(s *story) {
		s.create(before, 4)
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			if launch.InstanceType == "m5.large" {
				behaviour.LaunchError = ec2.InsufficientCapacity
			}
			return behaviour
		}
		s.loseAll()
		s.RunFor(15 * time.Minute)
		s.delayFirstLeg(4*time.Minute, func() {})
		s.outcome(s.deploy(after, "v1"), spec.Replaced, "untested")
	})
}

func TestTypeThatCannotLaunchIsNotGreenOnceTheOldOneIsGone(t *testing.T) {
	before, after := typedAndChecked("m5.large", false), typedAndChecked("m6i.large", false)
	tell(t, func(s *story) {
		s.create(before, 1)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			if launch.InstanceType == "m6i.large" {
				return ec2.Behaviour{LaunchError: ec2.InsufficientCapacity}
			}
			return ec2.Behaviour{}
		}
		s.delayFirstLeg(5*time.Minute, func() { s.After(0, s.group().Instances()[0].Interrupt) })
		s.rolledBack(s.deploy(after, "v1"), spec.CodeStalled, "sufficient m6i.large capacity")
		s.runs("v1")
	})
}

// runOutOfCapacity also has updates end at once, since CloudFormation's own wait for a short group would fail them first.
func (s *story) runOutOfCapacity() {
	s.World.Readings.UpdateWaitsForCapacity = false
	s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.InsufficientCapacity} }
}

func (s *story) loseAll() {
	for _, instance := range s.group().Instances() {
		instance.Interrupt()
	}
}

func TestLostMisfitIsMissedWhateverElseTheGroupHas(t *testing.T) {
	before, after := losingASubnet(options{StallTimeout: span(10 * time.Minute)})
	for name, mask := range map[string]func(*story){
		"one is on standby": func(s *story) {
			s.must(s.group().Scale(3))
			s.RunFor(10 * time.Minute)
			s.must(s.group().Instances()[2].EnterStandby(true))
		},
		"launches are suspended": func(s *story) { s.group().Suspend(autoscaling.Launch) },
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(before, 2)
				misfit := s.group().Instances()[1]
				mask(s)
				s.runOutOfCapacity()
				s.delayFirstLeg(5*time.Minute, func() { s.After(0, misfit.Interrupt) })
				s.rolledBack(s.deploy(after, "v1"), spec.CodeStalled)
			})
		})
	}
}

// withSpareType lists m5.large first, and then the spare types.
func withSpareType(label string, spare ...string) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := smokeAt(s, 25)
		chosen.Release, chosen.StallTimeout = &label, span(10*time.Minute)
		chosen.FastReturn = new(true)
		addLateSibling(s, s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(append([]string{"m5.large"}, spare...)...)...)))
	})
}

func (s *story) loseOneForGood() {
	s.runOutOfCapacity()
	s.group().Instances()[0].Interrupt()
	s.RunFor(30 * time.Minute)
}

func TestOneMissingInstanceInFortyHoldsUpNoChangeOfTypes(t *testing.T) {
	narrow, wide := withSpareType("a"), withSpareType("a", "c5.large")
	tellOnce(t, func(s *story) {
		s.create(narrow, 40)
		s.green(s.deploy(wide, "v1"))
		s.loseOneForGood()
		s.outcome(s.deploy(narrow, "v1"), spec.Unchanged)
	})
}

func TestChangeOfTypesThatAShortageFailedLeavesNothingToProve(t *testing.T) {
	narrow, wide, relabelled := withSpareType("a"), withSpareType("a", "c5.large"), withSpareType("b", "c5.large")
	tellOnce(t, func(s *story) {
		s.create(narrow, 4)
		s.green(s.deploy(wide, "v1"))
		s.loseOneForGood()
		s.rolledBack(s.deploy(narrow, "v1"), spec.CodeStalled)
		s.outcome(s.deploy(relabelled, "v1"), spec.Unchanged)
	})
}
