package scenario_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These change types, subnets or outside triggers, which keeps the launch template's version.

func onType(s *fixture.Stack, instanceType string) func(*groupProps) {
	return mixed(newTemplate(s, "Template"), ofTypes(instanceType)...)
}

func addLateSibling(s *fixture.Stack, group asgrefresh.RefreshingAutoScalingGroup) {
	awssqs.NewCfnQueue(s.Stack, new("Sibling"), nil).Node().AddDependency(group.Rollout())
}

func (s *story) failSiblingOnce() {
	s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Force: true, Fail: "no"})
}

func typedAndChecked(instanceType string, freeze bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(50, checkGate(s, "smoke", 5*time.Minute)), step(100))
		chosen.Freeze, chosen.FastReturn = &freeze, new(true)
		addLateSibling(s, s.Web(chosen, onType(s, instanceType)))
	})
}

// The frozen deploy has made the change already, and kept the version. So the previous template is no better,
// and the instances that are stale under it are the proven ones.
func TestRollbackOfAFailedThawDoesNotFinishIt(t *testing.T) {
	skipIfShort(t)
	freeze := func(o *options) { o.Freeze = new(true) }
	narrowed := func(subnets int, frozen bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100))
			chosen.Freeze = &frozen
			s.Web(chosen, inSubnets(s, subnets))
		})
	}
	for name, apps := range map[string][3]fixture.App{
		"types":   {typedAndChecked("m5.large", false), typedAndChecked("c5.large", true), typedAndChecked("c5.large", false)},
		"subnets": {narrowed(3, false), narrowed(1, true), narrowed(1, false)},
		"trigger": {configured("a"), configured("b", freeze), configured("b")},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(apps[0], 6)
				s.outcome(s.deploy(apps[1], "v1"), spec.Frozen)
				s.failChecks()
				s.begin(apps[2], "v1")
				s.until("the rollback", func() bool { return s.CloudFormation.Stack(fixture.StackName).Status == cfn.UpdateRollbackInProgress })
				left := s.instancesWhere(func(*autoscaling.Instance) bool { return true })
				s.must(s.Settle())
				s.keeps(left)
				if outcome := only(s.rolledBack(s.finish(), spec.CodeGateFailed)).Data[spec.AttrOutcome]; outcome != string(spec.NotRestored) {
					s.Errorf("the outcome is %s", outcome)
				}
			})
		})
	}
}

func TestThawOntoATypeThatNeverServesWedgesNothing(t *testing.T) {
	first, frozen, thawed := typedAndChecked("m5.large", false), typedAndChecked("c5.large", true), typedAndChecked("c5.large", false)
	tell(t, func(s *story) {
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			return ec2.Behaviour{NeverHealthy: launch.InstanceType == "c5.large"}
		}
		s.create(first, 6)
		s.outcome(s.deploy(frozen, "v1"), spec.Frozen)
		s.status(s.deploy(thawed, "v1"), cfn.UpdateRollbackComplete)
	})
}

func TestThawAsksTheGatesOfATypeThatCameInWhileFrozen(t *testing.T) {
	first, frozen, thawed := typedAndChecked("m5.large", false), typedAndChecked("c5.large", true), typedAndChecked("c5.large", false)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.outcome(s.deploy(frozen, "v1"), spec.Frozen)
		for _, instance := range s.group().Instances() {
			instance.Interrupt()
			s.RunFor(10 * time.Minute)
		}
		s.failChecks()
		if result := s.deploy(thawed, "v1"); result.Status.Green() && !strings.Contains(only(result).Data[spec.AttrNotes], "untested") {
			s.Errorf("green with %v, although no gate has seen the type", only(result).Data)
		}
	})
}

func TestFastReturnIsNotForTypesThatWereRolledBack(t *testing.T) {
	first, moved := typedAndChecked("m5.large", false), typedAndChecked("c5.large", false)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.failSiblingOnce()
		s.status(s.deploy(moved, "v1"), cfn.UpdateRollbackComplete)
		s.failChecks()
		if result := s.deploy(moved, "v1"); result.Status.Green() {
			s.Errorf("green past a failing gate: %v", only(result).Data)
		}
	})
}

