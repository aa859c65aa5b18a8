package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// What an earlier deploy leaves in the record must not mislead a later one.

func frozenWeb() fixture.App { return webWith(options{Freeze: new(true)}) }

// failByAlarm ends the deploy that is under way, and leaves the alarm quiet.
func (s *story) failByAlarm(want cfn.Status) {
	s.Helper()
	s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
	s.mentions(s.status(s.finish(), want).Reason, string(spec.CodeAlarm))
	s.CloudWatch.SetState(alarmName, cloudwatch.OK)
}

func TestReleaseAfterAFrozenAdoptionIsProvedEvenIfTheGroupLaunchedIt(t *testing.T) {
	stock, frozen, gated := stockWeb(), frozenWeb(), fixture.Synth(func(s *fixture.Stack) { s.Web(smokeAt(s, 1)) })
	tellOnce(t, func(s *story) {
		s.create(stock, 2)
		s.outcome(s.deploy(frozen, "v2"), spec.Frozen)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.delayFirstLeg(5*time.Minute, func() {
			for _, instance := range s.group().Instances() {
				instance.Interrupt()
			}
		})
		s.rolledBack(s.deploy(gated, "v3"), spec.CodeGateFailed)
	})
}

func TestRollbackToAFrozenDeployKeepsTheFleetThatItLeft(t *testing.T) {
	app, frozen := alarmedWeb(), frozenWeb()
	moved := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{}, inSubnets(s, 1))) })
	fail := func(s *story, app fixture.App, release string, want cfn.Status, adjust ...func(*cfn.Deploy)) {
		old := s.group().Instances()[0]
		s.begin(app, release, adjust...)
		s.until("a trade", func() bool { return old.Leaving() || len(s.group().History()) > 5 })
		s.failByAlarm(want)
	}
	for name, earlier := range map[string]func(*story){
		"a change of subnets": func(s *story) { fail(s, moved, "v1", cfn.UpdateRollbackComplete) },
		"no rollback":         func(s *story) { fail(s, app, "v2", cfn.UpdateFailed, noRollback) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				earlier(s)
				s.outcome(s.deploy(frozen, "v3", noRollback), spec.Frozen)
				s.RunFor(10 * time.Minute)
				left := s.group().Instances()
				s.rolledBack(s.deploy(app, "v4 # localcloud: never-healthy"), spec.CodeUnhealthy)
				s.keeps(left)
			})
		})
	}
}

func TestRollbackToAFrozenDeployKeepsItsTrigger(t *testing.T) {
	apps := synthesized(design{reshape: withTrigger("b")}, 2, withTrigger("a")).apps
	before, after := apps[variant{}](), apps[variant{reshaped: true}]()
	frozenBack, frozen := apps[variant{frozen: true}](), apps[variant{frozen: true, reshaped: true}]()
	tellOnce(t, func(s *story) {
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			return ec2.Behaviour{BootTime: quickBoot, NeverHealthy: ec2.FromUserData(launch).NeverHealthy}
		}
		s.create(before, 4)
		s.begin(after, "v1", noRollback)
		s.untilRefreshing()
		s.failByAlarm(cfn.UpdateFailed)
		s.outcome(s.deploy(frozen, "v1", noRollback), spec.Frozen)
		s.rolledBack(s.deploy(after, broken), spec.CodeUnhealthy)
		s.replaced(s.green(s.deploy(after, "v1")), 4)

		// The same, with a second frozen deploy that is rolled back.
		s.begin(before, "v1", noRollback)
		s.untilRefreshing()
		s.failByAlarm(cfn.UpdateFailed)
		s.outcome(s.deploy(frozenBack, "v1", noRollback), spec.Frozen)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 10 * time.Minute, Fail: "no"})
		s.status(s.deploy(frozenBack, "v3"), cfn.UpdateRollbackComplete)
		s.replaced(s.green(s.deploy(before, "v1")), 4)
	})
}

