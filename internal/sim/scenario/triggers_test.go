package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func newTemplate(s *fixture.Stack, id string) awsec2.LaunchTemplate {
	return awsec2.NewLaunchTemplate(s.Stack, &id, &awsec2.LaunchTemplateProps{
		InstanceType: awsec2.NewInstanceType(new("t3.micro")), MachineImage: fixture.Image("ami-00000001"), UserData: s.UserData(),
		SecurityGroup: awsec2.NewSecurityGroup(s.Stack, new(id+"Access"), &awsec2.SecurityGroupProps{Vpc: s.Vpc}),
	})
}

func withoutLaunchProps(p *groupProps) { p.InstanceType, p.MachineImage, p.UserData = nil, nil, nil }

func fromTemplate(template awsec2.ILaunchTemplate) func(*groupProps) {
	return func(p *groupProps) {
		withoutLaunchProps(p)
		p.LaunchTemplate = template
	}
}

func mixed(template awsec2.ILaunchTemplate, overrides ...*awsautoscaling.LaunchTemplateOverrides) func(*groupProps) {
	return func(p *groupProps) {
		withoutLaunchProps(p)
		p.MixedInstancesPolicy = &awsautoscaling.MixedInstancesPolicy{
			LaunchTemplate: template, LaunchTemplateOverrides: &overrides,
			InstancesDistribution: &awsautoscaling.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: new(25.0)},
		}
	}
}

func ofTypes(types ...string) (overrides []*awsautoscaling.LaunchTemplateOverrides) {
	for _, name := range types {
		overrides = append(overrides, &awsautoscaling.LaunchTemplateOverrides{InstanceType: awsec2.NewInstanceType(&name)})
	}
	return overrides
}

func inSubnets(s *fixture.Stack, count int) func(*groupProps) {
	return func(p *groupProps) {
		p.VpcSubnets = &awsec2.SubnetSelection{Subnets: new((*s.Vpc.PrivateSubnets())[:count])}
	}
}

func TestTriggerReplacesEveryInstanceExactlyOnce(t *testing.T) {
	skipIfShort(t)
	for name, ownTemplate := range map[string]bool{"generated template": false, "the user's template": true} {
		build := func(config string) fixture.App {
			return fixture.Synth(func(s *fixture.Stack) {
				adjust := func(*groupProps) {}
				if ownTemplate {
					adjust = fromTemplate(newTemplate(s, "Template"))
				}
				group := s.Web(options{Triggers: &map[string]*string{"config": &config}}, adjust)
				group.Rollout().AddTrigger(new("secret"), awsssm.StringParameter_ValueForStringParameter(s.Stack, new("/secret/version"), nil))
				addAlarm(s, group)
			})
		}
		first, second := build("a"), build("b")
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.SSM.Set("/secret/version", "1")
				s.create(first, 4)
				s.replaced(s.green(s.deploy(second, "v1")), 4)

				s.SSM.Set("/secret/version", "2")
				s.replaced(s.green(s.deploy(second, "v1")), 4)

				s.SSM.Set("/secret/version", "3")
				s.replaced(s.green(s.deploy(first, "v2")), 4)

				// A trigger that fails is undone: no instance that launched under it stays.
				s.begin(second, "v2")
				began := s.Now()
				s.until("two are replaced", func() bool { return len(s.group().History()) >= 18 && s.group().Serving() > 4 })
				s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
				failed := s.rolledBack(s.finish(), spec.CodeAlarm)
				for _, instance := range s.group().Instances() {
					if at := instance.Launched.At; at.After(began) && at.Before(began.Add(failed.FailedAfter)) {
						s.Errorf("%s launched under the abandoned trigger", instance.ID)
					}
				}
				s.CloudWatch.SetState(alarmName, cloudwatch.OK)
				s.replaced(s.green(s.deploy(second, "v2")), 4)
			})
		})
	}
}

