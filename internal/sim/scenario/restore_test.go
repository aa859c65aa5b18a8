package scenario_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A failed thaw leaves the failed release running, and must at least say so.
func TestFailedThawSaysWhatItLeft(t *testing.T) {
	live, frozen := twoGates(false), twoGates(true)
	tell(t, func(s *story) {
		s.create(live, 4)
		s.outcome(s.deploy(frozen, "v2"), spec.Frozen)
		s.checkAnswers("accept", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(live, "v2"), spec.CodeGateFailed)
		if rollout := s.Record(s.group().Name).Rollout; s.releases()["v2"] > 0 && len(rollout.Notes) == 0 {
			s.Errorf("the outcome is %s with no note, and the fleet is %v", rollout.Outcome, s.releases())
		}
	})
}

// With one leg, rollback-stack reports UPDATE_ROLLBACK_COMPLETE and the whole fleet stays on the failed release.
func TestRollbackStackRestoresAChainOfOneLeg(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		addAlarm(s, s.Web(options{Timeout: span(50 * time.Minute), BakeTime: span(10 * time.Minute)}))
	})
	tellUnder(t, reversing, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 2)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.status(s.finish(), cfn.UpdateFailed)
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

// reversing is the reading in which a resource that fails with rollback disabled gets a reverse Update.
const reversing = 32

// An old host whose application dies is not the deploy's doing.
func TestOldHostDyingUnderEC2ChecksDoesNotWedgeTheRollback(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{}, ec2Checks)) })
	tell(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		s.untilServing("v2", 1)
		old := s.serving("v1")
		old[len(old)-1].Break()
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	})
}

// A worker drains its job for 45 minutes, and an alarm fires while the first old one does so.
func TestLongDrainDoesNotWedgeTheRollback(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		group := s.Web(options{})
		hook(group, awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING)
		addAlarm(s, group)
	})
	tell(t, func(s *story) {
		s.size = 2
		s.green(s.deploy(app, "v1 # localcloud: termination-hook=45m"))
		s.RunFor(10 * time.Minute)
		s.begin(app, "v2")
		s.untilServing("v2", 1)
		s.RunFor(3 * time.Minute)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.rolledBack(s.finish(), spec.CodeAlarm)
		s.runs("v1")
	})
}

// "Another attempt continues from here" must be true: continue-update-rollback has to get somewhere.
func TestRollbackWithoutSkipMatchingCanBeContinuedToItsEnd(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{MinHealthyPercentage: new(100.0), MaxHealthyPercentage: new(110.0), InstanceWarmup: span(5 * time.Minute)},
			mixed(newTemplate(s, "Template"), &awsautoscaling.LaunchTemplateOverrides{
				InstanceRequirements: &awsautoscaling.CfnAutoScalingGroup_InstanceRequirementsProperty{
					VCpuCount: &awsautoscaling.CfnAutoScalingGroup_VCpuCountRequestProperty{Min: new(2.0)},
					MemoryMiB: &awsautoscaling.CfnAutoScalingGroup_MemoryMiBRequestProperty{Min: new(4096.0)},
				},
			}))
	})
	tell(t, func(s *story) {
		s.create(app, 15)
		s.begin(app, "v2")
		s.RunFor(10 * time.Minute)
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		result := s.finish()
		for try := 0; try < 4 && result.Status == cfn.UpdateRollbackFailed; try++ {
			s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
			result = s.finish()
		}
		s.status(result, cfn.UpdateRollbackComplete)
	})
}

// The rollback of a deploy that raised Timeout gets the old number of legs.
func TestRaisingTimeoutLeavesTimeToRollBack(t *testing.T) {
	skipIfShort(t)
	short, long := slowWeb(50*time.Minute), slowWeb(3*time.Hour)
	tell(t, func(s *story) {
		s.create(short, 4)
		s.After(100*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
		s.status(s.deploy(long, "v2"), cfn.UpdateRollbackComplete)
	})
}

// Properties that synth accepts and a Create carries must also fit an Update, which holds them twice.
func TestLargestAllowedPlanDoesNotWedgeTheSecondDeploy(t *testing.T) {
	app, _, refusal := trySynth(manyGates(100, 10))
	if refusal != "" {
		return
	}
	tellOnce(t, func(s *story) {
		s.create(app, 1)
		s.status(s.deploy(app, unlaunchable), cfn.UpdateRollbackComplete)
	})
}

func manyGates(stepCount, each int) func(*fixture.Stack) {
	return func(s *fixture.Stack) {
		function := awslambda.NewFunction(s.Stack, new("Check"), &awslambda.FunctionProps{
			Runtime: awslambda.Runtime_PYTHON_3_14(), Handler: new("index.handler"), Code: awslambda.Code_FromInline(new("pass")),
		})
		var list []*asgrefresh.Step
		for p := range stepCount {
			var gates []asgrefresh.Gate
			for g := range each {
				gates = append(gates, asgrefresh.NewCheckGate(new(fmt.Sprintf("%0100d", g)), &asgrefresh.CheckGateProps{Function: function}))
			}
			list = append(list, step(float64(101-stepCount+p), gates...))
		}
		o := steps(list...)
		o.Timeout = span(50 * time.Minute)
		s.Web(o)
	}
}

func TestRollbackWaitsForWhatItLaunchedToServe(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{MinHealthyPercentage: new(50.0), MaxHealthyPercentage: new(100.0)})
	})
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy)
		if serving := s.group().Serving(); serving < 4 {
			s.Errorf("rolled back with %d of 4 serving", serving)
		}
	})
}

