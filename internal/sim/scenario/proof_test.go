package scenario_test

import (
	"errors"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A group that is at zero when a step begins has a bar of zero for that step, however large it grows.
func TestBakeThatBeginsAtZeroStillNeedsServingInstances(t *testing.T) {
	app := webWith(options{BakeTime: span(10 * time.Minute)})
	tell(t, func(s *story) {
		s.create(app, 0)
		s.must(s.group().Scale(4))
		s.RunFor(10 * time.Minute)
		s.begin(app, broken)
		s.untilRefreshing()
		s.must(s.group().Scale(0))
		s.until("the bake", func() bool { return s.Record(s.group().Name).Rollout.StepIndex == 2 })
		s.RunFor(6 * time.Minute)
		s.must(s.group().Scale(6))
		if result := s.finish(); result.Status.Green() {
			s.Errorf("a never-healthy release is green with %d of %d serving, and notes %q", s.group().Serving(), s.group().Desired(), only(result).Data[spec.AttrNotes])
		}
	})
}

// A schedule empties the group in the middle of a deploy.
func TestScheduleEmptiesTheGroup(t *testing.T) {
	app := webWith(options{}, func(p *groupProps) { p.MinCapacity = new(0.0) })
	start := func(s *story, release string) {
		s.create(app, 0)
		s.must(s.group().Scale(6))
		s.RunFor(10 * time.Minute)
		s.begin(app, release)
	}
	t.Run("good release", func(t *testing.T) {
		tell(t, func(s *story) {
			start(s, "v2")
			s.untilServing("v2", 2)
			s.must(s.group().Scale(0))
			s.within("the deploy", s.green(s.finish()).Duration, 15*time.Minute)
		})
	})
	t.Run("release whose only canary has failed", func(t *testing.T) {
		tell(t, func(s *story) {
			start(s, broken)
			s.RunFor(7 * time.Minute)
			s.must(s.group().Scale(0))
			s.status(s.finish(), cfn.UpdateRollbackComplete)
		})
	})
}

// A canary that dies every time must fail as unhealthy, and not after three hours with "raise Timeout".
func TestCanaryThatDiesEveryTimeFailsAsUnhealthy(t *testing.T) {
	app := webWith(options{CheckpointPercentages: &[]*float64{new(1.0), new(100.0)}, CheckpointDelay: span(time.Hour)})
	tell(t, func(s *story) {
		s.create(app, 4)
		s.rolledBack(s.deploy(app, "v2 # localcloud: crash-after=30m"), spec.CodeUnhealthy)
	})
}

// An alarm that an earlier attempt's instances set off is not "already firing" for the retry.
func TestAlarmSetOffByTheFirstAttemptCountsOnTheRetry(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(smokeAt(s, 50))) })
	tell(t, func(s *story) {
		s.create(app, 4)
		s.checkAnswers("smoke", gate.Answer{}, errors.New("a bug in the check"))
		s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
		s.RunFor(5 * time.Minute)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.RunFor(5 * time.Minute)
		s.Check = nil
		s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed)
	})
}

// A fleet that turned over while frozen runs a release that has never passed.
func TestThawAsksTheGatesOfAFleetThatTurnedOverWhileFrozen(t *testing.T) {
	live, frozen := twoGates(false), twoGates(true)
	tellOnce(t, func(s *story) {
		s.create(live, 2)
		s.outcome(s.deploy(frozen, "v2"), spec.Frozen)
		for _, instance := range s.group().Instances() {
			instance.Interrupt()
		}
		s.RunFor(10 * time.Minute)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(live, "v2"), spec.CodeGateFailed)
	})
}

func TestTenthOfTheFleetDownAtTheEndOfTheBakeIsNotGreen(t *testing.T) {
	app := webWith(options{BakeTime: span(5 * time.Minute), FailureBudget: new(0.0)}, ec2Checks)
	tellOnce(t, func(s *story) {
		s.create(app, 10)
		s.begin(app, "v2")
		s.until("the bake", func() bool { return s.Record(s.group().Name).Rollout.StepIndex == 2 })
		s.RunFor(time.Minute)
		s.serving("v2")[0].Break()
		s.rolledBack(s.finish(), spec.CodeUnhealthy)
	})
}

func TestExcusedAlarmCountsFromItsFirstOK(t *testing.T) {
	app := alarmedWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.After(2*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.OK) })
		s.After(5*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
		s.rolledBack(s.deploy(app, "v2"), spec.CodeAlarm)
	})
}

// A retry with rollback disabled reaches only the last leg, so a bake of an hour can never pass.
func TestRetryWithAnHourOfBakeCanPass(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{BakeTime: span(time.Hour)})) })
	tell(t, func(s *story) {
		s.create(app, 2)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 2)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.status(s.finish(), cfn.UpdateFailed)
		s.CloudWatch.SetState(alarmName, cloudwatch.OK)
		var result scenario.Result
		for try := 0; try < 3 && !result.Status.Green(); try++ {
			result = s.deploy(app, "v2", noRollback)
		}
		s.green(result)
	})
}

