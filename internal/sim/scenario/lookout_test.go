package scenario_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
)

const groupType = "AWS::AutoScaling::AutoScalingGroup"

func exactSize(s *fixture.Stack) func(*groupProps) {
	return func(p *groupProps) { p.MinCapacity, p.MaxCapacity = s.Size, s.Size }
}

// afterSibling makes the rollout, but not its group, wait for a resource that each release changes.
func afterSibling(s *fixture.Stack, group asgrefresh.RefreshingAutoScalingGroup) {
	group.Rollout().Node().AddDependency(awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}}))
}

var (
	// sizedWeb shrinks in a rollback, and laterWeb does not.
	sizedWeb = sync.OnceValue(func() fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { afterSibling(s, s.Web(options{}, exactSize(s))) })
	})
	laterWeb = sync.OnceValue(func() fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { afterSibling(s, s.Web(options{})) })
	})
)

// stopBeforeTheFirstLeg cancels a deploy once the group has grown on its release, and keeps the first leg from being reached.
func (s *story) stopBeforeTheFirstLeg(app fixture.App, release string, size int) {
	s.Helper()
	s.size = size
	s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: time.Hour})
	s.begin(app, release)
	s.RunFor(4 * time.Minute)
	s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
}

func TestRollbackBeforeTheFirstLegKeepsTheProvenInstances(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(options{Readiness: &asgrefresh.ReadinessOptions{}}, exactSize(s)) })
	for _, after := range []time.Duration{25 * time.Second, time.Minute, 2 * time.Minute} {
		t.Run(after.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 6)
				s.size = 12
				s.begin(app, broken)
				s.RunFor(after)
				s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
				s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 6)
				s.runs("v1")
			})
		})
	}
}

func TestRollbackBeforeTheFirstLegRemovesWhatTheDeployLaunched(t *testing.T) {
	app := laterWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.stopBeforeTheFirstLeg(app, "v2", 8)
		s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 4)
		s.runs("v1")
		s.green(s.deploy(app, "v3"))
	})
}

func TestDeployWhileTheLookoutStillRestores(t *testing.T) {
	skipIfShort(t)
	unprotected := fixture.Synth(func(s *fixture.Stack) { afterSibling(s, s.Web(options{KeepProvenInstances: new(false)})) })
	stock := stockWeb()
	for name, app := range map[string]fixture.App{"protected": laterWeb(), "unprotected": unprotected} {
		restoring := func(s *story) {
			s.create(app, 4)
			s.stopBeforeTheFirstLeg(app, "v2", 8)
			s.must(s.Settle())
			s.size = 4
		}
		t.Run(name+" release", func(t *testing.T) {
			tell(t, func(s *story) {
				restoring(s)
				s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 10 * time.Minute})
				s.begin(app, "v3")
				s.RunFor(8 * time.Minute)
				if early := s.releases()["v3"]; early > 0 {
					s.Errorf("%d instances run v3 before its rollout has begun", early)
				}
				s.servedAtLeast(s.green(s.finish()), 4)
				s.runs("v3")
			})
		})
		t.Run(name+" removal", func(t *testing.T) {
			tell(t, func(s *story) {
				restoring(s)
				s.green(s.deploy(stock, "v1"))
			})
		})
	}
}

func TestLookoutKeepsTheProvenInstancesWhateverCameBefore(t *testing.T) {
	skipIfShort(t)
	typed := func(name string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			afterSibling(s, s.Web(options{}, exactSize(s), mixed(newTemplate(s, "Template"), ofTypes(name)...)))
		})
	}
	app, otherType := typed("t3.micro"), typed("m5.large")
	for name, stop := range map[string]func(*story){
		"a failed change of types": func(s *story) {
			s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
				return ec2.Behaviour{NeverHealthy: launch.InstanceType == "m5.large" || ec2.FromUserData(launch).NeverHealthy}
			}
			s.status(s.deploy(otherType, "v1"), cfn.UpdateRollbackComplete)
			s.stopBeforeTheFirstLeg(app, broken, 12)
		},
		"two tries with rollback disabled": func(s *story) {
			s.size = 12
			s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 2, Delay: 2 * time.Minute, Fail: "no"})
			s.deploy(app, broken, noRollback)
			s.deploy(app, broken, noRollback)
			s.must(s.CloudFormation.Rollback(fixture.StackName))
		},
		"a rollback that must be continued": func(s *story) {
			s.CloudFormation.Interfere(cfn.Interference{Type: groupType, Direction: cfn.Backward, Times: 1, Fail: "Rate exceeded"})
			s.AllowWedge("the group's own rollback fails")
			s.stopBeforeTheFirstLeg(app, broken, 12)
			s.must(s.Settle())
			s.RunFor(3 * time.Minute)
			s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		},
		"a slow rollback": func(s *story) {
			s.CloudFormation.Interfere(cfn.Interference{Type: groupType, Direction: cfn.Backward, Times: 1, Delay: 58 * time.Minute})
			s.stopBeforeTheFirstLeg(app, broken, 12)
		},
		"a crash, and then throttling": func(s *story) {
			s.stopBeforeTheFirstLeg(app, broken, 12)
			crashed := false
			s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
				if call.Operation == "SetInstanceProtection" && !crashed {
					crashed, fault.Kind = true, frontdoor.CrashAfter
				} else if crashed && call.Operation == "DescribeStackResource" {
					fault.Kind = frontdoor.Throttle
				}
				return fault
			}
			s.RunFor(2 * time.Minute)
			s.Door.Faults = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 6)
				stop(s)
				s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 6)
				s.runs("v1")
			})
		})
	}
}

