package scenario_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These are combinations of features that each have scenarios of their own.

func (s *story) instancesWhere(keep func(*autoscaling.Instance) bool) []*autoscaling.Instance {
	return slices.DeleteFunc(s.group().Instances(), func(i *autoscaling.Instance) bool { return i.Leaving() || !keep(i) })
}

func (s *story) failChecks() {
	s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail, Reason: "no"}, nil)
}

func (s *story) cancel() scenario.Result {
	s.Helper()
	s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
	return s.status(s.finish(), cfn.UpdateRollbackComplete)
}

func TestAlarmThatIsDeletedInTheBakeFailsTheRelease(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{BakeTime: span(10 * time.Minute)})) })
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2")
		s.untilState(rollout.Baking)
		s.CloudWatch.DeleteAlarm(alarmName)
		s.servedAtLeast(s.rolledBack(s.finish(), spec.CodeAlarmMissing), 4)
		s.runs("v1")
	})
}

func TestStandbyInTheMiddleOfARollout(t *testing.T) {
	app := operatedWeb()
	t.Run("an instance that we hold loses our protection", func(t *testing.T) {
		tell(t, func(s *story) {
			s.create(app, 4)
			s.approvesAll()
			s.begin(app, "v2")
			s.untilState(rollout.Pausing)
			s.must(s.serving("v1")[0].EnterStandby(false))
			s.status(s.finish(), cfn.UpdateRollbackComplete)
			if s.runs("v1"); len(s.protected()) > 0 {
				s.Error("protection was left")
			}
		})
	})
	t.Run("a canary that is kept to be looked at is reported", func(t *testing.T) {
		tell(t, func(s *story) {
			s.create(app, 4)
			s.begin(app, "v2")
			s.untilState(rollout.Pausing)
			s.must(s.serving("v2")[0].EnterStandby(false))
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			data := only(s.rolledBack(s.finish(), spec.CodeAlarm)).Data
			s.mentions(data[spec.AttrOutcome]+data[spec.AttrNotes], string(spec.NotRestored), "standby")
		})
	})
}

func TestLifetimeThatEndsAtAClosedGateCostsNoProvenInstance(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(25, approvalGate(s, time.Hour)), step(100)), func(p *groupProps) { p.MaxInstanceLifetime = span(24 * time.Hour) })
	})
	tell(t, func(s *story) {
		s.create(app, 4)
		s.RunFor(23*time.Hour + 20*time.Minute)
		s.reached(s.rolledBack(s.deploy(app, "v2"), spec.CodeGateTimeout), "v2", 1)
		s.runs("v1")
	})
}

func TestStackCanBeDeletedFromEveryStop(t *testing.T) {
	app, late := alarmedWeb(), fixture.Synth(func(s *fixture.Stack) { afterSibling(s, s.Web(options{})) })
	for name, stop := range map[string]func(*story){
		"while it is created": func(s *story) {
			s.begin(app, "v1")
			s.until("a leg has its request", func() bool { return len(s.Legs()) > 0 })
		},
		"while the lookout restores": func(s *story) {
			s.create(late, 4)
			s.begin(late, "v2")
			s.until("the pin has moved", func() bool { return s.group().Pin().Version == "2" })
			s.must(s.group().Scale(8))
			s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
			s.must(s.Settle())
		},
		"after a rollback that failed": func(s *story) {
			s.wedge(app)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				stop(s)
				s.must(s.CloudFormation.Delete(fixture.StackName))
				s.within("the delete", s.status(s.finish(), cfn.DeleteComplete).Duration, 30*time.Minute)
			})
		})
	}
}

// wedge fails the rollback of v2, since nothing can be launched.
func (s *story) wedge(app fixture.App) {
	s.create(app, 8)
	s.begin(app, "v2")
	s.untilServing("v2", 4)
	s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
	s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.MissingImage} }
	s.AllowWedge("the old release cannot be launched")
	s.status(s.finish(), cfn.UpdateRollbackFailed)
	s.CloudWatch.SetState(alarmName, cloudwatch.OK)
}

