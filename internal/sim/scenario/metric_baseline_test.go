package scenario_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These say which instances a metric gate compares a release with.

const justAsSlow = "v3 # localcloud: worse=CPUUtilization:60"

var frozenMeasuredWeb = sync.OnceValue(func() fixture.App {
	chosen := steps(step(1, cpuGate(nil)), step(100))
	chosen.Freeze = new(true)
	return webWith(chosen, detailed)
})

// With rollback disabled, what a scale-out launched of the failed release is most of the fleet when the next one comes.
func TestReleaseThatFailedAMetricGateIsNoBaselineForTheNext(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	for name, between := range map[string]func(*story){
		"at once":          func(*story) {},
		"through a freeze": func(s *story) { s.green(s.deploy(frozen, justAsSlow, noRollback)) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.begin(app, slow, noRollback)
				s.untilServing("v2", 1)
				s.must(s.group().Scale(12))
				s.mentions(s.finish().Reason, string(spec.CodeGateFailed))
				between(s)
				s.mentions(s.deploy(app, justAsSlow, noRollback).Reason, "gate cpu")
			})
		})
	}
}

// The freeze gives the failed release a version that it never failed as, and a rollback may give it another.
func TestFailedReleaseThatIsFrozenInIsNoBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	for name, between := range map[string]func(*story){
		"at once":          func(*story) {},
		"after a rollback": func(s *story) { s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
				s.green(s.deploy(frozen, slow))
				between(s)
				s.turnOver()
				s.rolledBack(s.deploy(app, justAsSlow), spec.CodeInconclusive)
				s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
				s.green(s.deploy(app, "v4"))
			})
		})
	}
}

// triggeredWeb has a trigger outside its launch template, a check and a metric gate.
func triggeredWeb(config string, freeze bool) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(1, checkGate(s, "smoke", 5*time.Minute), cpuGate(nil)), step(100))
		chosen.Freeze, chosen.Triggers = &freeze, &map[string]*string{"config": &config}
		s.Web(chosen, fromTemplate(monitoredTemplate(s)))
	})
}

func monitoredTemplate(s *fixture.Stack) awsec2.LaunchTemplate {
	template := newTemplate(s, "Template")
	template.Node().DefaultChild().(awsec2.CfnLaunchTemplate).AddPropertyOverride(new("LaunchTemplateData.Monitoring.Enabled"), true)
	return template
}

func (s *story) turnOver() {
	for _, instance := range s.group().Instances() {
		instance.Interrupt()
		s.RunFor(10 * time.Minute)
	}
}

// growAndFailSmoke has the group launch what it pins, and then fails one deploy by its smoke check.
func (s *story) growAndFailSmoke(size int, app fixture.App, release string) {
	s.Helper()
	s.must(s.group().Scale(size))
	s.RunFor(10 * time.Minute)
	s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
	s.rolledBack(s.deploy(app, release), spec.CodeGateFailed)
	s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
}

// dropLedger leaves the record as the first release's handler does.
func (s *story) dropLedger() {
	record := s.Record(s.group().Name)
	record.Releases, record.PinnedDigest, record.PinnedShapeDigest, record.PinIsFrozen, record.FrozenOver = nil, "", "", false, nil
	s.must(s.Store(sim.Administrator, s.group().Name).Save(s.Context(), record))
}

// withAndWithoutLedger also tells the scene with the ledger dropped after the fleet was created.
func withAndWithoutLedger(t *testing.T, first fixture.App, size int, scene func(*story)) {
	t.Helper()
	for _, dropped := range []bool{false, true} {
		t.Run(fmt.Sprint("ledger dropped ", dropped), func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(first, size)
				if dropped {
					s.dropLedger()
				}
				scene(s)
			})
		})
	}
}

// The frozen revert gives the proven release a version that no rollout has passed.
func TestFailedTriggerAfterAFrozenRevertKeepsTheProvenBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen, changed := triggeredWeb("a", false), triggeredWeb("a", true), triggeredWeb("b", false)
	withAndWithoutLedger(t, app, 6, func(s *story) {
		s.green(s.deploy(frozen, slow))
		s.turnOver()
		s.green(s.deploy(frozen, "v1"))
		s.growAndFailSmoke(18, changed, "v1")
		s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestFailedThawOfATriggerKeepsTheProvenBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen, changed := triggeredWeb("a", false), triggeredWeb("b", true), triggeredWeb("b", false)
	withAndWithoutLedger(t, app, 6, func(s *story) {
		s.green(s.deploy(frozen, "v1"))
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(changed, "v1"), spec.CodeGateFailed)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
		s.green(s.deploy(app, "v3"))
	})
}