// A new template version together with a trigger is what the docs tell people to do.
func TestTriggerAndReleaseSurviveALaunchBeforeTheFirstLeg(t *testing.T) {
	build := func(config string, gated bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := options{}
			if gated {
				chosen = smokeAt(s, 1)
			}
			chosen.Triggers = &map[string]*string{"config": &config}
			s.Web(chosen, fromTemplate(newTemplate(s, "Template")))
		})
	}
	first, second := build("a", true), build("b", true)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.size = 5
		s.green(s.deploy(second, "v2"))
	})
}

// One host is scaled to eight during the bake, and the seven never serve.
func TestScaleOutThatNeverServesIsNotGreen(t *testing.T) {
	app := webWith(options{BakeTime: span(10 * time.Minute)}, ec2Checks)
	tell(t, func(s *story) {
		s.create(app, 1)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 1} })
		s.begin(app, "v2")
		s.until("the old host is gone", func() bool { return s.releases()["v1"] == 0 })
		s.RunFor(5 * time.Minute)
		s.must(s.group().Scale(8))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	})
}

func TestFailedThawThatStartedNoRefreshIsNotCalledRolledBack(t *testing.T) {
	live, frozen := twoGates(false), twoGates(true)
	tell(t, func(s *story) {
		s.create(live, 4)
		s.green(s.deploy(frozen, broken))
		s.size = 8
		result := s.status(s.deploy(live, broken), cfn.UpdateRollbackComplete)
		if outcome := only(result).Data[spec.AttrOutcome]; outcome != string(spec.NotRestored) {
			s.Errorf("the outcome is %s", outcome)
		}
	})
}

func TestFreezeAndAnEmptyGroupClearNoFailure(t *testing.T) {
	live, frozen := twoGates(false), twoGates(true)
	tellOnce(t, func(s *story) {
		s.create(live, 0)
		s.must(s.group().Scale(4))
		s.RunFor(10 * time.Minute)
		s.rolledBack(s.deploy(live, broken), spec.CodeUnhealthy)
		s.green(s.deploy(frozen, broken))
		s.must(s.group().Scale(0))
		s.RunFor(10 * time.Minute)
		s.rolledBack(s.deploy(live, broken), spec.CodeUnproved)
	})
}

func TestRollbackDoesNotAcceptAnEarlierReleaseThatCameBackUnproved(t *testing.T) {
	skipIfShort(t)
	live, frozen := twoGates(false), twoGates(true)
	for name, comeBack := range map[string]func(*story){
		"frozen": func(s *story) {
			s.green(s.deploy(frozen, "v1"))
			s.turnOver()
		},
		"expedited": func(s *story) {
			s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
			s.green(s.deploy(live, "v1"))
			s.green(s.deploy(frozen, "v1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(live, 4)
				s.green(s.deploy(live, "v2"))
				comeBack(s)
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
				s.rolledBack(s.deploy(live, "v3"), spec.CodeGateFailed)
				s.rolledBack(s.deploy(live, "v1"), spec.CodeGateFailed)
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
				s.green(s.deploy(live, "v1"))
			})
		})
	}
}

func TestThawThatPassedAndWasRolledBackIsProvedAgain(t *testing.T) {
	build := func(freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := smokeAt(s, 1)
			chosen.Freeze = &freeze
			s.Web(chosen)
		})
	}
	app, frozen := build(false), build(true)
	tell(t, func(s *story) {
		s.create(app, 2)
		s.green(s.deploy(frozen, "v2"))
		s.turnOver()
		s.cancelAtTheLastLeg("v2")
		s.status(s.deploy(app, "v2"), cfn.UpdateRollbackComplete)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed)
	})
}

func TestThawThatReplacesNothingWaitsForHealthChecks(t *testing.T) {
	app, frozen := web(), frozenWeb()
	tell(t, func(s *story) {
		s.create(app, 2)
		s.green(s.deploy(frozen, "v2"))
		s.turnOver()
		s.OnRequest = func(*scenario.Leg) {
			s.OnRequest = nil
			for _, instance := range s.group().Instances() {
				instance.Break()
			}
		}
		s.rolledBack(s.deploy(app, "v2"), spec.CodeUnhealthy)
	})
}

func TestWatchOfAThawThatReplacesNothingFitsAShortTimeout(t *testing.T) {
	app, frozen := webWith(options{Timeout: span(80 * time.Second)}), frozenWeb()
	tellOnce(t, func(s *story) {
		s.create(frozen, 2)
		s.green(s.deploy(frozen, "v2"))
		s.turnOver()
		s.green(s.deploy(app, "v2"))
	})
}
