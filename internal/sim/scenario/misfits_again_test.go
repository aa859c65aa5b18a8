package scenario_test

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// In these, a change of types or subnets has been rolled back. What it launched fits the wider template too, so the next deploy finds nothing stale.

// aboutToDropC5 runs one c5.large, in a group that would launch an m5.large next. It returns the app that has only that type.
func aboutToDropC5() (narrow fixture.App, setUp func(*story)) {
	first, wide := typedAndChecked("c5.large", false), withSpareType("a", "c5.large")
	return withSpareType("a"), func(s *story) {
		s.create(first, 1)
		s.green(s.deploy(wide, "v1"))
	}
}

func m5NeverServes(launch ec2.Launch) ec2.Behaviour {
	return ec2.Behaviour{NeverHealthy: launch.InstanceType == "m5.large"}
}

func TestTypeThatNeverServedFailsEveryRetry(t *testing.T) {
	narrow, setUp := aboutToDropC5()
	tell(t, func(s *story) {
		setUp(s)
		s.EC2.Behave = m5NeverServes
		s.delayFirstLeg(3*time.Minute, func() { s.After(0, s.loseAll) })
		for range 3 {
			s.rolledBack(s.deploy(narrow, "v1"), spec.CodeUnhealthy)
			s.RunFor(2 * time.Minute)
		}
	})
}

func TestTypeThatFailedItsGateMeetsItAgain(t *testing.T) {
	narrow, setUp := aboutToDropC5()
	varied := withSpareType("a", "m6i.large")
	tell(t, func(s *story) {
		setUp(s)
		s.failChecks()
		for _, app := range []fixture.App{narrow, narrow, varied} {
			s.rolledBack(s.deploy(app, "v1"), spec.CodeGateFailed)
		}
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
		s.outcome(s.deploy(varied, "v1"), spec.Replaced)
		s.outcome(s.deploy(narrow, "v1"), spec.Unchanged)
	})
}

func TestOnlyItsOwnPassClearsATypeThatFailedItsGate(t *testing.T) {
	narrow, setUp := aboutToDropC5()
	wide := withSpareType("b", "c5.large")
	for name, between := range map[string]func(*story){
		"a fast return": func(s *story) {
			s.deploy(narrow, "v1", noRollback)
			s.outcome(s.deploy(wide, "v1", noRollback), spec.Replaced, "has passed before")
		},
		"a pass that is rolled back": func(s *story) {
			s.rolledBack(s.deploy(narrow, "v1"), spec.CodeGateFailed)
			s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
			s.failSiblingOnce()
			s.deploy(wide, "v2")
			s.failChecks()
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				setUp(s)
				s.failChecks()
				between(s)
				s.rolledBack(s.deploy(narrow, "v1"), spec.CodeGateFailed)
			})
		})
	}
}

func TestTypeThatNeverServedIsNotGreenHoweverItCameIn(t *testing.T) {
	narrow, setUp := aboutToDropC5()
	relabelled := withSpareType("b", "c5.large")
	for name, bringIn := range map[string]func(*story){
		"with another release": func(s *story) { s.rolledBack(s.deploy(narrow, "v2"), spec.CodeUnhealthy) },
		"in a cancelled deploy": func(s *story) {
			s.After(2*time.Minute, func() { s.must(s.CloudFormation.CancelUpdate(fixture.StackName)) })
			s.deploy(narrow, "v1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				setUp(s)
				s.EC2.Behave = m5NeverServes
				s.delayFirstLeg(3*time.Minute, func() { s.After(0, s.loseAll) })
				bringIn(s)
				s.RunFor(2 * time.Minute)
				s.rolledBack(s.deploy(narrow, "v1"), spec.CodeUnhealthy)
				s.outcome(s.deploy(relabelled, "v1"), spec.Unchanged, "a capacity of 0 serves, of 1")
			})
		})
	}
}

func TestCrashesOfWhatTheFirstTryLaunchedFailTheRetryOfAType(t *testing.T) {
	build := func(types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(options{BakeTime: span(20 * time.Minute)}, mixed(newTemplate(s, "Template"), ofTypes(types...)...))
		})
	}
	first, wide, narrow := build("c5.large"), build("m5.large", "c5.large"), build("m5.large")
	tellOnce(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(wide, "v1"))
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			if launch.InstanceType == "m5.large" {
				behaviour.CrashAfter = 30 * time.Minute
			}
			return behaviour
		}
		s.After(22*time.Minute, func() { s.must(s.CloudFormation.CancelUpdate(fixture.StackName)) })
		s.deploy(narrow, "v1")
		s.rolledBack(s.deploy(narrow, "v1"), spec.CodeUnhealthy)
	})
}