func TestFreezeThatOutlastsTheLedgerKeepsTheProvenBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen, changed := triggeredWeb("a", false), triggeredWeb("a", true), triggeredWeb("b", false)
	tellOnce(t, func(s *story) {
		s.create(app, 6)
		for n := range 21 {
			s.green(s.deploy(frozen, fmt.Sprint("v1.", n)))
		}
		s.green(s.deploy(frozen, slow))
		s.growAndFailSmoke(18, changed, slow)
		s.rolledBack(s.deploy(changed, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestReleaseThatFailedTwiceIsNoBaselineAsEitherVersion(t *testing.T) {
	skipIfShort(t)
	app, frozen := triggeredWeb("a", false), triggeredWeb("b", true)
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow, noRollback)
		s.untilServing("v2", 1)
		s.must(s.group().Scale(12))
		s.status(s.finish(), cfn.UpdateFailed)
		s.green(s.deploy(frozen, "v1", noRollback))
		s.status(s.deploy(app, slow), cfn.UpdateRollbackComplete)
		s.mentions(s.deploy(app, justAsSlow).Reason, "gate cpu")
	})
}

func TestReleaseWhoseThawFailedIsNoBaselineForTheNext(t *testing.T) {
	skipIfShort(t)
	first, app := triggeredWeb("a", false), triggeredWeb("b", false)
	for name, test := range map[string]struct {
		frozen fixture.App
		smoke  gate.Verdict
	}{
		"the freeze changes a trigger": {triggeredWeb("b", true), gate.Pass},
		"the thaw changes it":          {triggeredWeb("a", true), gate.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutLedger(t, first, 4, func(s *story) {
				s.green(s.deploy(test.frozen, slow))
				s.must(s.group().Scale(12))
				s.RunFor(10 * time.Minute)
				s.checkAnswers("smoke", gate.Answer{Verdict: test.smoke}, nil)
				s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
				s.mentions(s.deploy(app, justAsSlow).Reason, "gate cpu")
			})
		})
	}
}

func TestFailedThawIsNoBaselineThoughNobodyNotedWhatWasFrozenOver(t *testing.T) {
	skipIfShort(t)
	stock := fixture.Synth(func(s *fixture.Stack) { s.Stock(nil, fromTemplate(monitoredTemplate(s))) })
	first, frozen, refrozen, app := triggeredWeb("a", false), triggeredWeb("a", true), triggeredWeb("c", true), triggeredWeb("b", false)
	for name, test := range map[string]struct {
		first       fixture.App
		afterFreeze func(*story)
	}{
		"a frozen adoption":         {stock, func(*story) {}},
		"a freeze with no ledger":   {first, (*story).dropLedger},
		"another freeze after that": {first, func(s *story) { s.dropLedger(); s.green(s.deploy(refrozen, slow)) }},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				s.create(test.first, 4)
				s.green(s.deploy(frozen, slow))
				test.afterFreeze(s)
				s.growAndFailSmoke(12, app, slow)
				s.mentions(s.deploy(app, justAsSlow).Reason, "gate cpu")
			})
		})
	}
}

func TestReleaseThatWasFrozenTwiceIsNoBaselineAsEitherVersion(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.green(s.deploy(frozen, slow))
		s.must(s.group().Scale(12))
		s.RunFor(10 * time.Minute)
		s.green(s.deploy(frozen, "v4"))
		s.green(s.deploy(frozen, slow))
		s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
		s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestFailedRevertOfAFreezeKeepsTheProvenBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := triggeredWeb("a", false), triggeredWeb("a", true)
	withAndWithoutLedger(t, app, 8, func(s *story) {
		s.green(s.deploy(frozen, slow))
		s.growAndFailSmoke(13, app, "v1")
		s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestGuessedBlameDoesNotLeaveAFrozenReleaseAsTheBaseline(t *testing.T) {
	skipIfShort(t)
	stock := fixture.Synth(func(s *fixture.Stack) { s.Stock(nil, fromTemplate(monitoredTemplate(s))) })
	app, frozen, retriggered := triggeredWeb("a", false), triggeredWeb("a", true), triggeredWeb("c", true)
	for name, before := range map[string]func(*story){
		"the revert of a frozen adoption fails": func(s *story) {
			s.create(stock, 8)
			s.green(s.deploy(frozen, slow))
			s.growAndFailSmoke(13, app, "v1")
		},
		"a frozen revert follows a failed one": func(s *story) {
			s.create(app, 8)
			s.green(s.deploy(retriggered, slow))
			s.dropLedger()
			s.growAndFailSmoke(13, app, "v1")
			s.green(s.deploy(frozen, "v1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				before(s)
				s.rolledBack(s.deploy(app, justAsSlow), spec.CodeInconclusive, "expedite")
			})
		})
	}
}

// The history shows that the revert has passed, so nothing has to be guessed.
func TestFrozenRevertThatTheFirstHandlerWentBackToStaysABaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := triggeredWeb("a", false), triggeredWeb("a", true)
	tellOnce(t, func(s *story) {
		s.create(app, 5)
		s.green(s.deploy(frozen, slow))
		s.turnOver()
		s.green(s.deploy(frozen, "v1"))
		s.growAndFailSmoke(15, app, "v4")
		s.dropLedger()
		s.rolledBack(s.deploy(app, justAsSlow), spec.CodeGateFailed, "gate cpu")
	})
}

func TestFreezeOfTheAcceptedReleaseKeepsItsBaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 6)
		s.green(s.deploy(frozen, "v1"))
		s.begin(app, slow, noRollback)
		s.untilServing("v2", 1)
		s.must(s.group().Scale(16))
		s.status(s.finish(), cfn.UpdateFailed)
		s.green(s.deploy(app, "v3", noRollback))
	})
}