// The alarm was about the type. The release has only ever been good on the one that the revert goes back to.
func TestAlarmOfAFailedTypeChangeDoesNotBlockALaterRevert(t *testing.T) {
	typed := func(instanceType string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{FastReturn: new(true)}, onType(s, instanceType))) })
	}
	app, moved := typed("m5.large"), typed("c5.large")
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(moved, "v1")
		s.untilRefreshing()
		s.failByAlarm(cfn.UpdateRollbackComplete)
		s.green(s.deploy(app, "v2"))
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.RunFor(10 * time.Minute)
		s.green(s.deploy(app, "v1"))
		s.runs("v1")
	})
}

func configured(config string, adjust ...func(*options)) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100))
		chosen.Triggers = &map[string]*string{"config": &config}
		for _, change := range adjust {
			change(&chosen)
		}
		addLateSibling(s, s.Web(chosen, fromTemplate(newTemplate(s, "Template"))))
	})
}

// The first leg is new, so it is undone by a Delete, which does not carry the triggers of the template before.
func TestCancelledDeployThatRaisedTimeoutKeepsTheTriggers(t *testing.T) {
	brief := func(o *options) { o.Timeout = span(45 * time.Minute) }
	first, longer, relabelled := configured("a", brief), configured("a"), configured("a", brief, func(o *options) { o.Release = new("b") })
	tell(t, func(s *story) {
		s.create(first, 4)
		s.begin(longer, "v2")
		s.untilServing("v2", 1)
		s.cancel()
		s.runs("v1")
		s.replaced(s.green(s.deploy(relabelled, "v1")), 0)
	})
}

func TestRollbackGoesBackPastATriggerThatPassedInAFailedDeploy(t *testing.T) {
	first, second, third := configured("a"), configured("b"), configured("c")
	tell(t, func(s *story) {
		s.create(first, 4)
		s.failSiblingOnce()
		s.status(s.deploy(second, "v1", noRollback), cfn.UpdateFailed)
		s.RunFor(10 * time.Minute)
		s.failChecks()
		s.status(s.deploy(third, "v1", noRollback), cfn.UpdateFailed)
		undone := s.Now()
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		result := s.status(s.finish(), cfn.UpdateRollbackComplete)
		left := s.instancesWhere(func(i *autoscaling.Instance) bool { return i.Launched.At.Before(undone) })
		if legs := s.Legs(); len(left) > 0 && only(result).Data[spec.AttrOutcome] != string(spec.NotRestored) {
			s.Errorf("the outcome is %s and the triggers %v, but %d instances booted under one that was undone",
				only(result).Data[spec.AttrOutcome], legs[len(legs)-1].Spec.Triggers, len(left))
		}
	})
}

// An instance that leaves the pool ran its user data before the trigger changed, whenever it was started again.
func TestOutsideTriggerReplacesWhatWaitedInTheWarmPool(t *testing.T) {
	build := func(config string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(options{Triggers: &map[string]*string{"config": &config}}, fromTemplate(newTemplate(s, "Template"))).
				AddWarmPool(&awsautoscaling.WarmPoolOptions{MinSize: new(2.0), MaxGroupPreparedCapacity: new(0.0), PoolState: awsautoscaling.PoolState_STOPPED})
		})
	}
	first, second := build("a"), build("b")
	tell(t, func(s *story) {
		s.create(first, 4)
		before := s.group().Instances()
		s.begin(second, "v1")
		s.untilRefreshing()
		s.must(s.group().Scale(6))
		s.green(s.finish())
		if left := s.instancesWhere(func(i *autoscaling.Instance) bool { return slices.Contains(before, i) }); len(left) > 0 {
			s.Errorf("green with %d instances from before the trigger", len(left))
		}
	})
}

func TestRollbackPastAChangeThatPassedWhenItsRevertFails(t *testing.T) {
	skipIfShort(t)
	for name, apps := range map[string][2]fixture.App{
		"types":   {typedAndChecked("m5.large", false), typedAndChecked("c5.large", false)},
		"trigger": {configured("a"), configured("b")},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(apps[0], 4)
				s.failSiblingOnce()
				s.status(s.deploy(apps[1], "v1", noRollback), cfn.UpdateFailed)
				s.RunFor(10 * time.Minute)
				changed := s.group().Instances()
				s.failChecks()
				s.status(s.deploy(apps[0], "v1", noRollback), cfn.UpdateFailed)
				s.must(s.CloudFormation.Rollback(fixture.StackName))
				s.status(s.finish(), cfn.UpdateRollbackComplete)
				if left := s.instancesWhere(func(i *autoscaling.Instance) bool { return slices.Contains(changed, i) }); len(left) > 0 {
					s.Errorf("%d instances of the change are left", len(left))
				}
				if s.Record(s.group().Name).Change.Open {
					s.Error("the next deploy would take the restored fleet for a failed attempt's")
				}
			})
		})
	}
}