func (s *story) skipTheWedgedLeg() {
	legs := s.Legs()
	s.must(s.CloudFormation.ContinueRollback(fixture.StackName, legs[len(legs)-1].LogicalID))
	// A leg that is skipped gets no request, and so can say nothing of what is left.
	result := s.status(s.Finish(), cfn.UpdateRollbackComplete)
	s.judged(slices.DeleteFunc(result.Violations, func(v judge.Violation) bool { return v.Kind == judge.FalseRollback })...)
	s.EC2.Behave = ec2.FromUserData
}

func TestSkippingTheLegOfAFailedRollbackFreesTheStack(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.wedge(app)
		s.skipTheWedgedLeg()
		s.green(s.deploy(app, "v3"))
		s.runs("v3")
	})
}

func TestRetryThatTurnsProtectionOnOrOffKeepsItsGate(t *testing.T) {
	build := func(keep bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100))
			chosen.KeepProvenInstances = &keep
			s.Web(chosen)
		})
	}
	on, off := build(true), build(false)
	tell(t, func(s *story) {
		s.create(on, 8)
		s.failChecks()
		for _, app := range []fixture.App{on, off, on, off} {
			s.mentions(s.deploy(app, "v2", noRollback).Reason, string(spec.CodeGateFailed))
			if fleet := s.releases(); fleet["v1"] < 6 {
				s.Errorf("the fleet is %v", fleet)
			}
		}
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 8)
		s.runs("v1")
	})
}

// What the failed deploy added is still there while its rollback runs, or is gone before it.
func TestRollbackOfAReleaseThatAlsoChangesTheGroup(t *testing.T) {
	skipIfShort(t)
	plain := fixture.Synth(func(s *fixture.Stack) { s.Web(steps(step(50, checkGate(s, "smoke", 5*time.Minute)), step(100))) })
	for name, build := range map[string]func(*fixture.Stack, options){
		"adds a warm pool": func(s *fixture.Stack, chosen options) { warmPool(awsautoscaling.PoolState_STOPPED, chosen)(s) },
		"protects new instances": func(s *fixture.Stack, chosen options) {
			chosen.ScaleInProtectedInstances = awsautoscaling.ScaleInProtectedInstances_REFRESH
			s.Web(chosen, func(p *groupProps) { p.NewInstancesProtectedFromScaleIn = new(true) })
		},
		"swaps the target group": func(s *fixture.Stack, chosen options) {
			// Another group takes the first one, so that Web gets a new one.
			s.TargetGroup(s.Group("Idle", s.Props(func(p *groupProps) { p.MinCapacity = new(0.0) }), options{}))
			s.Web(chosen)
		},
		"has a template of its own": func(s *fixture.Stack, chosen options) { s.Web(chosen, fromTemplate(newTemplate(s, "Template"))) },
		"halves the group": func(s *fixture.Stack, chosen options) {
			s.Web(chosen, func(p *groupProps) { p.MinCapacity, p.MaxCapacity = new(3.0), new(3.0) })
		},
	} {
		changed := fixture.Synth(func(s *fixture.Stack) { build(s, steps(step(50, checkGate(s, "smoke", 5*time.Minute)), step(100))) })
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(plain, 6)
				s.failChecks()
				s.rolledBack(s.deploy(changed, "v2"), spec.CodeGateFailed)
				s.runs("v1")
			})
		})
	}
}

func TestRollbackToAFleetThatNeverServedSaysSo(t *testing.T) {
	app := webWith(options{}, ec2Checks)
	tell(t, func(s *story) {
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: true} }
		s.create(app, 4)
		s.mentions(only(s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy)).Data[spec.AttrNotes], "a capacity of 0 serves, of 4")
	})
}
