package scenario_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func (s *story) protected() []*autoscaling.Instance {
	return slices.DeleteFunc(s.group().Instances(), func(i *autoscaling.Instance) bool { return !i.Protected() })
}

func (s *story) untilProtected() {
	s.Helper()
	s.until("instances are protected", func() bool { return len(s.protected()) > 0 })
}

func TestRollbackThatShrinksTheGroupKeepsTheProvenInstances(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(10, approvalGate(s, time.Hour)), step(100)), func(p *groupProps) { p.MinCapacity, p.MaxCapacity = s.Size, s.Size })
		awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
	})
	for name, stop := range map[string]func(*story){
		"our failure": func(s *story) { s.begin(app, broken) },
		"a cancel": func(s *story) {
			s.begin(app, broken)
			s.RunFor(4 * time.Minute)
			s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		},
		"a sibling's failure": func(s *story) {
			s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 4 * time.Minute, Fail: "no"})
			s.begin(app, broken)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 6)
				s.size = 12
				stop(s)
				s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 6)
				s.runs("v1")
			})
		})
	}
}

func TestScaleOutAndInSpareAStepsVictims(t *testing.T) {
	app := webWith(steps(step(50), step(100)), func(p *groupProps) { p.MaxCapacity = new(40.0) })
	tell(t, func(s *story) {
		s.create(app, 10)
		s.begin(app, broken)
		s.untilRefreshing()
		s.RunFor(30 * time.Second)
		s.must(s.group().Scale(13))
		s.RunFor(90 * time.Second)
		s.must(s.group().Scale(10))
		s.servedAtLeast(s.finish(), 10)
	})
}

func TestScaleInBelowTheProtectedInstancesIsHonoured(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(10, approvalGate(s, 20*time.Minute)), step(100)), func(p *groupProps) { p.MinCapacity = new(1.0) })
	})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.must(s.group().Scale(10))
		s.RunFor(10 * time.Minute)
		s.begin(app, "v2")
		s.until("the gate", func() bool { return len(s.SNS.Messages()) > 0 })
		s.must(s.group().Scale(4))
		if !s.RunUntil(func() bool { return len(s.group().Instances()) <= 4 }, 2*time.Minute) || s.releases()["v1"] < 3 {
			s.Errorf("two minutes after a scale-in to 4, the fleet is %v", s.releases())
		}
		s.lostAtMost(s.rolledBack(s.finish(), spec.CodeGateTimeout), 0)
	})
}

func TestScaleOutBeyondAStepIsReported(t *testing.T) {
	chosen := func(s *fixture.Stack) options {
		canary := step(10, approvalGate(s, 5*time.Minute))
		canary.Pause = span(10 * time.Minute)
		return steps(canary, step(100))
	}
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(chosen(s)).Rollout().GrantApprove(awsiam.NewRole(s.Stack, new("Approver"), &awsiam.RoleProps{RoleName: new("approver"), AssumedBy: awsiam.NewAccountRootPrincipal()}))
	})
	tell(t, func(s *story) {
		s.create(app, 10)
		s.OnApproval(func(approval scenario.Approval) {
			s.must(s.Decide(s.approver(), approval, spec.Decision{Approved: true, By: "operator"}))
		})
		s.begin(app, "v2")
		s.untilServing("v2", 1)
		s.must(s.group().Scale(20))
		s.outcome(s.finish(), spec.Replaced, "a scale-out", "beyond the share")
		s.mentions(s.SNS.Messages()[0].Body, "a capacity of 8 beyond")
	})
}

func TestGateHoldsWhereSkipMatchingIsNotAllowed(t *testing.T) {
	for name, build := range map[string]func(*fixture.Stack){
		"attribute-based group": func(s *fixture.Stack) {
			s.Web(smokeAt(s, 25), mixed(newTemplate(s, "Template"), &awsautoscaling.LaunchTemplateOverrides{
				InstanceRequirements: &awsautoscaling.CfnAutoScalingGroup_InstanceRequirementsProperty{
					VCpuCount: &awsautoscaling.CfnAutoScalingGroup_VCpuCountRequestProperty{Min: new(2.0)},
					MemoryMiB: &awsautoscaling.CfnAutoScalingGroup_MemoryMiBRequestProperty{Min: new(4096.0)},
				},
			}))
		},
		"trigger outside the template": func(s *fixture.Stack) {
			template := awsec2.LaunchTemplate_FromLaunchTemplateAttributes(s.Stack, new("Golden"),
				&awsec2.LaunchTemplateAttributes{LaunchTemplateName: new("golden"), VersionNumber: new("1")})
			chosen := smokeAt(s, 25)
			chosen.KeepProvenInstances = new(true)
			s.Group("Web", s.Props(fromTemplate(template)), chosen).Rollout().AddTrigger(new("release"), s.Release)
		},
	} {
		app := fixture.Synth(build)
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				_, err := s.EC2.CreateTemplate("golden", []byte(`{"ImageId": "ami-0000000a", "InstanceType": "t3.micro"}`))
				s.must(err)
				s.create(app, 8)
				old := s.group().Instances()
				oldLeft := func() int { return len(slices.DeleteFunc(slices.Clone(old), (*autoscaling.Instance).Leaving)) }
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
				s.servedAtLeast(s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed), 8)
				if oldLeft() != 6 {
					s.Errorf("%d of the first 8 instances are left after a 25%% gate failed, want 6", oldLeft())
				}
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
				s.replaced(s.green(s.deploy(app, "v3")), 8)
			})
		})
	}
}

