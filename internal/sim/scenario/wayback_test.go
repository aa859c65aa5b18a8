package scenario_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestFailureInHourFourGetsAllTheLegsToRollBack(t *testing.T) {
	skipIfShort(t)
	app := slowWeb(6 * time.Hour)
	tell(t, func(s *story) {
		s.create(app, 10)
		s.After(210*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
		result := s.rolledBack(s.deploy(app, "v2"), spec.CodeAlarm)
		if rollback := result.Duration - result.FailedAfter; rollback < 2*time.Hour {
			s.Errorf("the rollback took only %s, so it needed no second leg", rollback)
		}
		s.runs("v1")
	})
}

func TestOurTimeoutFiresAndCloudFormationsNeverDoes(t *testing.T) {
	skipIfShort(t)
	for _, timeout := range []time.Duration{50 * time.Minute, 100 * time.Minute} {
		app := webWith(options{Timeout: span(timeout), StallTimeout: span(5 * time.Hour)}, func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(4 * time.Hour) })
		tell(t, func(s *story) {
			s.create(app, 3)
			result := s.rolledBack(s.deploy(app, "v2 # localcloud: boot=3h"), spec.CodeTimeout, "Timeout of "+spec.Span(timeout))
			s.within("failing", result.FailedAfter, timeout+2*time.Minute)
			s.runs("v1")
		})
	}
}

const queueType = "AWS::SQS::Queue"

func withSibling(afterRollout bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		group := s.Web(options{})
		queue := awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
		if afterRollout {
			queue.Node().AddDependency(group.Rollout())
		}
	})
}

func TestSiblingFails(t *testing.T) {
	skipIfShort(t)
	beside, after := withSibling(false), withSibling(true)
	for name, sibling := range map[string]struct {
		app   fixture.App
		delay time.Duration
	}{"before the rollout": {beside, 0}, "as it begins": {beside, 12 * time.Second}, "during it": {beside, 7 * time.Minute}, "after it": {after, 0}} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(sibling.app, 12)
				s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: sibling.delay, Fail: "no"})
				s.servedAtLeast(s.status(s.deploy(sibling.app, "v2"), cfn.UpdateRollbackComplete), 12)
				s.runs("v1")
				s.green(s.deploy(sibling.app, "v2"))
				s.runs("v2")
			})
		})
	}
}

func TestCancelLateInTheFirstLeg(t *testing.T) {
	skipIfShort(t)
	app := webWith(options{MinHealthyPercentage: new(100.0), MaxHealthyPercentage: new(100.0), InstanceWarmup: span(5 * time.Minute)})
	for _, at := range []time.Duration{40 * time.Minute, 54 * time.Minute, 55*time.Minute + 25*time.Second} {
		t.Run(at.String(), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 20)
				s.begin(app, "v2")
				s.RunFor(at)
				s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
				s.AllowWedge("only the legs that were reached get a request, and the user chose one instance at a time")
				result := s.finish()
				if result.Status == cfn.UpdateRollbackFailed {
					s.mentions(result.Timeline.String(), string(spec.CodeOutOfLegs), "continue-update-rollback")
					s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
					result = s.finish()
				}
				s.servedAtLeast(s.status(result, cfn.UpdateRollbackComplete), 20)
				s.runs("v1")
			})
		})
	}
}

func TestRollbackDisabled(t *testing.T) {
	app := web()
	fail := func(s *story) {
		s.create(app, 8)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 3} })
		s.mentions(s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed).Reason, string(spec.CodeUnhealthy))
	}
	t.Run("then a retry", func(t *testing.T) {
		tell(t, func(s *story) {
			fail(s)
			s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
			s.misbehave(func(int) ec2.Behaviour { return ec2.Behaviour{} })
			s.green(s.deploy(app, "v2", noRollback))
			s.runs("v2")
		})
	})
	t.Run("then a fix", func(t *testing.T) {
		tell(t, func(s *story) {
			fail(s)
			s.green(s.deploy(app, "v3", noRollback))
			s.runs("v3")
		})
	})
	t.Run("then rollback-stack", func(t *testing.T) {
		tell(t, func(s *story) {
			fail(s)
			s.RunFor(time.Hour)
			s.must(s.CloudFormation.Rollback(fixture.StackName))
			s.status(s.finish(), cfn.UpdateRollbackComplete)
			s.runs("v1")
		})
	})
}

func TestDeployThatStopsBetweenLegsLeavesNoRefreshRunning(t *testing.T) {
	app := slowWeb(3 * time.Hour)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.CloudFormation.Interfere(cfn.Interference{LogicalID: s.Legs()[1].LogicalID, Times: 1, Fail: "no"})
		s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
		if failure := s.Record(s.group().Name).Rollout.Failure; failure == nil || failure.Code != spec.CodeUnwatched {
			s.Errorf("the record's failure is %+v", failure)
		}
		s.green(s.deploy(app, "v2", noRollback))
		s.runs("v2")
	})
}

