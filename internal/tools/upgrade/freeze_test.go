package upgrade

import (
	"testing"

	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The released handler accepts whatever it rolls back to, and drops what today's has noted against a thaw.
func TestReleaseWhoseThawTheReleasedHandlerRolledBackIsNoBaseline(t *testing.T) {
	needReleasedHandler(t)
	slow := running("v2" + slower)
	for name, failThaw := range map[string]func(*account){
		"the thaw is the upgrade": func(a *account) { a.deploy(a.current(slow), cfn.UpdateRollbackComplete) },
		"another freeze followed": func(a *account) {
			a.deploy(a.current(slow), cfn.UpdateRollbackComplete)
			a.deploy(a.released(slow, frozen, option("Release", "again")), cfn.UpdateComplete)
		},
		"another freeze followed, all before the upgrade": func(a *account) {
			a.deploy(a.released(slow, triggered), cfn.UpdateRollbackComplete)
			a.deployFalselyGreen(a.released(slow, frozen, option("Release", "again")))
		},
		"the next release was frozen": func(a *account) {
			a.deploy(a.released(slow, triggered), cfn.UpdateRollbackComplete)
			a.deploy(a.released(running("v3"+slower), frozen), cfn.UpdateComplete)
		},
		"it was frozen as two versions": func(a *account) {
			a.deploy(a.released(running("v3"), frozen), cfn.UpdateComplete)
			a.deploy(a.released(slow, frozen), cfn.UpdateComplete)
			a.failAnotherRelease()
		},
		"it came before the upgrade": func(a *account) {
			a.deploy(a.released(slow, triggered), cfn.UpdateRollbackComplete)
			a.deploy(a.current(slow, frozen), cfn.UpdateComplete)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := deployedByTheRelease(t, "canary", sim.Readings{})
			a.deploy(a.released(slow, frozen), cfn.UpdateComplete)
			a.turnOver()
			a.decide = reject
			failThaw(a)
			a.decide = approve
			// The released handler may answer the first try's rollback, and drop the ledger again.
			for range 2 {
				a.expectFailure(a.current(running("v3"+slower)), spec.CodeInconclusive)
			}
			must(a.T, a.Order(sim.Administrator, a.record().Group, spec.VerbExpedite))
			a.deploy(a.current(running("v1")), cfn.UpdateComplete)
		})
	}
}

// After one more deploy, the record alone reads like that of a release that has passed.
func TestFrozenReleaseThatTheReleasedHandlerWentBackToMustPassItsGates(t *testing.T) {
	needReleasedHandler(t)
	again := []edit{running("v2"), frozen, option("Release", "again")}
	for name, test := range map[string]struct {
		next func(*account)
		code spec.Code
	}{
		"frozen again":                     {func(a *account) { a.deploy(a.released(again...), cfn.UpdateComplete); a.turnOver() }, spec.CodeRejected},
		"frozen again, with nothing stale": {func(a *account) { a.turnOver(); a.deployFalselyGreen(a.released(again...)) }, spec.CodeRejected},
		"another is frozen": {func(a *account) {
			a.turnOver()
			a.deploy(a.released(running("v3"), frozen), cfn.UpdateComplete)
		}, spec.CodeInconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			a := deployedByTheRelease(t, "canary", sim.Readings{})
			a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
			a.failAnotherRelease()
			test.next(a)
			a.expectOnly("v2")
			a.decide = reject
			a.expectFailure(a.current(running("v2")), test.code)
		})
	}
}

func TestProvenReleaseThatTheReleasedHandlerWentBackToStaysABaseline(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(frozen), cfn.UpdateComplete)
	a.decide = reject
	a.deploy(a.released(running("v3")), cfn.UpdateRollbackComplete)
	a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
	a.decide = approve
	a.deploy(a.current(running("v2")), cfn.UpdateComplete)
	a.expectOnly("v2")
}

// The released handler archives today's rollout without the field that says it was waived.
func TestExpeditedThawThatTheReleasedHandlerUndidIsNoPass(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
	a.turnOver()
	must(t, a.Order(sim.Administrator, a.record().Group, spec.VerbExpedite))
	a.deploy(a.failingLater(a.current(running("v2"))), cfn.UpdateRollbackComplete)
	a.deployFalselyGreen(a.released(running("v2"), frozen, option("Release", "again")))
	a.decide = reject
	a.expectFailure(a.current(running("v2")), spec.CodeRejected)
}

func TestFrozenTriggerLeavesTheProvenInstancesABaseline(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(frozen, triggered), cfn.UpdateComplete)
	a.failAnotherRelease()
	a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
	a.deploy(a.current(running("v2")), cfn.UpdateComplete)
	a.expectOnly("v2")
}

func TestProvenReleaseThatIsFrozenBackInNeedsNoGates(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
	a.failAnotherRelease()
	a.deploy(a.released(frozen), cfn.UpdateComplete)
	a.decide = reject
	a.deploy(a.current(), cfn.UpdateComplete)
	a.expectOnly("v1")
}