func TestRoleThatMayNotProtectFallsBackOnCheckpoints(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		role := awsiam.NewRole(s.Stack, new("Own"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
		role.AddToPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
			Effect: awsiam.Effect_DENY, Actions: &[]*string{new("autoscaling:SetInstanceProtection")}, Resources: &[]*string{new("*")},
		}))
		asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Role: role})
		s.Web(options{})
	})
	tell(t, func(s *story) {
		s.create(app, 4)
		s.servedAtLeast(s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy), 4)
		s.outcome(s.deploy(app, "v3"), spec.Replaced, "may not call autoscaling:SetInstanceProtection")
		s.runs("v3")
	})
}

func TestProtectionIsLiftedOnEveryWayOut(t *testing.T) {
	app, stock := web(), stockWeb()
	for name, leave := range map[string]func(*story){
		"rollback disabled": func(s *story) {
			s.begin(app, broken, noRollback)
			s.untilProtected()
			s.status(s.finish(), cfn.UpdateFailed)
		},
		"no reverse Update": func(s *story) {
			s.begin(app, broken)
			s.untilProtected()
			s.CloudFormation.Interfere(cfn.Interference{Type: "AWS::AutoScaling::AutoScalingGroup", Direction: cfn.Backward, Times: 1, Fail: "no"})
			s.AllowWedge("the group's own rollback fails")
			s.Finish()
		},
		"the construct is removed after a failure": func(s *story) {
			s.status(s.deploy(app, broken, noRollback), cfn.UpdateFailed)
			s.must(s.CloudFormation.Rollback(fixture.StackName))
			s.finish()
			s.green(s.deploy(stock, "v1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				leave(s)
				if left := s.protected(); len(left) > 0 {
					s.Errorf("%d instances are still protected", len(left))
				}
			})
		})
	}
}

func TestOwnersProtectionOutlivesOurs(t *testing.T) {
	app := webWith(options{KeepProvenInstances: new(true), ScaleInProtectedInstances: awsautoscaling.ScaleInProtectedInstances_IGNORE})
	tell(t, func(s *story) {
		s.create(app, 6)
		kept := s.group().Instances()[0]
		kept.Protect(true)
		s.RunFor(time.Minute)
		s.servedAtLeast(s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy), 6)
		s.outcome(s.deploy(app, "v3"), spec.Replaced, "skipped 1 stale instance")
		if left := s.protected(); !slices.Equal(left, []*autoscaling.Instance{kept}) {
			s.Errorf("%d instances are protected, want only the owner's", len(left))
		}
	})
}

func TestFailedReadWhileGuardingLiftsNothing(t *testing.T) {
	app := sizedWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 6)
		s.size = 12
		s.CloudFormation.Interfere(cfn.Interference{Type: "AWS::EC2::LaunchTemplate", Direction: cfn.Backward, Times: 1, Delay: 30 * time.Minute})
		s.begin(app, broken)
		s.until("the failure", func() bool { return s.Record(s.group().Name).Rollout.Failure != nil })
		s.RunFor(23 * time.Minute)
		s.sabotage("DescribeStacks", frontdoor.Throttle)
		s.RunFor(30 * time.Second)
		s.Door.Faults = nil
		s.servedAtLeast(s.finish(), 6)
	})
}

func TestProvenInstancesOutlastABlipOfTheirOwn(t *testing.T) {
	app := webWith(options{}, ec2Checks)
	tell(t, func(s *story) {
		s.create(app, 6)
		old := s.group().Instances()
		s.begin(app, broken)
		s.untilProtected()
		s.must(s.group().Scale(12))
		s.RunFor(3 * time.Minute)
		for _, instance := range old {
			instance.Break()
		}
		s.RunFor(time.Minute)
		s.must(s.group().Scale(6))
		s.RunFor(30 * time.Second)
		for _, instance := range old {
			instance.Mend()
		}
		s.finish()
		if left := len(slices.DeleteFunc(old, (*autoscaling.Instance).Leaving)); left < 5 {
			s.Errorf("%d of the 6 proven instances are left", left)
		}
	})
}

func TestScaleInKnowsTheProvenInstancesOfAnUnchangedVersion(t *testing.T) {
	build := func(config string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(30), step(40, approvalGate(s, 20*time.Minute)), step(100))
			chosen.Triggers = &map[string]*string{"config": &config}
			s.Web(chosen, fromTemplate(newTemplate(s, "Template")))
		})
	}
	before, after := build("a"), build("b")
	tell(t, func(s *story) {
		s.create(before, 1)
		s.must(s.group().Scale(20))
		s.RunFor(10 * time.Minute)
		old := s.group().Instances()
		s.begin(after, "v1")
		s.until("step 2", func() bool { r := s.Record(s.group().Name); return r.Rollout.StepIndex == 1 && r.Refresh != nil })
		s.RunFor(15 * time.Second)
		s.must(s.group().Scale(10))
		s.RunFor(8 * time.Minute)
		if left := len(slices.DeleteFunc(old, (*autoscaling.Instance).Leaving)); left < 6 {
			s.Errorf("%d proven instances are left of a capacity of 10, in a step to 40%%", left)
		}
		s.rolledBack(s.finish(), spec.CodeGateTimeout)
	})
}

func TestCanaryWaitsForOldInstancesToLeaveTheirLaunchHook(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		hook(s.Web(smokeAt(s, 1)), awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING)
	})
	// With this seed the hook ends between the handler's read and the refresh's first choice.
	tellUnder(t, 3793860704, func(s *story) {
		s.create(app, 4)
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			if launch.Version == 1 {
				behaviour.BootTime = 30 * time.Second
			}
			return behaviour
		}
		s.must(s.group().Scale(6))
		s.RunFor(15 * time.Second)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.reached(s.deploy(app, "v2"), "v2", 1)
	})
}
