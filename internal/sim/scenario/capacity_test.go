package scenario_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
)

// A release that serves for three minutes and then dies must not be traded for the whole old fleet.
func TestCrashingReleaseIsNotTradedForTheWholeFleet(t *testing.T) {
	for _, grace := range []time.Duration{5 * time.Minute, 15 * time.Minute} {
		app := webWith(options{BakeTime: span(10 * time.Minute)}, func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(grace) })
		t.Run(grace.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 20)
				result := s.deploy(app, "v2 # localcloud: crash-after=2m")
				s.status(result, cfn.UpdateRollbackComplete)
				// The canary and two whole batches.
				s.servedAtLeast(result, 9)
			})
		})
	}
}

// Rolling back a fixed DesiredCapacity that the release raised takes the instances that serve.
func TestRaisedDesiredCapacityRollsBackWithoutAnOutage(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(options{}, func(p *groupProps) { p.DesiredCapacity = s.Size }) })
	tell(t, func(s *story) {
		s.create(app, 6)
		s.size = 12
		s.servedAtLeast(s.deploy(app, broken), 5)
	})
}

// EC2 checks, a 25-minute boot, and a warm-up far shorter.
func TestShortWarmupDoesNotCostTheOnlyHost(t *testing.T) {
	skipIfShort(t)
	for _, warmup := range []time.Duration{0, 10 * time.Second, time.Minute} {
		t.Run(warmup.String(), func(t *testing.T) {
			app, warnings, _ := trySynth(func(s *fixture.Stack) { s.Web(options{InstanceWarmup: span(warmup)}, grace(30*time.Minute)) })
			if !strings.Contains(warnings, "ec2HealthChecksOnly") {
				t.Error("no warning")
			}
			tell(t, func(s *story) {
				s.create(app, 1)
				s.servedAtLeast(s.green(s.deploy(app, "v2 # localcloud: boot=25m")), 1)
			})
		})
	}
}

// One group per zone, rolled zone by zone, and back again.
func TestOrderedGroupsKeepTheirQuorum(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		var previous asgrefresh.InstanceRefresh
		for n, subnet := range *s.Vpc.PrivateSubnets() {
			chosen := healthy(0, 100)
			chosen.Readiness = &asgrefresh.ReadinessOptions{}
			next := s.Group(fmt.Sprint("Zone", n), s.Props(ec2Checks, func(p *groupProps) {
				p.VpcSubnets = &awsec2.SubnetSelection{Subnets: &[]awsec2.ISubnet{subnet}}
			}), chosen).Rollout()
			if previous != nil {
				next.Node().AddDependency(previous)
			}
			previous = next
		}
	})
	for name, bad := range map[string]string{"third zone fails": "subnet-0000000c", "good": ""} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 1)
				s.EC2.Behave = func(l ec2.Launch) ec2.Behaviour {
					if l.SubnetID == bad && strings.Contains(l.UserData, "serve v2") {
						return ec2.Behaviour{NeverHealthy: true, LaunchHook: ec2.Abandon}
					}
					return ec2.Behaviour{}
				}
				lowest := 3
				s.every(2*time.Second, func() {
					up := 0
					for _, group := range s.AutoScaling.Groups() {
						up += group.Serving()
					}
					lowest = min(lowest, up)
				})
				if result := s.deploy(app, "v2"); result.Status.Green() != (bad == "") || lowest < 2 {
					s.Errorf("%s, and only %d of 3 members were up at one point", result.Status, lowest)
				}
			})
		})
	}
}

func (s *story) every(period time.Duration, run func()) {
	s.After(period, func() {
		if len(s.AutoScaling.Groups()) > 0 {
			run()
		}
		s.every(period, run)
	})
}

func grace(d time.Duration) func(*groupProps) {
	return func(p *groupProps) {
		p.HealthChecks = awsautoscaling.HealthChecks_Ec2(&awsautoscaling.Ec2HealthChecksOptions{GracePeriod: span(d)})
	}
}

func healthy(least, most float64) options {
	return options{MinHealthyPercentage: &least, MaxHealthyPercentage: &most}
}