func TestGroupTagsRollOnlyWhenOptedIn(t *testing.T) {
	build := func(optIn bool, value string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			awscdk.Tags_Of(s.Web(options{TriggerOnGroupTags: &optIn})).Add(new("tier"), &value, &awscdk.TagProps{
				IncludeResourceTypes: &[]*string{new("AWS::AutoScaling::AutoScalingGroup")},
			})
		})
	}
	quietA, quietB, rollingB, rollingC := build(false, "a"), build(false, "b"), build(true, "b"), build(true, "c")
	tell(t, func(s *story) {
		s.create(quietA, 3)
		s.replaced(s.green(s.deploy(quietB, "v1")), 0)
		s.replaced(s.green(s.deploy(rollingB, "v1")), 0)
		s.replaced(s.green(s.deploy(rollingC, "v1")), 3)
	})
}

func TestFleetRollsOnlyWhenItsInstancesNoLongerFit(t *testing.T) {
	skipIfShort(t)
	subnets := func(count int) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(options{}, inSubnets(s, count)) })
	}
	types := func(names ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(options{}, mixed(newTemplate(s, "Template"), ofTypes(names...)...)) })
	}
	placed := func(name string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(options{}).Node().DefaultChild().(awsautoscaling.CfnAutoScalingGroup).SetPlacementGroup(&name)
		})
	}
	imaged := func(id string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			template := newTemplate(s, "Template")
			s.Web(options{}, mixed(template, ofTypes("m5.large")...)).Node().DefaultChild().(awsautoscaling.CfnAutoScalingGroup).SetMixedInstancesPolicy(
				&awsautoscaling.CfnAutoScalingGroup_MixedInstancesPolicyProperty{LaunchTemplate: &awsautoscaling.CfnAutoScalingGroup_LaunchTemplateProperty{
					LaunchTemplateSpecification: &awsautoscaling.CfnAutoScalingGroup_LaunchTemplateSpecificationProperty{LaunchTemplateId: template.LaunchTemplateId(), Version: template.LatestVersionNumber()},
					Overrides:                   []any{&awsautoscaling.CfnAutoScalingGroup_LaunchTemplateOverridesProperty{InstanceType: new("m5.large"), ImageId: &id}},
				}})
		})
	}
	for name, test := range map[string]struct {
		start, stillFits, misfit fixture.App
		fits                     func(ec2.Launch) bool
	}{
		"subnets":             {subnets(2), subnets(3), subnets(1), func(l ec2.Launch) bool { return l.SubnetID == "subnet-0000000a" }},
		"types":               {types("m5.large"), types("m5.large", "m6i.large"), types("m6i.large"), func(l ec2.Launch) bool { return l.InstanceType == "m6i.large" }},
		"an override's image": {imaged("ami-0000000a"), imaged("ami-0000000a"), imaged("ami-0000000b"), func(l ec2.Launch) bool { return l.ImageID == "ami-0000000b" }},
		"placement":           {placed("rack-a"), placed("rack-a"), placed("rack-b"), func(l ec2.Launch) bool { return l.PlacementGroup == "rack-b" }},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(test.start, 4)
				s.replaced(s.deploy(test.stillFits, "v1"), 0)

				// The change fails half-way, and the rollback leaves only what fits the old settings.
				launches := 0
				s.EC2.Behave = func(ec2.Launch) ec2.Behaviour {
					launches++
					return ec2.Behaviour{NeverHealthy: launches == 2 || launches == 3}
				}
				s.servedAtLeast(s.rolledBack(s.deploy(test.misfit, "v1"), spec.CodeUnhealthy), 4)
				for _, instance := range s.group().Instances() {
					if instance.Launch.PlacementGroup == "rack-b" || instance.Launch.ImageID == "ami-0000000b" {
						s.Errorf("%s keeps the abandoned setting", instance.ID)
					}
				}

				s.servedAtLeast(s.green(s.deploy(test.misfit, "v1")), 4)
				for _, instance := range s.group().Instances() {
					if !test.fits(instance.Launch) {
						s.Errorf("%s does not fit: %+v", instance.ID, instance.Launch)
					}
				}
			})
		})
	}
}

