package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/lambda"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The simulation found each of these.

func TestLaterLegsRequestThatIsReadInTheRollbackIsNotItsReverse(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 3)
		s.OnRequest = func(leg *scenario.Leg) {
			if leg.Spec.Leg == 2 && !leg.Rollback {
				s.After(0, func() { s.must(s.CloudFormation.CancelUpdate(fixture.StackName)) })
			}
		}
		s.Lambda.Deliveries = func(lambda.Function, []byte) []time.Duration { return []time.Duration{3 * time.Second} }
		s.status(s.deploy(app, "v2"), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestCreateThatIsCancelledBeforeItReachesTheRecordStillRestores(t *testing.T) {
	stock, app := stockWeb(), web()
	tell(t, func(s *story) {
		s.create(stock, 2)
		s.delayFirstLeg(30*time.Minute, func() {
			s.After(0, func() { s.must(s.group().Scale(4)) })
			s.After(3*time.Minute, func() { s.must(s.CloudFormation.CancelUpdate(fixture.StackName)) })
		})
		s.reached(s.status(s.deploy(app, "v2"), cfn.UpdateRollbackComplete), "v2", 2)
		s.runs("v1")
	})
}

func TestRollbacksOwnRefreshDoesNotWedgeAStackWhoseOldReleaseIsBroken(t *testing.T) {
	app := withSibling(false)
	tell(t, func(s *story) {
		s.size = 2
		s.green(s.deploy(app, "v1 # localcloud: never-healthy"))
		s.delayFirstLeg(30*time.Minute, func() {
			s.After(0, func() { s.must(s.group().Scale(3)) })
		})
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 3 * time.Minute, Fail: "no"})
		s.status(s.deploy(app, "v2"), cfn.UpdateRollbackComplete)
	})
}

func TestRollbackThatEndsBesideSomeoneElsesRefreshSaysSo(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2 # localcloud: launch-error=capacity")
		s.untilRefreshing()
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.until("the pin is back", func() bool { return s.group().Pin().Version != "2" })
		foreign := s.foreignRefresh()
		s.mentions(only(s.rolledBack(s.finish(), spec.CodeAlarm)).Data[spec.AttrNotes], foreign.ID+", is still running")
	})
}

func TestThrottledStartOfTheLoopOnItsLastDelivery(t *testing.T) {
	stock, app := stockWeb(), web()
	tell(t, func(s *story) {
		s.create(stock, 2)
		// The lookout's is the first start. Denials use up two of the first leg's three deliveries.
		starts := 0
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if call.Operation == "StartExecution" {
				starts++
				fault.Kind = map[int]frontdoor.FaultKind{2: frontdoor.AccessDenied, 3: frontdoor.AccessDenied, 4: frontdoor.Throttle}[starts]
			}
			return fault
		}
		s.replaced(s.green(s.deploy(app, "v2")), 2)
	})
}

// Each canary stops serving while the next step's refresh runs, and goes as that refresh's surplus.
func TestCanaryThatWeTrimStillCountsAsFailed(t *testing.T) {
	app := webWith(options{InstanceWarmup: span(10 * time.Minute)}, func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(20 * time.Minute) })
	tell(t, func(s *story) {
		s.create(app, 1)
		s.RunFor(20 * time.Minute)
		s.within("failing", s.rolledBack(s.deploy(app, "v2 # localcloud: crash-after=1m"), spec.CodeUnhealthy).FailedAfter, 15*time.Minute)
	})
}

func TestRollbackGoesBackPastARolloutThatPassedInAFailedDeploy(t *testing.T) {
	app := withSibling(false)
	tell(t, func(s *story) {
		s.create(app, 2)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Fail: "no"})
		s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
		s.status(s.deploy(app, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestRollbackOfADeployThatLeftOnlyOneLeg(t *testing.T) {
	long, short := withSibling(false), fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{Timeout: span(50 * time.Minute)})
		awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
	})
	tell(t, func(s *story) {
		s.create(long, 2)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 25 * time.Minute, Fail: "no"})
		s.status(s.deploy(short, "v2"), cfn.UpdateRollbackComplete)
		s.runs("v1")

		s.size = 4
		s.status(s.deploy(short, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestCancelWhoseReadHidesALaunchCostsNoProvenInstance(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 2)
		old := s.group().Instances()
		s.begin(app, "v2", noRollback)
		s.until("the canary's launch", func() bool { return len(s.group().Instances()) > 2 })
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if call.Operation == "DescribeAutoScalingGroups" && s.group().Refreshes()[0].Status().Active() {
				fault.Lag = 20 * time.Second
			}
			return fault
		}
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.servedAtLeast(s.status(s.finish(), cfn.UpdateFailed), 2)
		s.keeps(old)
	})
}

func TestRevertWaitsForWhatTheGroupReplacedBeforeTheFirstLook(t *testing.T) {
	app := laterWeb()
	tell(t, func(s *story) {
		s.create(app, 1)
		s.status(s.deploy(app, broken, noRollback), cfn.UpdateFailed)
		s.Do(func() { s.must(s.group().Scale(2)) })
		s.RunFor(5 * time.Minute)
		// The group replaces the broken instance while the rollout waits for its sibling.
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 90 * time.Second})
		s.begin(app, "v1", noRollback)
		s.RunFor(time.Minute)
		s.Do(func() { s.group().Instances()[1].Interrupt() })
		s.green(s.finish())
		if serving := s.group().Serving(); serving != 2 {
			s.Errorf("green, and %d of 2 serve", serving)
		}
	})
}

func TestProtectionThatArrivesAfterTheRollbackIsLifted(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2 # localcloud: launch-error=capacity")
		s.untilRefreshing()
		s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
			if call.Operation == "SetInstanceProtection" {
				s.Door.Faults, fault.Delay = nil, time.Minute
			}
			return fault
		}
		// The deploy's own loop then sees the group put back, and protects the refresh's victim.
		s.Lambda.Deliveries = func(lambda.Function, []byte) []time.Duration { return []time.Duration{15 * time.Second} }
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.must(s.Settle())
		if s.RunFor(2 * time.Minute); len(s.protected()) > 0 {
			s.Error("protection was left")
		}
	})
}