func TestTypeThatCouldNotLaunchMustServeInItsRetry(t *testing.T) {
	narrow, setUp := aboutToDropC5()
	tell(t, func(s *story) {
		setUp(s)
		s.runOutOfCapacity()
		s.delayFirstLeg(3*time.Minute, func() { s.After(0, s.loseAll) })
		s.rolledBack(s.deploy(narrow, "v1"), spec.CodeStalled)
		s.EC2.Behave = m5NeverServes
		s.RunUntil(func() bool { return len(s.group().Instances()) > 0 }, time.Hour)
		s.RunFor(2 * time.Minute)
		s.rolledBack(s.deploy(narrow, "v1"), spec.CodeUnhealthy)
	})
}

func TestOldSurvivorDoesNotSpeakForARetriedSubnet(t *testing.T) {
	before, after := losingASubnet(options{StallTimeout: span(10 * time.Minute)})
	sick := func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: true} }
	tellOnce(t, func(s *story) {
		s.create(before, 2)
		misfit := s.group().Instances()[1]
		s.runOutOfCapacity()
		s.EC2.Behave = sick
		s.delayFirstLeg(3*time.Minute, func() { s.After(0, misfit.Interrupt) })
		s.After(5*time.Minute, s.runOutOfCapacity)
		s.rolledBack(s.deploy(after, "v1"), spec.CodeStalled)
		s.EC2.Behave = sick
		s.RunUntil(func() bool { return len(s.group().Instances()) == 2 && len(s.stayers()) == 2 }, 3*time.Hour)
		s.RunFor(2 * time.Minute)
		s.rolledBack(s.deploy(after, "v1"), spec.CodeUnhealthy)
	})
}

// failInAnOutage has a shortage empty the group, and then fail a deploy.
func (s *story) failInAnOutage(app fixture.App) {
	s.runOutOfCapacity()
	s.loseAll()
	s.RunFor(30 * time.Minute)
	s.rolledBack(s.deploy(app, "v1"), spec.CodeStalled)
}

func comparedAtOnePercent() options {
	chosen := steps(step(1, cpuGate(nil)), step(100))
	chosen.StallTimeout = span(10 * time.Minute)
	return chosen
}

func TestFleetThatRefilledAfterAFailedChangeOfSubnetsIsABaseline(t *testing.T) {
	build := func(subnets int) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(comparedAtOnePercent(), detailed, inSubnets(s, subnets)) })
	}
	wide, narrow := build(2), build(1)
	tellOnce(t, func(s *story) {
		s.create(wide, 4)
		s.failInAnOutage(narrow)
		s.EC2.Behave = ec2.FromUserData
		s.RunFor(2 * time.Hour)
		s.outcome(s.deploy(wide, "v2"), spec.Replaced)
	})
}

func TestTypeThatIsAddedAfterAFailedChangeEndsTheOutage(t *testing.T) {
	build := func(types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(comparedAtOnePercent(), mixed(monitoredTemplate(s), ofTypes(types...)...))
		})
	}
	narrow, wide, wider := build("m5.large"), build("m5.large", "c5.large"), build("m5.large", "c5.large", "m6i.large")
	tellOnce(t, func(s *story) {
		s.create(wide, 4)
		s.failInAnOutage(narrow)
		s.EC2.Behave = func(launch ec2.Launch) (behaviour ec2.Behaviour) {
			if launch.InstanceType != "m6i.large" {
				behaviour.LaunchError = ec2.InsufficientCapacity
			}
			return behaviour
		}
		s.green(s.deploy(wider, "v1"))
		s.RunFor(30 * time.Minute)
		s.runs("v1")
	})
}

func TestFailedChangeOfSubnetsDoesNotHoldUpASpareType(t *testing.T) {
	build := func(subnets int, types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(comparedAtOnePercent(), mixed(monitoredTemplate(s), ofTypes(types...)...), inSubnets(s, subnets))
		})
	}
	first, spare := build(2, "m5.large"), build(2, "m5.large", "m6i.large")
	narrow, otherSpare := build(1, "m5.large", "m6i.large"), build(2, "m5.large", "r5.large")
	tellOnce(t, func(s *story) {
		s.create(first, 10)
		s.green(s.deploy(spare, "v1"))
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{Worse: map[string]float64{"CPUUtilization": 80}} }
		s.rolledBack(s.deploy(narrow, "v1"), spec.CodeGateFailed)
		s.outcome(s.deploy(otherSpare, "v1"), spec.Unchanged)
	})
}

func TestFastReturnFromATypeThatFailedLeavesNothingToProve(t *testing.T) {
	first, swapped, relabelled := withSpareType("a"), typedAndChecked("c5.large", false), withSpareType("b")
	tellOnce(t, func(s *story) {
		s.create(first, 4)
		s.failChecks()
		s.deploy(swapped, "v1", noRollback)
		s.outcome(s.deploy(first, "v1", noRollback), spec.Replaced, "has passed before")
		s.outcome(s.deploy(relabelled, "v1"), spec.Unchanged)
	})
}