func TestNewVersionWithTheSameLaunchDataReplacesNothing(t *testing.T) {
	described := func(description string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			template := newTemplate(s, "Template")
			template.Node().DefaultChild().(awsec2.CfnLaunchTemplate).SetVersionDescription(&description)
			s.Web(options{}, fromTemplate(template))
		})
	}
	first, second := described("first"), described("second")
	tell(t, func(s *story) {
		s.create(first, 3)
		result := s.deploy(second, "v1")
		s.outcome(result, spec.Unchanged)
		if version := s.group().Pin().Version; version != "2" || len(only(result).Launched) > 0 {
			s.Errorf("the group launches version %s", version)
		}
	})
}

func TestFreezeMovesThePinAndThawingConverges(t *testing.T) {
	frozen, thawed := webWith(options{Freeze: new(true)}), web()
	tell(t, func(s *story) {
		s.create(thawed, 4)
		result := s.deploy(frozen, "v2")
		s.outcome(result, spec.Frozen, "4 instances left stale")
		if stale := only(result).Data[spec.AttrStale]; stale != "4" || s.group().Pin().Version != "2" {
			s.Errorf("%s are reported stale, and the group launches version %s", stale, s.group().Pin().Version)
		}
		s.runs("v1")
		s.RunFor(time.Hour)
		s.replaced(s.green(s.deploy(thawed, "v2")), 4)
		s.runs("v2")
	})
}

// Their owner protects them, so the rollback leaves instances that were launched under the trigger that it takes back.
func TestInstancesThatOutliveTheirTriggerAreReplaced(t *testing.T) {
	build := func(config string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := options{BakeTime: span(5 * time.Minute), Triggers: &map[string]*string{"config": &config}}
			addAlarm(s, s.Web(chosen, fromTemplate(newTemplate(s, "Template"))))
		})
	}
	app, changed := build("a"), build("b")
	tell(t, func(s *story) {
		s.create(app, 3)
		s.begin(changed, "v2")
		s.untilServing("v2", 3)
		s.RunFor(3 * time.Minute)
		left := s.serving("v2")
		for _, instance := range left {
			instance.Protect(true)
		}
		s.failByAlarm(cfn.UpdateRollbackComplete)
		for _, instance := range left {
			instance.Protect(false)
		}
		s.RunFor(5 * time.Minute)
		s.replaced(s.green(s.deploy(app, "v2")), 3)
	})
}

func TestTriggerThatADeleteUndidChangesAgain(t *testing.T) {
	apps := synthesized(design{reshape: withTrigger("b")}, 1, withTrigger("a")).apps
	first, longer, second := apps[variant{}](), apps[variant{retimed: true, reshaped: true}](), apps[variant{reshaped: true}]()
	tellOnce(t, func(s *story) {
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{BootTime: quickBoot} }
		s.create(first, 2)
		s.begin(longer, "v1")
		s.untilRefreshing()
		s.failByAlarm(cfn.UpdateRollbackComplete)
		s.replaced(s.green(s.deploy(second, "v1")), 2)
	})
}

func TestTriggerStandsOnceARetryThatReachesNoLegIsGreen(t *testing.T) {
	build := func(value string, chosen options) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addLateSibling(s, withTrigger(value)(s, chosen)) })
	}
	first, second, patient := build("a", options{}), build("b", options{}), build("b", options{StallTimeout: span(25 * time.Minute)})
	tellOnce(t, func(s *story) {
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{BootTime: quickBoot} }
		s.create(first, 2)
		s.failSiblingOnce()
		s.status(s.deploy(second, "v1", noRollback), cfn.UpdateFailed)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Force: true})
		s.green(s.deploy(second, "v1", noRollback))
		s.outcome(s.deploy(patient, "v1"), spec.Unchanged)
	})
}