func TestFailedBakeRetriedUnchangedIsNotGreen(t *testing.T) {
	for _, timeout := range []time.Duration{50 * time.Minute, 3 * time.Hour} {
		app := fixture.Synth(func(s *fixture.Stack) {
			addAlarm(s, s.Web(options{BakeTime: span(10 * time.Minute), Timeout: span(timeout)}))
		})
		tell(t, func(s *story) {
			s.create(app, 4)
			s.begin(app, "v2", noRollback)
			s.untilServing("v2", 4)
			s.RunFor(5 * time.Minute)
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			s.mentions(s.status(s.finish(), cfn.UpdateFailed).Reason, "in the bake")

			s.mentions(s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed).Reason, string(spec.CodeAlarm))

			s.CloudWatch.SetState(alarmName, cloudwatch.OK)
			retried := s.green(s.deploy(app, "v2", noRollback))
			s.replaced(retried, 0)
			if retried.Duration < 10*time.Minute {
				s.Errorf("green after %s, without a bake", retried.Duration)
			}
		})
	}
}

func TestRollbackThatFailsCanBeContinued(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		s.untilServing("v2", 4)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.MissingImage} }
		s.AllowWedge("the old release cannot be launched")
		wedged := s.status(s.finish(), cfn.UpdateRollbackFailed)
		s.mentions(wedged.Timeline.String(), "Rollback of Web failed (LaunchFailed)", "continue-update-rollback")
		s.servedAtLeast(wedged, 8)

		s.EC2.Behave = ec2.FromUserData
		s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestFailedFirstCreateLeavesNothing(t *testing.T) {
	app := withSibling(false)
	tell(t, func(s *story) {
		for _, delay := range []time.Duration{0, time.Minute, 70 * time.Second, 90 * time.Second} {
			s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Times: 1, Delay: delay, Fail: "no"})
			s.status(s.deploy(app, "v1"), cfn.RollbackComplete)
			if left := len(s.AutoScaling.Groups()) + len(s.DynamoDB.Tables()); left > 0 {
				s.Errorf("%d resources are left", left)
			}
		}
		s.green(s.deploy(app, "v1"))
	})
}

func TestFailureInTheDeployThatAdoptsTheConstruct(t *testing.T) {
	stock, app := stockWeb(), web()
	tell(t, func(s *story) {
		s.create(stock, 8)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 3} })
		s.servedAtLeast(s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy), 8)
		s.runs("v1")
		if tables := s.DynamoDB.Tables(); len(tables) > 0 {
			s.Errorf("the table %v is left", tables)
		}
	})
}

func TestAdoptionOfAReleaseThatTheStockTemplateHadAlreadyIsNotCalledRolledBack(t *testing.T) {
	stock, app := stockWeb(), alarmedWeb()
	for _, replaced := range []int{2, 4} {
		t.Run(fmt.Sprint(replaced, " of 4"), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(stock, 4)
				s.green(s.deploy(stock, "v2"))
				s.begin(app, "v2")
				s.until("the old instances have left", func() bool { return len(s.serving("v1")) <= 4-replaced })
				s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
				s.mentions(s.rolledBack(s.finish(), spec.CodeAlarm).Timeline.String(), string(spec.CodeNotRestored), "pins the release that failed")
			})
		})
	}
}

func TestAdoptionsRevertToATemplateThatItsFleetNeverRanIsNotCalledRolledBack(t *testing.T) {
	stock, app := stockWeb(), alarmedWeb()
	tellOnce(t, func(s *story) {
		s.create(stock, 4)
		s.green(s.deploy(stock, "v2"))
		for _, release := range []string{"v3", "v2"} {
			s.begin(app, release, noRollback)
			s.untilServing(release, 3)
			s.failByAlarm(cfn.UpdateFailed)
		}
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.mentions(s.status(s.finish(), cfn.UpdateRollbackComplete).Timeline.String(), "pins the release that failed")
	})
}

func TestDeleteSucceedsWhereTheOldFleetIsAsItWas(t *testing.T) {
	stock, adopting := stockWeb(), alarmedWeb()
	without := fixture.Synth(func(s *fixture.Stack) { s.Group("Other", s.Props(), options{}) })
	with := fixture.Synth(func(s *fixture.Stack) {
		s.Group("Other", s.Props(), options{})
		s.Web(options{WaitForTargetsOnCreate: new(true)})
	})
	for name, fail := range map[string]func(*story){
		"a stock group had launched the release": func(s *story) {
			s.create(stock, 4)
			s.green(s.deploy(stock, "v2"))
			s.must(s.group().Scale(6))
			s.RunFor(10 * time.Minute)
			s.begin(adopting, "v2")
			s.untilRefreshing()
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		},
		"a new group failed twice": func(s *story) {
			s.create(without, 2)
			s.status(s.deploy(with, broken, noRollback), cfn.UpdateFailed)
			s.status(s.deploy(with, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
			s.must(s.CloudFormation.Rollback(fixture.StackName))
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				fail(s)
				if timeline := s.status(s.finish(), cfn.UpdateRollbackComplete).Timeline.String(); strings.Contains(timeline, "DELETE_FAILED") {
					s.Errorf("a Delete failed:\n%s", timeline)
				}
			})
		})
	}
}

