package scenario_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/lambda"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// What happens between two ticks, or behind a stale read, or to a refresh that outlives its purpose.

// blind makes each read of the group fail for as long as a condition holds.
func (s *story) blind(kind frontdoor.FaultKind, while func() bool) {
	s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
		if call.Operation == "DescribeAutoScalingGroups" && while() {
			fault.Kind = kind
		}
		return fault
	}
}

func TestCancelWithoutProtectionLooksAgainForALaunch(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{KeepProvenInstances: new(false)})) })
	tell(t, func(s *story) {
		s.World.Readings.SurplusByPolicy = true
		s.create(app, 2)
		old, reads := s.group().Instances(), 0
		s.begin(app, "v2", noRollback)
		s.until("the canary's launch", func() bool { return len(s.group().Instances()) > 2 })
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if call.Operation == "DescribeAutoScalingGroups" {
				if reads++; reads == 1 || s.group().Refreshes()[0].CancelledBy == autoscaling.ByAPI && s.group().ActiveRefresh() != nil {
					fault.Lag = 20 * time.Second
				}
			}
			return fault
		}
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.status(s.finish(), cfn.UpdateFailed)
		s.keeps(old)
	})
}

func TestTerminatingWhatHasGoneAlreadyIsNoTrim(t *testing.T) {
	app := withHook(awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING, time.Hour, options{KeepProvenInstances: new(false)})
	tell(t, func(s *story) {
		s.World.Readings.SurplusByPolicy = true
		s.create(app, 2)
		old, stale := s.group().Instances(), true
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if launches := len(s.group().History()) - 2; call.Operation == "GetItem" && launches == 2 && s.group().History()[3].Leaving() {
				fault.Kind = frontdoor.Throttle
			} else if call.Operation == "DescribeAutoScalingGroups" && launches > 2 && (stale || s.group().Refreshes()[0].Status() == autoscaling.Cancelling) {
				stale, fault.Lag = false, 20*time.Second
			}
			return fault
		}
		s.rolledBack(s.deploy(app, "v2 # localcloud: abandon"), spec.CodeAbandoned)
		s.keeps(old)
	})
}

// The refresh follows the pin, so what it launches has the old release's version.
func TestCancelInARollbackKnowsItsSurplusByLaunchTime(t *testing.T) {
	app := withSibling(false)
	tell(t, func(s *story) {
		s.World.Readings.RefreshKeepsTarget, s.World.Readings.SurplusByPolicy, s.World.Readings.Grace = false, true, 0
		s.create(app, 2)
		s.begin(app, "v2")
		s.until("the second refresh", func() bool { return len(s.group().Refreshes()) == 2 })
		s.blind(frontdoor.ServerError, func() bool {
			return len(s.group().History()) < 4 || s.group().History()[3].State() == autoscaling.Pending
		})
		s.group().Suspend(autoscaling.Launch)
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.until("the pin is back", func() bool { return s.group().Pin().Version != "2" })
		s.Lambda.Deliveries = func(lambda.Function, []byte) []time.Duration { return []time.Duration{2 * time.Minute} }
		s.group().Resume(autoscaling.Launch)
		s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 2)
	})
}

func TestInstancesThatCrashAndGoBetweenTwoLooksCount(t *testing.T) {
	app := webWith(options{BakeTime: span(20 * time.Minute)})
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2")
		s.untilState(rollout.Baking)
		s.RunFor(5 * time.Minute)
		for _, instance := range s.serving("v2") {
			instance.Break()
		}
		blindUntil := s.Now().Add(3 * time.Minute)
		s.blind(frontdoor.ServerError, func() bool { return s.World.Now().Before(blindUntil) })
		s.rolledBack(s.finish(), spec.CodeUnhealthy)
	})
}

func TestScaleOutAndInLetsNoUncheckedBatchThrough(t *testing.T) {
	chosen := healthy(100, 200)
	chosen.CheckpointPercentages = &[]*float64{new(100.0)}
	app := webWith(chosen, ec2Checks)
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, broken)
		s.until("the batch's launch", func() bool { return len(s.group().Instances()) > 2 })
		s.must(s.group().Scale(6))
		s.RunFor(25 * time.Second)
		s.must(s.group().Scale(2))
		s.servedAtLeast(s.rolledBack(s.finish(), spec.CodeUnhealthy), 2)
	})
}

func TestSteadyScaleOutsStarveNoUncheckedRefresh(t *testing.T) {
	app := webWith(options{InstanceWarmup: span(5 * time.Minute), Timeout: span(100 * time.Minute)}, ec2Checks)
	tellOnce(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		for s.RunFor(10 * time.Minute); s.CloudFormation.Busy(); s.RunFor(4 * time.Minute) {
			s.must(s.group().Scale(s.group().Desired() + 1))
		}
		s.green(s.finish())
	})
}

func TestThrottledLoopKeepsUpWithAnUncheckedRefresh(t *testing.T) {
	app := webWith(options{InstanceWarmup: span(30 * time.Second)}, ec2Checks)
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, broken)
		s.untilRefreshing()
		reads := 0
		s.blind(frontdoor.Throttle, func() bool { reads++; return reads <= 7 })
		s.servedAtLeast(s.rolledBack(s.finish(), spec.CodeUnhealthy), 2)
	})
}

