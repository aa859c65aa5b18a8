package scenario_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These scenarios are about instances that a failed deploy has left on a stack that is stable again.

func TestRollbackLeavesWhatASkippedRollbackLeft(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.wedge(app)
		s.skipTheWedgedLeg()
		left := s.serving("v2")
		s.rolledBack(s.deploy(app, "v3 # localcloud: never-healthy"), spec.CodeUnhealthy)
		if s.keeps(left); len(left) == 0 {
			s.Error("the skipped rollback left nothing")
		}
	})
}

func TestRollbackByDeleteLeavesWhatCameBeforeAGreenFreeze(t *testing.T) {
	apps := synthesized(design{}, 1, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup { return s.Web(chosen) }).apps
	app, frozen, longer := apps[variant{}](), apps[variant{frozen: true}](), apps[variant{retimed: true}]()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 4)
		s.failByAlarm(cfn.UpdateFailed)
		s.green(s.deploy(frozen, "v3", noRollback))
		s.begin(longer, "v4")
		s.untilServing("v4", 1)
		s.RunFor(100 * time.Second)
		s.cancel()
		if mix := s.releases(); mix["v2"] == 0 || mix["v4"] > 0 {
			s.Errorf("the fleet is %v", mix)
		}
	})
}

func TestWhatARollbackLeftIsNoBaseline(t *testing.T) {
	skipIfShort(t)
	first, second := triggeredWeb("a", false), triggeredWeb("b", false)
	tellOnce(t, func(s *story) {
		s.create(first, 5)
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			behaviour = ec2.FromUserData(launch)
			behaviour.NeverHealthy = strings.Contains(launch.UserData, "serve v1")
			return behaviour
		}
		for _, instance := range s.group().Instances() {
			instance.Break()
		}
		s.RunFor(2 * time.Minute)
		s.rolledBack(s.deploy(second, slow), spec.CodeInconclusive)
		if len(s.serving("v2")) < 5 {
			s.Fatalf("the fleet is %v", s.releases())
		}
		s.rolledBack(s.deploy(first, slow), spec.CodeInconclusive)
	})
}

func TestWhatASkippedRollbackLeftStaysNoBaseline(t *testing.T) {
	skipIfShort(t)
	app := measuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow)
		s.untilState(rollout.Gating)
		s.must(s.group().Scale(14))
		s.untilServing("v2", 11)
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.MissingImage} }
		s.AllowWedge("the old release cannot be launched")
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackFailed)
		s.skipTheWedgedLeg()
		s.RunFor(10 * time.Minute)
		result := s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed)
		s.mentions(only(result).Data[spec.AttrNotes], "an earlier failed deploy left")
		s.mentions(s.status(s.deploy(app, justAsSlow), cfn.UpdateRollbackComplete).Reason, "gate cpu")
	})
}

func TestWhatAFrozenRollbackLeftIsABaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWithSibling(false), measuredWithSibling(true)
	tellOnce(t, func(s *story) {
		s.create(frozen, 4)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Force: true, Delay: 10 * time.Minute, Fail: "no"})
		s.begin(frozen, "v2")
		s.RunFor(3 * time.Minute)
		s.group().Instances()[0].Interrupt()
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.green(s.deploy(app, "v3"))
	})
}

func TestDeployThatReachedNoLegLeavesNoStableStack(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		group := s.Web(options{})
		addAlarm(s, group)
		afterSibling(s, group)
	})
	tell(t, func(s *story) {
		s.wedge(app)
		s.skipTheWedgedLeg()
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 5 * time.Minute, Fail: "no"})
		s.status(s.deploy(app, "v3", noRollback), cfn.UpdateFailed)
		s.must(s.group().Scale(s.group().Desired() + 3))
		s.RunFor(10 * time.Minute)
		s.begin(app, "v3", noRollback)
		s.untilServing("v3", 4)
		s.failByAlarm(cfn.UpdateFailed)
		s.rollBackStack(spec.RolledBack)
		if mix := s.releases(); mix["v3"] > 0 {
			s.Errorf("the fleet is %v", mix)
		}
	})
}

func TestLeftoversStayNoBaselineThroughADeployThatSkipsThem(t *testing.T) {
	skipIfShort(t)
	build := func(stall time.Duration) fixture.App {
		chosen := steps(step(1, cpuGate(nil)), step(100))
		chosen.ScaleInProtectedInstances, chosen.StallTimeout = awsautoscaling.ScaleInProtectedInstances_IGNORE, span(stall)
		return webWith(chosen, detailed)
	}
	app, patient := build(20*time.Minute), build(25*time.Minute)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow)
		s.untilState(rollout.Gating)
		s.must(s.group().Scale(12))
		s.untilServing("v2", 9)
		for _, instance := range s.serving("v2") {
			instance.Protect(true)
		}
		s.cancel()
		s.outcome(s.deploy(patient, "v1"), spec.Unchanged)
		s.rolledBack(s.deploy(patient, justAsSlow), spec.CodeInconclusive, "2 old hosts")
	})
}

func TestLeftoversThatHadPassedAreABaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWithSibling(false), measuredWithSibling(true)
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.green(s.deploy(frozen, broken))
		s.failSiblingOnce()
		s.status(s.deploy(app, "v3"), cfn.UpdateRollbackComplete)
		s.green(s.deploy(app, "v4"))
	})
}

func measuredWithSibling(freeze bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(1, cpuGate(nil)), step(100))
		chosen.Freeze = &freeze
		addLateSibling(s, s.Web(chosen, detailed))
	})
}