func TestRollbackThatSkipsAResourceKeepsTheFleetAndSaysWhatIsLeft(t *testing.T) {
	app := alarmedWeb()
	for _, skipped := range []string{"AWS::AutoScaling::AutoScalingGroup", "AWS::EC2::LaunchTemplate"} {
		t.Run(skipped, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 6)
				// The release that is cancelled has passed before.
				s.green(s.deploy(app, "v2"))
				s.green(s.deploy(app, "v1"))
				s.CloudFormation.Interfere(cfn.Interference{Type: skipped, Direction: cfn.Backward, Times: 1, Fail: "no"})
				s.AllowWedge("another resource's rollback fails")
				s.begin(app, "v2")
				s.untilServing("v2", 1)
				s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
				s.must(s.Settle())
				s.must(s.CloudFormation.ContinueRollback(fixture.StackName, s.CloudFormation.Stack(fixture.StackName).Resources(skipped)[0].LogicalID))
				result := s.status(s.Finish(), cfn.UpdateRollbackComplete)
				// A group that is skipped differs from its template, by the operator's choice.
				s.judged(slices.DeleteFunc(result.Violations, func(v judge.Violation) bool { return strings.Contains(v.String(), "the group launches version 4") })...)
				if outcome, fleet := only(result).Data[spec.AttrOutcome], s.releases(); outcome != string(spec.NotRestored) || fleet["v1"] < 5 {
					s.Errorf("the outcome is %s, and the fleet %v", outcome, fleet)
				}
			})
		})
	}
}

func TestRollbackOfACancelledReturnToTheStableRelease(t *testing.T) {
	app := withSibling(true)
	tellOnce(t, func(s *story) {
		s.create(app, 6)
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Fail: "no"})
		s.deploy(app, "v2", noRollback)
		s.begin(app, "v1", noRollback)
		s.untilServing("v1", 1)
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

// The deploy only raised the size, and the grace period of what that launched holds the rollback's refresh.
func TestRollbackThatRunsOutOfTimeAsksToBeContinuedEvenIfTheDeployRefreshedNothing(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(smokeAt(s, 1), func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(90 * time.Minute) })
	})
	tellOnce(t, func(s *story) {
		s.World.Readings.Grace = sim.GraceOfExistingHolds
		s.create(app, 1)
		s.AllowWedge("the grace period outlasts the one leg that the deploy reached")
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.NotYet}, nil)
		s.size = 2
		s.begin(app, "v2")
		s.untilServing("v2", 1)
		s.must(s.CloudFormation.CancelUpdate(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackFailed)
		s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

// The deploy added a leg, so the rollback's last request carries the template that was not frozen.
func TestRollbackToAFreezeLeavesAScaleOutWhateverLegComesLast(t *testing.T) {
	frozen := webWith(options{Freeze: new(true), Timeout: span(50 * time.Minute)})
	app := fixture.Synth(func(s *fixture.Stack) {
		chosen := smokeAt(s, 1)
		chosen.Timeout = span(100 * time.Minute)
		afterSibling(s, s.Web(chosen))
	})
	tellOnce(t, func(s *story) {
		s.create(frozen, 2)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.size = 4
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 5 * time.Minute})
		result := s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed)
		s.mentions(result.Groups[0].Data[spec.AttrNotes], "since the group is frozen")
	})
}

func TestRollbackWaitsOutAShortSuspension(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{BakeTime: span(20 * time.Minute)})) })
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2")
		s.untilState(rollout.Baking)
		s.group().Suspend(autoscaling.Launch)
		s.After(100*time.Second, func() { s.group().Resume(autoscaling.Launch) })
		s.failByAlarm(cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestContinuedRollbackTriesAgainInAGroupWhoseFailureWasNeverTold(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		chosen := options{Timeout: span(5 * time.Hour)}
		s.Balance(s.Group("Beside", s.Props(), chosen))
		s.Balance(s.Group("Web", s.Props(), chosen))
		addAlarm(s, s.Group("Trigger", s.Props(), options{BakeTime: span(30 * time.Minute)}))
	})
	tell(t, func(s *story) {
		s.create(app, 1)
		s.begin(app, "v2")
		s.RunFor(20 * time.Minute)
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.DeniedKMSKey} }
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.AllowWedge("the old release cannot be launched")
		s.status(s.finish(), cfn.UpdateRollbackFailed)
		s.EC2.Behave = ec2.FromUserData
		s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	})
}
