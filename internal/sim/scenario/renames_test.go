package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These give a group, a launch template or a construct another name.

func called(name string) func(*groupProps) {
	return func(p *groupProps) { p.AutoScalingGroupName = &name }
}

// A new construct id makes a new group, and CloudFormation deletes the old one as soon as that counts as created.
func TestGroupThatMovesToAnotherIdDoesNotGoGreenOnABrokenRelease(t *testing.T) {
	build := func(id string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Balance(s.Group(id, s.Props(), options{})) })
	}
	first, moved := build("Web"), build("Frontend")
	tell(t, func(s *story) {
		s.create(first, 4)
		if result := s.deploy(moved, broken); result.Status.Green() {
			s.Errorf("green with %d serving in %d groups: %v", s.group().Serving(), len(s.AutoScaling.Groups()), only(result).Data)
		}
	})
}

// CloudFormation deletes the old template once the deploy is over, and the instances still name it.
func TestRenamedLaunchTemplateCausesNoRolloutLater(t *testing.T) {
	build := func(name, label string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			template := newTemplate(s, "Template")
			template.Node().DefaultChild().(awsec2.CfnLaunchTemplate).SetLaunchTemplateName(&name)
			s.Web(options{Release: &label}, fromTemplate(template))
		})
	}
	first, renamed, relabelled := build("old", "a"), build("new", "a"), build("new", "b")
	tell(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(renamed, "v1"))
		s.replaced(s.green(s.deploy(relabelled, "v1")), 0)
	})
}

func TestRenamedRolloutStillRollsBackAndThenRollsOut(t *testing.T) {
	build := func(id string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			asgrefresh.NewInstanceRefresh(s.Stack, &id, &asgrefresh.InstanceRefreshProps{AutoScalingGroup: s.Stock(nil)})
		})
	}
	first, renamed := build("Rollout"), build("Refresh")
	tell(t, func(s *story) {
		s.create(first, 8)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 3} })
		s.servedAtLeast(s.rolledBack(s.deploy(renamed, "v2"), spec.CodeUnhealthy), 8)
		s.runs("v1")
		s.green(s.deploy(renamed, "v3"))
		s.runs("v3")
		s.rolledBack(s.deploy(renamed, broken), spec.CodeUnhealthy)
		s.runs("v3")
	})
}

// The old group serves beside the new one until the deploy is over, so there is something to compare with.
func TestSlowReleaseInAReplacedGroupIsNotTakenForOneThatTheStackHad(t *testing.T) {
	measured := func(name string) fixture.App {
		return webWith(steps(step(1, cpuGate(nil)), step(100)), detailed, called(name))
	}
	blue, green := measured("blue"), measured("green")
	tell(t, func(s *story) {
		s.create(blue, 6)
		if result := s.deploy(green, slow); result.Status.Green() {
			s.Errorf("green with %v", only(result).Data)
		}
	})
}

// The new group's record outlives the rollback, and the retry sends the same properties again.
func TestRetryOfAGroupsReplacementGetsAllItsLegs(t *testing.T) {
	baked := func(name string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{BakeTime: span(time.Hour)}, called(name))) })
	}
	blue, green := baked("blue"), baked("green")
	tell(t, func(s *story) {
		s.create(blue, 4)
		s.begin(green, "v1")
		s.RunFor(20 * time.Minute)
		s.failByAlarm(cfn.UpdateRollbackComplete)
		s.green(s.deploy(green, "v1"))
	})
}

func TestCancelAtTheGateOfAReplacedGroupLeavesTheOldOneAlone(t *testing.T) {
	gated := func(name string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(steps(step(25, approvalGate(s, time.Hour)), step(100)), called(name)) })
	}
	blue, green := gated("blue"), gated("green")
	tell(t, func(s *story) {
		s.create(blue, 4)
		old := s.group().Instances()
		s.begin(green, "v2")
		s.RunFor(20 * time.Minute)
		s.cancel()
		s.keeps(old)
		s.runs("v1")
	})
}

func TestNamedGroupThatWasRolledBackIsCreatedAfresh(t *testing.T) {
	one, two := web(), fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{})
		chosen := steps(step(1, cpuGate(nil)), step(100))
		chosen.WaitForTargetsOnCreate = new(true)
		s.Balance(s.Group("Api", s.Props(detailed, called("api")), chosen))
	})
	tell(t, func(s *story) {
		s.create(one, 4)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: launch.Group == "api"} }
		s.rolledBack(s.deploy(two, "v1"), spec.CodeUnhealthy)
		s.EC2.Behave = ec2.FromUserData
		s.outcome(s.deploy(two, "v2"), spec.Created)
	})
}