// withOnlyEC2Checks runs only m5.large, and is about to drop a spare type.
func withOnlyEC2Checks(size int) (narrow fixture.App, setUp func(*story)) {
	build := func(types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			s.Web(options{StallTimeout: span(10 * time.Minute)}, mixed(newTemplate(s, "Template"), ofTypes(types...)...), ec2Checks)
		})
	}
	narrow, wide := build("m5.large"), build("m5.large", "c5.large")
	return narrow, func(s *story) {
		s.create(narrow, size)
		s.green(s.deploy(wide, "v1"))
	}
}

func TestDeadHostBesideServingPeersHoldsUpNoChangeOfTypes(t *testing.T) {
	narrow, setUp := withOnlyEC2Checks(4)
	tellOnce(t, func(s *story) {
		setUp(s)
		s.group().Instances()[0].Break()
		s.RunFor(5 * time.Minute)
		s.outcome(s.deploy(narrow, "v1"), spec.Unchanged, "a capacity of 3 serves, of 4")
	})
}

func TestRetriedChangeOfTypesKeepsAFollower(t *testing.T) {
	narrow, setUp := withOnlyEC2Checks(2)
	tellOnce(t, func(s *story) {
		setUp(s)
		s.targetGroup().OnlyLeader = true
		for _, instance := range s.group().Instances() {
			instance.Break()
			instance.Mend()
		}
		s.RunFor(time.Hour)
		for range 2 {
			s.rolledBack(s.deploy(narrow, "v1"), spec.CodeStalled, "IgnoredTargetGroups")
		}
	})
}

func TestRetryThatAttachesATargetGroupKeepsWhatCarriesTrafficOnTheOther(t *testing.T) {
	build := func(budget *float64, targetGroups int, types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(100, checkGate(s, "smoke", 5*time.Minute)))
			chosen.FailureBudget = budget
			group := s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(types...)...), ec2Checks)
			if targetGroups > 1 {
				s.Balance(group)
			}
		})
	}
	retry := func(t *testing.T, budget *float64, advice string, setUp func(*story)) {
		wide, narrow, attached := build(budget, 1, "m5.large", "c5.large"), build(budget, 1, "m5.large"), build(budget, 2, "m5.large")
		tellOnce(t, func(s *story) {
			setUp(s)
			s.green(s.deploy(wide, "v1"))
			s.failChecks()
			s.rolledBack(s.deploy(narrow, "v1"), spec.CodeGateFailed)
			s.RunFor(time.Hour)
			s.begin(attached, "v1")
			s.until("a second target group", func() bool {
				all := s.CloudFormation.Stack(fixture.StackName).Resources("AWS::ElasticLoadBalancingV2::TargetGroup")
				if len(all) < 2 || s.ELB.TargetGroup(all[1].PhysicalID) == nil {
					return false
				}
				s.ELB.TargetGroup(all[1].PhysicalID).OnlyLeader = true
				return true
			})
			s.rolledBack(s.finish(), spec.CodeStalled, advice, "IgnoredTargetGroups")
		})
	}
	t.Run("alone", func(t *testing.T) {
		first := build(nil, 1, "c5.large")
		retry(t, nil, "1 instance carrying traffic", func(s *story) { s.create(first, 2) })
	})
	t.Run("beside bystanders that follow too", func(t *testing.T) {
		budget := new(5.0)
		first, second := build(budget, 1, "m5.large"), build(budget, 1, "c5.large", "m5.large")
		retry(t, budget, "carrying traffic", func(s *story) {
			s.create(first, 2)
			s.size = 4
			s.green(s.deploy(second, "v1"))
			s.RunFor(time.Hour)
		})
	})
}

func TestRollbackOfATypeKeepsAFollowerAndReplacesADeadHost(t *testing.T) {
	build := func(types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(100, checkGate(s, "smoke", 5*time.Minute)))
			chosen.FailureBudget = new(3.0)
			s.Balance(s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(types...)...), ec2Checks))
		})
	}
	first, wide, narrow := build("c5.large"), build("m5.large", "c5.large"), build("m5.large")
	tellOnce(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(wide, "v1"))
		s.failChecks()
		s.begin(narrow, "v1")
		s.until("the failure", func() bool { return s.CloudFormation.Stack(fixture.StackName).Status == cfn.UpdateRollbackInProgress })
		second := s.ELB.TargetGroup(s.CloudFormation.Stack(fixture.StackName).Resources("AWS::ElasticLoadBalancingV2::TargetGroup")[1].PhysicalID)
		follower, dead := s.group().Instances()[2], s.group().Instances()[3]
		second.OnlyLeader = true
		follower.Break()
		follower.Mend()
		dead.Break()
		s.After(3*time.Minute, func() { second.OnlyLeader = false })
		if s.finish(); follower.Leaving() || !dead.Leaving() {
			s.Errorf("the follower is gone: %t, and the dead host: %t", follower.Leaving(), dead.Leaving())
		}
	})
}