func TestLookoutsOfOrderedGroupsKeepTheirQuorum(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		first, second := s.Group("First", s.Props(), healthy(0, 100)), s.Group("Second", s.Props(), healthy(0, 100))
		s.Balance(first)
		s.Balance(second)
		afterSibling(s, first)
		second.Rollout().Node().AddDependency(first.Rollout())
	})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.stopBeforeTheFirstLeg(app, "v2", 2)
		short := func(group *autoscaling.Group) bool { return group.Serving() < group.Desired() }
		if groups := s.AutoScaling.Groups(); s.RunUntil(func() bool { return short(groups[0]) && short(groups[1]) }, 15*time.Minute) {
			s.Error("both groups are short")
		}
		s.finish()
	})
}

func TestLookoutThatCannotWorkHoldsNothingUp(t *testing.T) {
	app := web()
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		s.sabotage("DescribeStackResource", frontdoor.AccessDenied)
		s.within("the deploy", s.green(s.deploy(app, "v2")).Duration, 20*time.Minute)
	})
}

func TestRollbackOfSeveralDeploysThatReachedNoLeg(t *testing.T) {
	app := laterWeb()
	for _, second := range []string{"v2", "v3"} {
		t.Run(second, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 6)
				old := s.group().Instances()
				s.size = 12
				s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 2, Delay: 5 * time.Minute, Fail: "no"})
				s.deploy(app, "v2", noRollback)
				s.deploy(app, second, noRollback)
				s.must(s.CloudFormation.Rollback(fixture.StackName))
				s.status(s.finish(), cfn.UpdateRollbackComplete)
				s.runs("v1")
				s.keeps(old)
			})
		})
	}
}

func TestDeployThatShrinksTheGroupWhileTheLookoutStillRestores(t *testing.T) {
	app, smaller := laterWeb(), sizedWeb()
	for name, flags := range map[string][]func(*cfn.Deploy){"usual": nil, "rollback disabled": {noRollback}} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.stopBeforeTheFirstLeg(app, "v2", 8)
				s.must(s.Settle())
				s.size = 4
				s.begin(smaller, "v3", flags...)
				s.untilServing("v3", 1)
				if fleet := s.releases(); fleet["v1"] != 4 {
					s.Errorf("the shrink left %v", fleet)
				}
				s.servedAtLeast(s.green(s.finish()), 4)
				s.runs("v3")
			})
		})
	}
}

func TestRollbackAfterAFailureWithRollbackDisabledKeepsTheProvenInstances(t *testing.T) {
	app := sizedWeb()
	for _, after := range []time.Duration{3 * time.Minute, 2 * time.Hour} {
		t.Run(after.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				old := s.group().Instances()
				s.size = 8
				s.status(s.deploy(app, broken, noRollback), cfn.UpdateFailed)
				s.RunFor(after)
				s.must(s.CloudFormation.Rollback(fixture.StackName))
				s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 4)
				s.keeps(old)
			})
		})
	}
}

func TestLookoutsGuardOutlastsARollbackThatMustBeContinued(t *testing.T) {
	app := sizedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		old := s.group().Instances()
		s.size = 8
		s.status(s.deploy(app, broken, noRollback), cfn.UpdateFailed)
		s.RunFor(30 * time.Minute)
		s.CloudFormation.Interfere(cfn.Interference{Type: groupType, Direction: cfn.Backward, Times: 1, Fail: "Rate exceeded"})
		s.AllowWedge("the group's own rollback fails once")
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.must(s.Settle())
		s.RunFor(time.Hour)
		s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 4)
		s.keeps(old)
	})
}

func TestRollbackOfAFreezeThatRaisedTheSizeKeepsTheProvenInstances(t *testing.T) {
	build := func(freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(options{Freeze: &freeze}, exactSize(s))
			awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
		})
	}
	const alsoBroken = "v3 # localcloud: never-healthy"
	app, frozen := build(false), build(true)
	for name, fail := range map[string]func(*story){
		"at once": func(s *story) {
			s.failSiblingLate()
			s.begin(frozen, alsoBroken)
		},
		"after a failure with rollback disabled": func(s *story) {
			s.status(s.deploy(app, broken, noRollback), cfn.UpdateFailed)
			s.passAndFailElsewhere(frozen, alsoBroken)
			s.must(s.CloudFormation.Rollback(fixture.StackName))
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				old := s.group().Instances()
				s.size = 8
				fail(s)
				s.servedAtLeast(s.status(s.finish(), cfn.UpdateRollbackComplete), 4)
				s.keeps(old)
			})
		})
	}
}

func TestLookoutsGuardEndsWithARollbackThatReachesNoLeg(t *testing.T) {
	build := func(freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			tags := &[]*awscdk.CfnTag{{Key: new("frozen"), Value: new(fmt.Sprint(freeze))}}
			s.Web(options{Freeze: &freeze}).Rollout().Node().AddDependency(awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: tags}))
		})
	}
	app, frozen := build(false), build(true)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.green(s.deploy(frozen, "v2"))
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 2 * time.Minute, Fail: "no"})
		s.begin(app, "v2")
		s.must(s.Settle())
		s.RunFor(90 * time.Second)
		if held := s.protected(); len(held) > 0 {
			s.Errorf("%d instances are still protected", len(held))
		}
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	})
}
