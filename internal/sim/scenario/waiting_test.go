package scenario_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/elb"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A boot inside Readiness.Timeout is no stall.
func TestBootInsideTheReadinessTimeoutIsNoStall(t *testing.T) {
	app := webWith(options{Readiness: &asgrefresh.ReadinessOptions{Timeout: span(time.Hour)}})
	tell(t, func(s *story) {
		s.create(app, 2)
		s.green(s.deploy(app, "v2 # localcloud: boot=35m"))
	})
}

// A runner protects itself for the length of its job, and the user chose to wait for that.
func TestWaitForProtectionOutlastsTheRefreshsHour(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Group("Web", s.Props(ec2Checks), options{ScaleInProtectedInstances: awsautoscaling.ScaleInProtectedInstances_WAIT, StallTimeout: span(150 * time.Minute)})
	})
	for _, job := range []time.Duration{45 * time.Minute, 90 * time.Minute} {
		t.Run(job.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 3)
				busy := s.group().Instances()[0]
				busy.Protect(true)
				s.After(job, func() { busy.Protect(false) })
				s.green(s.deploy(app, "v2"))
			})
		})
	}
}

func TestThrottlingAtAHandOverFailsNothing(t *testing.T) {
	skipIfShort(t)
	app := webWith(options{BakeTime: span(70 * time.Minute)})
	const handOver = 54*time.Minute + 45*time.Second
	for _, spell := range []struct {
		service     string
		from, lasts time.Duration
	}{{"dynamodb", 30 * time.Minute, 3 * time.Minute}, {"dynamodb", handOver, 3 * time.Minute}, {"dynamodb", handOver, 12 * time.Minute}, {"cloudformation", handOver, 12 * time.Minute}} {
		t.Run(fmt.Sprint(spell), func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(app, 1)
				began := s.Now()
				s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
					if at := s.World.Now().Sub(began); call.Function != "" && call.Service == spell.service && at > spell.from && at < spell.from+spell.lasts {
						fault.Kind = frontdoor.Throttle
					}
					return fault
				}
				s.green(s.deploy(app, "v2"))
			})
		})
	}
}

// Losing old Spot instances is no progress when nothing of the release can launch.
func TestChurnIsNoProgressWhileNothingLaunches(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 12)
		var churn func()
		churn = func() {
			if old := s.serving("v1"); len(old) > 0 && s.group().Pin().Version == "2" {
				old[len(old)-1].Interrupt()
				s.After(20*time.Minute, churn)
			}
		}
		s.After(10*time.Minute, churn)
		result := s.deploy(app, unlaunchable+"=capacity")
		s.within("failing", result.FailedAfter, 35*time.Minute)
	})
}

// Forty batches with five minutes of warm-up each cannot fit three hours.
func TestRolloutThatCannotFitItsTimeoutIsRefused(t *testing.T) {
	skipIfShort(t)
	slow := healthy(100, 100)
	slow.InstanceWarmup = span(5 * time.Minute)
	app := webWith(slow)
	for _, size := range []int{20, 40} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(app, size)
				if result := s.deploy(app, "v2"); !result.Status.Green() && len(only(result).Replaced) > 0 {
					s.Errorf("neither finished nor refused at the start")
				} else if size == 40 {
					s.within("refusing", s.rolledBack(result, spec.CodeCannotFit, "40 batches of up to 1", "raise Timeout").FailedAfter, 2*time.Minute)
				}
			})
		})
	}
}

func TestWaitForProtectionNeedsNoStallTimeout(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Group("Web", s.Props(ec2Checks), options{ScaleInProtectedInstances: awsautoscaling.ScaleInProtectedInstances_WAIT})
	})
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		busy := s.group().Instances()[0]
		busy.Protect(true)
		s.After(80*time.Minute, func() { busy.Protect(false) })
		s.green(s.deploy(app, "v2"))
	})
}

// Each of these waits is longer than StallTimeout, in the rollout and in its rollback.
func TestConfiguredWaitsAreNoStall(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		addAlarm(s, longHooks(10*time.Minute)(s, options{StallTimeout: span(time.Minute), BakeTime: span(time.Minute), Timeout: span(5 * time.Hour)}))
	})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour {
			return ec2.Behaviour{BootTime: 12 * time.Minute, TerminationHookTime: 12 * time.Minute}
		}
		s.begin(app, "v2")
		s.until("the old instance is gone", func() bool { return len(s.group().History()) > 1 && s.group().History()[0].Machine().Ending() })
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.servedAtLeast(s.rolledBack(s.finish(), spec.CodeAlarm), 1)
		s.runs("v1")
	})
}

func TestSlowHostIsNoStall(t *testing.T) {
	app := webWith(options{StallTimeout: span(time.Minute)}, grace(20*time.Minute))
	tell(t, func(s *story) {
		s.create(app, 2)
		s.green(s.deploy(app, "v2 # localcloud: boot=15m"))
	})
}

func (s *story) targetGroup() *elb.TargetGroup {
	return s.ELB.TargetGroup(s.CloudFormation.Stack(fixture.StackName).Resources("AWS::ElasticLoadBalancingV2::TargetGroup")[0].PhysicalID)
}

// A Network Load Balancer can take minutes to check a target at all.
func TestSlowRegistrationIsAWaitOfItsOwn(t *testing.T) {
	skipIfShort(t)
	for name, app := range map[string]fixture.App{"ELB checks": webWith(options{}, grace(time.Minute)), "EC2 checks": webWith(options{InstanceWarmup: span(time.Minute)}, ec2Checks)} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 2)
				s.targetGroup().RegistrationTime = 5 * time.Minute
				s.servedAtLeast(s.green(s.deploy(app, "v2")), 2)
				s.servedAtLeast(s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy), 2)
			})
		})
	}
}