func TestFrozenTypeThatWasWithdrawnLeavesNoDebt(t *testing.T) {
	first, frozen, moved := typedAndChecked("m5.large", false), typedAndChecked("c5.large", true), typedAndChecked("c5.large", false)
	widened := fixture.Synth(func(s *fixture.Stack) {
		addLateSibling(s, s.Web(steps(step(50, checkGate(s, "smoke", 5*time.Minute)), step(100)), mixed(newTemplate(s, "Template"), ofTypes("m5.large", "r5.large")...)))
	})
	tell(t, func(s *story) {
		s.create(first, 4)
		s.outcome(s.deploy(frozen, "v1"), spec.Frozen)
		s.green(s.deploy(first, "v1"))
		s.failChecks()
		if data := only(s.rolledBack(s.deploy(moved, "v1"), spec.CodeGateFailed)).Data; data[spec.AttrOutcome] != string(spec.RolledBack) {
			s.Errorf("the rollback gave %v", data)
		}
		s.outcome(s.deploy(widened, "v1"), spec.Unchanged)
	})
}

// freezeOverAWaivedType leaves the fleet on a type that was expedited, and the stack frozen on the one that was proved.
func (s *story) freezeOverAWaivedType(first, moved, frozen fixture.App) {
	s.Helper()
	s.create(first, 4)
	s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
	s.green(s.deploy(moved, "v1"))
	s.outcome(s.deploy(frozen, "v1"), spec.Frozen)
}

func TestFreezeOnTheProvedTypeDoesNotClearAWaivedOne(t *testing.T) {
	first, frozen, moved := typedAndChecked("m5.large", false), typedAndChecked("m5.large", true), typedAndChecked("c5.large", false)
	tell(t, func(s *story) {
		s.freezeOverAWaivedType(first, moved, frozen)
		s.failChecks()
		s.mentions(s.deploy(moved, "v1", noRollback).Reason, string(spec.CodeGateFailed))
	})
}

func TestAlarmOfAWaivedTypeIsNotExcusedAfterAFreeze(t *testing.T) {
	typed := func(instanceType string, freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{Freeze: &freeze}, onType(s, instanceType))) })
	}
	first, frozen, moved := typed("m5.large", false), typed("m5.large", true), typed("c5.large", false)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(moved, "v1"))
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.outcome(s.deploy(frozen, "v1"), spec.Frozen)
		s.must(s.group().Scale(5))
		s.RunFor(10 * time.Minute)
		s.mentions(s.deploy(moved, "v1", noRollback).Reason, string(spec.CodeAlarm))
	})
}

// The new leg is undone by a Delete, which does not carry the Freeze of the template before.
func TestCancelledDeployThatRaisedTimeoutKeepsWhatAFreezeOwes(t *testing.T) {
	build := func(instanceType string, freeze bool, timeout time.Duration) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(50, checkGate(s, "smoke", 5*time.Minute)), step(100))
			chosen.Freeze, chosen.Timeout = &freeze, span(timeout)
			s.Web(chosen, onType(s, instanceType))
		})
	}
	const oneLeg = 45 * time.Minute
	first, moved := build("m5.large", false, oneLeg), build("c5.large", false, oneLeg)
	frozen, longer := build("m5.large", true, oneLeg), build("m5.large", false, 2*oneLeg)
	tell(t, func(s *story) {
		s.freezeOverAWaivedType(first, moved, frozen)
		s.failChecks()
		s.begin(longer, "v2")
		s.untilRefreshing()
		s.cancel()
		s.RunFor(10 * time.Minute)
		if stale := s.instancesWhere(func(i *autoscaling.Instance) bool { return i.Launch.InstanceType != "c5.large" }); len(stale) > 0 {
			s.Fatalf("%s is stale, so the gate would run anyway", stale[0].ID)
		}
		s.mentions(s.deploy(moved, "v1", noRollback).Reason, string(spec.CodeGateFailed))
	})
}