func TestRollbackPastAFrozenDeployUndoesWhatFailedBeforeIt(t *testing.T) {
	apps := synthesized(design{}, 2, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup { return s.Web(chosen) }).apps
	app, frozen := apps[variant{}](), apps[variant{frozen: true}]()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 2)
		s.failByAlarm(cfn.UpdateFailed)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 10 * time.Minute, Fail: "no"})
		s.status(s.deploy(frozen, "v1", noRollback), cfn.UpdateFailed)
		s.status(s.deploy(app, "v4 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

// The stack's template is the stable one already, so the rollback sends the leg just what the failed attempt did.
func TestRollbackOfAFailedRevertIsNoLateRequest(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(smokeAt(s, 1)) })
	tellOnce(t, func(s *story) {
		s.World.Readings.ReverseWhenRollbackDisabled = true
		s.create(app, 3)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
		s.status(s.deploy(app, "v1", noRollback), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

// cancelAtTheLastLeg stops the next deploy once the whole fleet serves its release, and before the stack is green.
func (s *story) cancelAtTheLastLeg(release string) {
	s.OnRequest = func(leg *scenario.Leg) {
		if leg.Spec.Leg == leg.Spec.Legs && !leg.Rollback && len(s.serving(release)) == s.size {
			s.OnRequest = nil
			s.After(0, func() { s.must(s.CloudFormation.CancelUpdate(fixture.StackName)) })
		}
	}
}

func TestReleaseThatWasRolledBackIsNothingToReturnTo(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		chosen := smokeAt(s, 1)
		chosen.FastReturn = new(true)
		s.Web(chosen)
	})
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		s.cancelAtTheLastLeg("v2")
		s.status(s.deploy(app, "v2"), cfn.UpdateRollbackComplete)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed)
	})
}

func TestRetryWhoseBatchOutlastsItsOneLegSaysHowToGetAllOfThem(t *testing.T) {
	skipIfShort(t)
	named := func(name string) fixture.App {
		return withHook(awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING, 2*time.Hour, options{Release: &name})
	}
	first, renamed := named("a"), named("b")
	tellOnce(t, func(s *story) {
		const slowBoot = "v2 # localcloud: boot=70m"
		s.World.Readings.ReverseWhenRollbackDisabled = false
		s.create(first, 1)
		s.group().Suspend(autoscaling.Launch)
		s.mentions(s.deploy(first, slowBoot, noRollback).Reason, string(spec.CodeSuspended))
		s.group().Resume(autoscaling.Launch)
		s.mentions(s.deploy(first, slowBoot, noRollback).Reason, string(spec.CodeOutOfLegs), "another Release name")
		s.green(s.deploy(renamed, slowBoot, noRollback))
	})
}

func TestDipToZeroOpensNoGate(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(smokeAt(s, 1)) })
	tell(t, func(s *story) {
		s.create(app, 0)
		s.must(s.group().Scale(8))
		s.RunFor(10 * time.Minute)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.NotYet}, nil)
		s.begin(app, "v2")
		s.untilServing("v2", 1)
		s.RunFor(6 * time.Minute)
		s.must(s.group().Scale(0))
		s.until("the protection is lifted", func() bool { return len(s.protected()) == 0 })
		s.must(s.group().Scale(8))
		s.rolledBack(s.finish(), spec.CodeGateTimeout)
	})
}

func TestCancelThatRemovesTheLastBadInstanceWedgesNothing(t *testing.T) {
	app := alarmedWeb()
	tellOnce(t, func(s *story) {
		s.World.Readings.SurplusByPolicy, s.World.Readings.Grace = true, 0
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{BootTime: quickBoot} }
		s.create(app, 3)
		s.begin(app, "v2")
		s.until("the canary is traded", func() bool { return len(s.serving("v1")) == 2 })
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.until("its replacement serves", func() bool { return len(s.serving("v1")) == 3 })
		if refresh := s.group().ActiveRefresh(); refresh == nil || refresh.Status() != autoscaling.InProgress {
			s.Fatal("the rollback has no refresh to cancel")
		}
		// The handler sees the cancel before the group acts on it.
		s.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
			if call.Operation == "GetItem" {
				_, _ = s.group().CancelRefresh() // only the first finds one
			}
			return frontdoor.Fault{}
		}
		s.rolledBack(s.finish(), spec.CodeAlarm)
		s.runs("v1")
	})
}