func TestFleetThatTurnedOverOnAFrozenRevertIsABaseline(t *testing.T) {
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tell(t, func(s *story) {
		s.create(app, 5)
		s.status(s.deploy(app, slow, noRollback), cfn.UpdateFailed)
		s.green(s.deploy(frozen, "v1", noRollback))
		s.turnOver()
		s.green(s.deploy(app, "v3"))
	})
}

func TestAbortedReleaseThatAFreezeLeftIsNoBaseline(t *testing.T) {
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.begin(app, slow, noRollback)
		s.untilState(rollout.Gating)
		s.must(s.group().Scale(12))
		s.RunFor(5 * time.Minute)
		abort := scenario.Approval{Group: s.group().Name, Table: s.DynamoDB.Tables()[0], Ticket: spec.AbortTicket(s.Record(s.group().Name).Rollout.ID)}
		s.must(s.Decide(sim.Administrator, abort, spec.Decision{By: "ops"}))
		s.mentions(s.finish().Reason, string(spec.CodeAborted))
		s.green(s.deploy(frozen, justAsSlow, noRollback))
		s.mentions(s.deploy(app, justAsSlow, noRollback).Reason, "gate cpu")
	})
}

func TestExpeditedReleaseWithOneBadHostIsStillABaseline(t *testing.T) {
	app := measuredWeb()
	tell(t, func(s *story) {
		s.create(app, 5)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n == 2} })
		s.green(s.deploy(app, "v2"))
		s.green(s.deploy(app, "v3"))
	})
}

func TestReleaseWhoseThawAlsoDroppedASubnetIsNoBaseline(t *testing.T) {
	build := func(subnets int, freeze bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := steps(step(1, cpuGate(nil)), step(100))
			chosen.Freeze = &freeze
			s.Web(chosen, detailed, inSubnets(s, subnets))
		})
	}
	first, frozen, narrowed := build(3, false), build(3, true), build(2, false)
	tell(t, func(s *story) {
		s.create(first, 4)
		s.green(s.deploy(frozen, slow))
		s.must(s.group().Scale(12))
		s.RunFor(10 * time.Minute)
		s.status(s.deploy(narrowed, slow), cfn.UpdateRollbackComplete)
		s.mentions(s.deploy(first, justAsSlow).Reason, "gate cpu")
	})
}

func TestFailedReleaseThatWasThenExpeditedStaysABaselineWhenFrozen(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.rolledBack(s.deploy(app, slow), spec.CodeGateFailed)
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(app, slow))
		s.green(s.deploy(frozen, slow))
		s.rolledBack(s.deploy(app, broken), spec.CodeUnhealthy)
		s.turnOver()
		s.green(s.deploy(app, "v3"))
	})
}

// The freeze raises the size, so its own release is launched before the rollout hears of it.
func TestWhatAFreezeLaunchesAfterAFailureIsABaseline(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tellOnce(t, func(s *story) {
		s.World.Readings.UpdateWaitsForCapacity = true
		s.create(app, 4)
		s.mentions(s.deploy(app, slow, noRollback).Reason, string(spec.CodeGateFailed))
		s.size = 8
		s.green(s.deploy(frozen, "v3", noRollback))
		s.RunFor(10 * time.Minute)
		s.green(s.deploy(app, "v4"))
	})
}

func TestExpeditedReleaseWithOneBadHostIsABaselineWhenFrozenIn(t *testing.T) {
	skipIfShort(t)
	app, frozen := measuredWeb(), frozenMeasuredWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 4)
		s.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n == 1} })
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(app, "v2"))
		s.green(s.deploy(app, "v3"))
		s.green(s.deploy(frozen, "v2"))
		s.turnOver()
		s.green(s.deploy(app, "v4"))
	})
}
