package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestSlowBootInsideItsGracePeriod(t *testing.T) {
	skipIfShort(t)
	app := webWith(options{}, func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(30 * time.Minute) })
	tell(t, func(s *story) {
		s.create(app, 4)
		s.servedAtLeast(s.green(s.deploy(app, "v2 # localcloud: boot=25m")), 4)
	})
}

func TestOneBadHostInFifty(t *testing.T) {
	skipIfShort(t)
	for name, app := range map[string]fixture.App{"ELB checks": web(), "EC2 checks": webWith(options{}, ec2Checks)} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 50)
				bad := []int{1, 2, 25, 50}[s.World.Rand.IntN(4)]
				s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n == bad} })
				s.green(s.deploy(app, "v2"))
				s.runs("v2")
			})
		})
	}
}

func TestSpotInterruptionsDoNotCount(t *testing.T) {
	app := webWith(options{FailureBudget: new(0.0)})
	tell(t, func(s *story) {
		s.create(app, 12)
		s.begin(app, "v2")
		// EC2 tells why an instance ended later than Auto Scaling tells that it did.
		s.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
			return frontdoor.Fault{Lag: map[string]time.Duration{"DescribeInstances": 20 * time.Second}[call.Operation]}
		}
		for _, count := range []int{1, 3, 6} {
			s.untilServing("v2", count)
			s.serving("v2")[0].Interrupt()
			s.RunFor(time.Minute)
		}
		s.green(s.finish())
		s.runs("v2")
	})
}

func TestPassingCapacityAndQuotaErrors(t *testing.T) {
	app := web()
	for _, cause := range []ec2.LaunchError{ec2.InsufficientCapacity, ec2.VCPUQuota} {
		t.Run(string(cause), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.misbehave(func(n int) ec2.Behaviour {
					if n <= 4 {
						return ec2.Behaviour{LaunchError: cause}
					}
					return ec2.Behaviour{}
				})
				s.servedAtLeast(s.green(s.deploy(app, "v2")), 4)
			})
		})
	}
}

func TestLongDrainIsNoStall(t *testing.T) {
	app := withHook(awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING, time.Hour, options{StallTimeout: span(10 * time.Minute)})
	tell(t, func(s *story) {
		s.size = 2
		s.green(s.deploy(app, "v1 # localcloud: termination-hook=45m"))
		s.green(s.deploy(app, "v2"))
		s.runs("v2")
	})
}

func TestScalingInTheMiddle(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.must(s.group().Scale(12))
		s.RunFor(5 * time.Minute)
		s.begin(app, "v2")
		s.untilServing("v2", 2)
		s.must(s.group().Scale(20))
		s.untilServing("v2", 12)
		s.must(s.group().Scale(6))
		s.green(s.finish())
		s.runs("v2")
		if desired := s.group().Desired(); desired != 6 {
			s.Errorf("the desired capacity is %d", desired)
		}
	})
}

func TestThousandHostsWithSteadyChurn(t *testing.T) {
	skipIfShort(t)
	app := web()
	tellOnce(t, func(s *story) {
		s.create(app, 1000)
		var churn func()
		churn = func() {
			instances := s.group().Instances()
			if victim := instances[s.World.Rand.IntN(len(instances))]; s.World.Rand.IntN(3) == 0 {
				victim.Break()
			} else {
				victim.Interrupt()
			}
			if s.CloudFormation.Busy() {
				s.After(20*time.Second, churn)
			}
		}
		s.After(time.Second, churn)
		s.within("the rollout", s.green(s.deploy(app, "v2")).Duration, 90*time.Minute)
		s.runs("v2")
	})
}

func TestTargetGroupWithoutAListenerIsReportedAsUntested(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.TargetGroup(s.Group("Web", s.Props(), options{})) })
	tell(t, func(s *story) {
		s.create(app, 3)
		s.outcome(s.deploy(app, "v2"), spec.Replaced, "untested: target group", "has no listener")
	})
}

func TestGoodReleaseOntoAWhollyBrokenFleetWithItsAlarmFiring(t *testing.T) {
	for name, adjust := range map[string]func(*groupProps){"ELB checks": func(*groupProps) {}, "EC2 checks": ec2Checks} {
		app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{}, adjust)) })
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.size = 10
				s.green(s.deploy(app, "v1 # localcloud: never-healthy"))
				s.CloudWatch.SetRule(alarmName, func() cloudwatch.State {
					if s.group().Serving() < 8 {
						return cloudwatch.Firing
					}
					return cloudwatch.OK
				})
				s.RunFor(time.Duration(10+s.World.Rand.IntN(20)) * time.Minute)
				s.outcome(s.deploy(app, "v2"), spec.Replaced, "alarm errors was already firing")
				s.runs("v2")
			})
		})
	}
}

func TestBlipOfInstancesThatAreStillSurplusFailsNothing(t *testing.T) {
	app := webWith(options{InstanceWarmup: span(5 * time.Minute), MinHealthyPercentage: new(100.0), MaxHealthyPercentage: new(150.0)}, ec2Checks)
	tell(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		s.untilServing("v2", 4)
		s.RunFor(40 * time.Second)
		fresh := s.serving("v2")
		s.Do(func() {
			for _, instance := range fresh[len(fresh)-2:] {
				instance.Break()
				s.World.After(70*time.Second, instance.Mend)
			}
		})
		s.green(s.finish())
	})
}