func TestEarlierReleaseThatTheReleasedHandlerWentBackToMustPassAgain(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(running("v2")), cfn.UpdateComplete)
	a.deploy(a.released(frozen), cfn.UpdateComplete)
	a.turnOver()
	a.failAnotherRelease()
	a.deployFalselyGreen(a.released(frozen, option("Release", "again")))
	a.decide = reject
	a.expectFailure(a.current(), spec.CodeRejected)
}

func TestReleaseThatFailedUnderTheReleasedHandlerAndWasFrozenInIsNoBaseline(t *testing.T) {
	needReleasedHandler(t)
	slow := running("v2" + slower)
	for name, freeze := range map[string]func(*account){
		"before the upgrade": func(a *account) { a.deploy(a.released(slow, frozen), cfn.UpdateComplete) },
		"after the upgrade": func(a *account) {
			a.deploy(a.current(), cfn.UpdateComplete)
			a.deploy(a.current(slow, frozen), cfn.UpdateComplete)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := deployedByTheRelease(t, "canary", sim.Readings{})
			a.decide = reject
			a.deploy(a.released(slow), cfn.UpdateRollbackComplete)
			freeze(a)
			a.turnOver()
			a.decide = approve
			a.expectFailure(a.current(running("v3"+slower)), spec.CodeInconclusive)
		})
	}
}

func TestDamagedHistoryDoesNotBlockAThaw(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
	failedWithNoFailure := &spec.Rollout{Sequence: 1, Outcome: spec.Failed}
	must(t, a.Store(sim.Administrator, a.record().Group).Archive(t.Context(), failedWithNoFailure))
	a.deploy(a.current(running("v2")), cfn.UpdateComplete)
	a.expectOnly("v2")
}

func TestProvenInstancesStayABaselineThroughARefusedDeploy(t *testing.T) {
	needReleasedHandler(t)
	bothWays(t, "it was rolled back to", "canary", func(a *account) {
		a.deploy(a.released(frozen), cfn.UpdateComplete)
		a.failAnotherRelease()
		a.deploy(a.current(running("v3")), cfn.UpdateComplete)
	})
	bothWays(t, "it was itself refused", "canary", func(a *account) {
		a.deploy(a.released(running("v2"), frozen), cfn.UpdateComplete)
		a.instances()[0].Interrupt()
		a.RunFor(comeUpTime)
		a.deploy(a.released(missingAlarm), cfn.UpdateRollbackComplete)
		a.deploy(a.released(frozen), cfn.UpdateComplete)
		a.deploy(a.current(running("v3")), cfn.UpdateComplete)
	})
}

func TestFreezeOfAReleaseWhoseExpeditedDeployWasUndoneIsNoBaseline(t *testing.T) {
	needReleasedHandler(t)
	slow := running("v2" + slower)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.deploy(a.current(), cfn.UpdateComplete)
	a.deploy(a.current(slow), cfn.UpdateRollbackComplete)
	must(t, a.Order(sim.Administrator, a.record().Group, spec.VerbExpedite))
	a.deploy(a.failingLater(a.current(slow)), cfn.UpdateRollbackComplete)
	a.deploy(a.current(slow, frozen), cfn.UpdateComplete)
	a.turnOver()
	a.expectFailure(a.current(running("v3"+slower)), spec.CodeInconclusive)
}

func TestWhatTheReleasedHandlerLeftOfAFailedReleaseIsNoBaseline(t *testing.T) {
	needReleasedHandler(t)
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	withoutRollback := func(body template, want cfn.Status) {
		must(t, a.Begin(cfn.Deploy{StackName: stackName, Template: body, DisableRollback: true}))
		a.finish(want)
	}
	a.decide = reject
	withoutRollback(a.released(running("v2"+slower)), cfn.UpdateFailed)
	a.turnOver()
	a.decide = approve
	withoutRollback(a.current(running("v3"), frozen), cfn.UpdateComplete)
	for range 2 {
		a.expectFailure(a.current(running("v4"+slower)), spec.CodeInconclusive)
	}
}

// The rollback answers before the group has launched anything.
func TestEmptyingAGroupDoesNotClearAFailureFromBeforeTheUpgrade(t *testing.T) {
	needReleasedHandler(t)
	v2 := running("v2")
	emptied := func(kind string, properties object) {
		if kind == "AWS::AutoScaling::AutoScalingGroup" {
			properties["MinSize"], properties["MaxSize"] = "0", "0"
		}
	}
	a := deployedByTheRelease(t, "canary", sim.Readings{})
	a.decide = reject
	a.deploy(a.released(v2), cfn.UpdateRollbackComplete)
	a.deploy(a.released(v2, frozen), cfn.UpdateComplete)
	a.turnOver()
	a.deploy(a.current(v2, frozen), cfn.UpdateComplete)
	a.expectFailure(a.current(v2, emptied), spec.CodeUnproved)
}