func TestRefreshIsCancelledBeforeAutoScalingGivesItUp(t *testing.T) {
	skipIfShort(t)
	app := withHook(awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING, 2*time.Hour, options{})
	tell(t, func(s *story) {
		s.World.Readings.SurplusByPolicy = true
		s.create(app, 1)
		s.servedAtLeast(s.rolledBack(s.deploy(app, "v2 # localcloud: abandon boot=33m"), spec.CodeAbandoned), 1)
	})
}

func TestFailedLaunchesOfAnEarlierRefreshAreNotTheReleases(t *testing.T) {
	app := web()
	tellOnce(t, func(s *story) {
		s.World.Readings.RefreshKeepsTarget, s.World.Readings.UpdateWaitsForCapacity = true, false
		s.create(app, 2)
		s.mentions(s.deploy(app, unlaunchable, noRollback).Reason, string(spec.CodeLaunchFailed))
		foreign := s.foreignRefresh()
		s.RunFor(30 * time.Second)
		s.begin(app, "v3", noRollback)
		s.RunFor(10 * time.Minute)
		if foreign.Status() == autoscaling.InProgress {
			_, err := s.group().CancelRefresh()
			s.must(err)
		}
		s.green(s.finish())
	})
}

func TestDeletesOfTwoAttemptsLegsShareTheRollback(t *testing.T) {
	stock, long, short := stockWeb(), web(), webWith(options{Timeout: span(50 * time.Minute)})
	tell(t, func(s *story) {
		s.create(stock, 4)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 2} })
		s.status(s.deploy(long, "v2", noRollback), cfn.UpdateFailed)
		s.status(s.deploy(short, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestDrainThatOutlastsTheRollbackWedgesNothing(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) { longHooks(time.Hour)(s, options{}) })
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		old := s.group().Instances()
		s.begin(app, "v2")
		s.until("a trade", func() bool { return old[0].Leaving() || old[1].Leaving() })
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.mentions(only(s.status(s.finish(), cfn.UpdateRollbackComplete)).Data[spec.AttrNotes], "the rollback left", "drain")
	})
}

// The last old instance is protected again, so the group would make room for the unseen launch by taking the new one that serves.
func TestPauseBehindAStaleReadKeepsTheNewInstancesThatServe(t *testing.T) {
	app := withHook(awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING, time.Hour, options{})
	tell(t, func(s *story) {
		s.World.Readings.SurplusByPolicy = true
		s.create(app, 2)
		s.begin(app, "v2")
		s.until("the second launch", func() bool { return len(s.group().History()) == 4 })
		launchedAt := s.World.Now()
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if call.Operation == "DescribeAutoScalingGroups" && call.At.Sub(launchedAt) < 20*time.Second {
				fault.Lag = 20 * time.Second
			}
			return fault
		}
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbPause))
		s.RunFor(5 * time.Minute)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbResume))
		s.servedAtLeast(s.green(s.finish()), 2)
	})
}

func TestCancelWaitsOutAFailedReadBeforeItTrimsBlind(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{KeepProvenInstances: new(false)})) })
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 1)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.untilState(rollout.Stopping)
		blindUntil := s.Now().Add(10 * time.Second)
		s.blind(frontdoor.Throttle, func() bool { return s.World.Now().Before(blindUntil) })
		result := s.status(s.finish(), cfn.UpdateFailed)
		if removed := result.Groups[0].Replaced; slices.ContainsFunc(removed, func(i *autoscaling.Instance) bool { return i.Ended.ByFunction }) {
			s.Error("the handler terminated an instance that served")
		}
	})
}

func TestFleetThatTurnsOverAsTheRolloutBeginsIsWatchedAllTheSame(t *testing.T) {
	app := webWith(options{})
	tell(t, func(s *story) {
		s.create(app, 2)
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{BootTime: quickBoot} }
		old := s.group().Instances()
		s.delayFirstLeg(5*time.Minute, func() {
			s.After(0, old[0].Interrupt)
			s.After(5*time.Minute, old[1].Interrupt)
		})
		s.begin(app, "v2")
		s.until("the second successor's launch", func() bool { return len(s.group().History()) == 4 })
		s.RunFor(quickBoot)
		s.serving("v2")[0].Break()
		if s.green(s.finish()); s.group().Serving() != 2 {
			s.Errorf("green, and %d of 2 serve", s.group().Serving())
		}
	})
}

func TestCancelKeepsWhatServesIfAStaleReadShowsAFailedInstanceAsTheSurplus(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{MinHealthyPercentage: new(100.0), MaxHealthyPercentage: new(134.0)}, inSubnets(s, 1), func(p *groupProps) {
			p.TerminationPolicies = &[]awsautoscaling.TerminationPolicy{awsautoscaling.TerminationPolicy_OLDEST_INSTANCE}
		})
	})
	tell(t, func(s *story) {
		s.World.Readings.SurplusByPolicy = true
		s.create(app, 3)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			return ec2.Behaviour{NeverHealthy: launch.Version == 2 && len(s.group().History()) >= 5}
		}
		crashed := false
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			// The tick that sees the second bad instance's successor crashes, and the next reads from before its launch.
			if call.Operation == "TerminateInstanceInAutoScalingGroup" && len(s.group().History()) == 8 && !crashed {
				crashed, fault.Kind = true, frontdoor.Crash
			} else if call.Operation == "DescribeAutoScalingGroups" && crashed && s.group().Refreshes()[1].Status().Active() {
				fault.Lag = 20 * time.Second
			}
			return fault
		}
		s.servedAtLeast(s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy), 3)
	})
}
