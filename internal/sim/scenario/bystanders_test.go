package scenario_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These scenarios are about telling what the release did from what was there before.

func smokeAt(s *fixture.Stack, percentage float64) options {
	return steps(step(percentage, checkGate(s, "smoke", 10*time.Minute)), step(100))
}

func TestChangeToPartOfTheFleetStillHasACanary(t *testing.T) {
	build := func(second string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(smokeAt(s, 1), mixed(newTemplate(s, "Template"), ofTypes("m5.large", second)...))
		})
	}
	before, after := build("m6i.large"), build("m7i.large")
	tell(t, func(s *story) {
		s.create(before, 12)
		began := s.Now()
		s.Check = func(_ string, event gate.Event) (gate.Answer, error) {
			if len(event.New) != 1 || s.AutoScaling.Instance(event.New[0].ID).Launched.At.Before(began) {
				s.Errorf("the gate was told that %+v are new", event.New)
			}
			return gate.Answer{Verdict: gate.Fail}, nil
		}
		s.rolledBack(s.deploy(after, "v1"), spec.CodeGateFailed, "1 of ")
	})
}

func TestGateHoldsWithAWarmPoolLargerThanTheFleet(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(smokeAt(s, 25), func(p *groupProps) { p.MaxCapacity = new(16.0) }).AddWarmPool(nil)
	})
	tell(t, func(s *story) {
		s.create(app, 4)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed, "1 of 16 instances replaced")
	})
}

func TestCanaryThatIsScaledInAtItsGateIsLaunchedAgain(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(smokeAt(s, 1), func(p *groupProps) {
			p.TerminationPolicies = &[]awsautoscaling.TerminationPolicy{awsautoscaling.TerminationPolicy_NEWEST_INSTANCE}
		})
	})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.must(s.group().Scale(6))
		s.RunFor(10 * time.Minute)
		s.Check = func(_ string, event gate.Event) (gate.Answer, error) {
			if event.Attempt == 1 {
				s.must(s.group().Scale(3))
				return gate.Answer{Verdict: gate.NotYet}, nil
			}
			return gate.Answer{Verdict: gate.Pass}, nil
		}
		s.green(s.deploy(app, "v2"))
	})
}

func TestOnlyInstanceCrashingInTheBakeIsNotForgiven(t *testing.T) {
	app := webWith(options{BakeTime: span(10 * time.Minute)})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.rolledBack(s.deploy(app, "v2 # localcloud: crash-after=8m"), spec.CodeUnhealthy)
	})
}

func TestAlarmThatTheReleaseSetOffBeforeItsRolloutBeganCounts(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		first := s.Group("First", s.Props(), options{})
		group := s.Web(options{})
		addAlarm(s, group)
		group.Node().DefaultChild().Node().AddDependency(first)
		group.Rollout().Node().AddDependency(first.Rollout())
	})
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2")
		s.until("the pin has moved", func() bool { return s.group().Pin().Version == "2" })
		s.must(s.group().Scale(3))
		s.RunFor(time.Minute)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.rolledBack(s.finish(), spec.CodeAlarm)
	})
}

func TestOldHostsThatDieDuringARollbackDoNotFailIt(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		s.untilServing("v2", 3)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.until("the rollback begins", func() bool { return s.Record(s.group().Name).Rollout.Kind == spec.Rollback })
		for _, instance := range s.serving("v1")[:2] {
			instance.Break()
		}
		s.rolledBack(s.finish(), spec.CodeAlarm)
		s.runs("v1")
	})
}

func TestBystandersOutlastAScaleInWhileTheCanaryIsAtItsGate(t *testing.T) {
	build := func(subnets int) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(smokeAt(s, 1), inSubnets(s, subnets)) })
	}
	before, after := build(2), build(1)
	tell(t, func(s *story) {
		s.create(before, 2)
		old := s.group().Instances()
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.NotYet}, nil)
		s.begin(after, "v1")
		s.untilState(rollout.Gating)
		bystanders := slices.DeleteFunc(old, (*autoscaling.Instance).Leaving)
		s.must(s.group().Scale(4))
		s.RunFor(3 * time.Minute)
		s.must(s.group().Scale(2))
		s.RunFor(time.Minute)
		if s.keeps(bystanders); len(bystanders) != 1 {
			s.Errorf("there are %d bystanders", len(bystanders))
		}
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
		s.green(s.finish())
	})
}

func TestAlarmCountsAlthoughTheInstanceThatSetItOffIsGone(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 2)
		s.delayFirstLeg(10*time.Minute, func() {
			s.After(0, func() { s.must(s.group().Scale(3)) })
			s.After(3*time.Minute, func() {
				s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
				s.serving("v2")[0].Interrupt()
			})
		})
		s.rolledBack(s.deploy(app, "v2"), spec.CodeAlarm)
	})
}

func TestAlarmThatFlapsAsAFixBeginsIsStillTheOldReleases(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.size = 6
		s.delayFirstLeg(3*time.Minute, func() {})
		s.begin(app, "v2")
		s.RunFor(2 * time.Second)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.outcome(s.finish(), spec.Replaced, "already firing")
	})
}

func TestAlarmIsTheOldReleasesIfThatWasAllThatTheGroupLaunched(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		group := s.Web(options{})
		addAlarm(s, group)
		tags := &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}
		l1(group).Node().AddDependency(awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: tags}))
	})
	tell(t, func(s *story) {
		s.create(app, 4)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: launch.Version == 1} }
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 15 * time.Minute})
		s.size = 6
		s.begin(app, "v2")
		s.group().Instances()[0].Break()
		s.RunFor(5 * time.Minute)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.outcome(s.finish(), spec.Replaced, "already firing")
	})
}

func TestAlarmCountsAlthoughATriggerOutdatesTheInstanceThatSetItOff(t *testing.T) {
	build := func(config string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, withTrigger(config)(s, options{})) })
	}
	before, after := build("a"), build("b")
	for _, release := range []string{"v1", "v2"} {
		t.Run(release, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(before, 2)
				s.delayFirstLeg(10*time.Minute, func() {
					s.After(0, func() { s.must(s.group().Scale(3)) })
					s.After(3*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
				})
				s.rolledBack(s.deploy(after, release), spec.CodeAlarm)
			})
		})
	}
}