func TestAdoptingDeployWhoseOldInstancesAreAlreadyGoneIsNotGreen(t *testing.T) {
	stock, app := stockWeb(), web()
	tell(t, func(s *story) {
		s.create(stock, 2)
		s.begin(app, unlaunchable)
		s.until("the pin has moved", func() bool { return s.group().Pin().Version == "2" })
		for _, instance := range s.group().Instances() {
			instance.Interrupt()
		}
		// If the group's own update waits for capacity, that is what fails.
		s.mentions(s.status(s.finish(), cfn.UpdateRollbackComplete).Reason, "KMS")
		s.runs("v1")
	})
}

func TestTimeoutChangedTogetherWithARelease(t *testing.T) {
	skipIfShort(t)
	apps := []fixture.App{webWith(options{Timeout: span(45 * time.Minute)}), web(), webWith(options{Timeout: span(5 * time.Hour)})}
	tell(t, func(s *story) {
		s.create(apps[1], 8)
		current := "v1"
		for i, app := range []fixture.App{apps[2], apps[0], apps[1]} {
			s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 3} })
			s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy)
			s.runs(current)
			current = []string{"v3", "v4", "v5"}[i]
			s.green(s.deploy(app, current))
			s.runs(current)
		}
	})
}

func TestRemovingTheConstruct(t *testing.T) {
	stock, app := stockWeb(), web()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.replaced(s.green(s.deploy(stock, "v2")), 0)
		s.runs("v1")
		s.replaced(s.green(s.deploy(app, "v2")), 4)
	})
}

func TestGroupBeingReplaced(t *testing.T) {
	named := func(name string) fixture.App {
		return webWith(options{}, func(p *groupProps) { p.AutoScalingGroupName = &name })
	}
	blue, green := named("blue"), named("green")
	tell(t, func(s *story) {
		s.create(blue, 4)
		failed := s.rolledBack(s.deploy(green, broken), spec.CodeUnhealthy)
		if old := failed.Groups[0]; s.group().Name != "blue" || old.LowestServing < 4 || len(old.Replaced) > 0 {
			s.Errorf("group %s is left, and the old one fell to %d", s.group().Name, old.LowestServing)
		}
		s.replaced(s.green(s.deploy(green, "v3")), 0)
		if serving := s.group().Serving(); len(s.AutoScaling.Groups()) != 1 || serving != 4 {
			s.Errorf("%d of the new group serve", serving)
		}
	})
}

func TestHandlerUpgradeInTheSameDeploy(t *testing.T) {
	app := web()
	upgrade := func(request *cfn.Deploy) {
		upgraded := regexp.MustCompile(`[0-9a-f]{64}\.zip`).ReplaceAll(request.Template, []byte("upgraded.zip"))
		// A newer construct may also send properties that the older handler, which does the rollback, has never seen.
		request.Template = bytes.ReplaceAll(upgraded, []byte(`"Legs":`), []byte(`"Future": {"Setting": [1]}, "Legs":`))
	}
	tell(t, func(s *story) {
		s.create(app, 8)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 3} })
		s.rolledBack(s.deploy(app, "v2", upgrade), spec.CodeUnhealthy)
		s.runs("v1")
		legs := s.Legs()
		s.mentions(string(legs[len(legs)-1].OldProperties), "Future")

		upgraded := s.deploy(app, "v1", upgrade)
		s.outcome(upgraded, spec.Unchanged)
		s.replaced(upgraded, 0)
	})
}

func TestRollbackWorksAtTheLiveCapacityAndFromAnyVersion(t *testing.T) {
	app := alarmedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		// Two failures put the good version several behind the latest.
		s.rolledBack(s.deploy(app, unlaunchable), spec.CodeLaunchFailed)
		s.rolledBack(s.deploy(app, unlaunchable+"=kms"), spec.CodeLaunchFailed)
		s.begin(app, "v3")
		s.untilServing("v3", 1)
		s.must(s.group().Scale(16))
		s.untilServing("v3", 13)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.rolledBack(s.finish(), spec.CodeAlarm)
		s.runs("v1")
		if desired := s.group().Desired(); desired != 16 {
			s.Errorf("the desired capacity is %d", desired)
		}
	})
}

func TestRollbackOntoAnUnhealthyReleaseDoesNotWedgeTheStack(t *testing.T) {
	for name, app := range map[string]fixture.App{"ELB checks": web(), "EC2 checks": webWith(options{}, ec2Checks)} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.green(s.deploy(app, "v1 # localcloud: never-healthy"))
				s.RunFor(12 * time.Minute)
				s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 1} })
				s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy)
				s.green(s.deploy(app, "v3"))
				s.runs("v3")
			})
		})
	}
}
