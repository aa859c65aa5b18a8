package rollout

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestAFailureWithNoRollbackToComeKeepsProtectionOnlyUntilItsRefreshHasStopped(t *testing.T) {
	for _, test := range []struct {
		phase        spec.Phase
		busy, lifted bool
	}{{spec.Stopping, true, false}, {spec.Stopping, false, true}, {spec.Ended, true, true}} {
		record := rolling()
		record.Owner.RollbackDisabled, record.Holds.Held = true, []string{"i-1"}
		record.Rollout.Phase, record.Rollout.Failure = test.phase, &spec.Failure{Code: spec.CodeUnhealthy}
		now := refreshing(looking(record, 0, launchingTwo(host("1", protected))))
		now.refresh.busy = test.busy
		if protect(now); (len(now.effects.Lift) > 0) != test.lifted {
			t.Errorf("%+v: it lifts %q", test, now.effects.Lift)
		}
	}
}

func TestALookoutsRestoreIsGuardedOnlyIfADeployCutItShort(t *testing.T) {
	for _, stopped := range []bool{true, false} {
		record := rolling()
		record.Owner.Leg, record.Owner.OnlyStops = "Web/lookout", stopped
		r := record.Rollout
		r.Kind, r.ByLookout, r.Protects, r.Failure, r.Watch.Bystanders = spec.Rollback, true, true, &spec.Failure{}, []string{"i-1"}
		now := looking(record, 0, launchingTwo(host("2")))
		if now.becomeEnded(spec.NotRestored); guards(now) != stopped || len(r.Watch.Bystanders) != 1 {
			t.Errorf("stopped %t: it guards %t, and knows the old instances %q", stopped, guards(now), r.Watch.Bystanders)
		}
	}
}

func TestALegsRollbackLeavesNothingToGuard(t *testing.T) {
	record := rolling()
	r := record.Rollout
	r.Kind, r.Protects, r.Watch.Bystanders = spec.Rollback, true, []string{"i-1"}
	if looking(record, 0, launchingTwo(host("2"))).becomeEnded(spec.NotRestored); r.Watch.Bystanders != nil {
		t.Errorf("it keeps %q", r.Watch.Bystanders)
	}
}

func TestAnEarlierRolloutsRefreshIsNoReasonToProtect(t *testing.T) {
	now := refreshing(looking(rolling(), 0, launchingTwo(host("2"))))
	own := takesStayers(now)
	if now.record.Refresh.Rollout = "earlier"; !own || takesStayers(now) {
		t.Errorf("our own is one: %t, and an earlier one: %t", own, takesStayers(now))
	}
}

func TestHoldsAreForgottenOnlyOnceReadsMustShowTheirChange(t *testing.T) {
	for _, test := range []struct {
		after        time.Duration
		held, lifted int
	}{{readLag, 1, 1}, {readLag + time.Second, 0, 1}, {readLag + usual, 0, 1}, {readLag + usual + time.Second, 0, 0}} {
		record := rolling()
		record.Holds = spec.Holds{Held: []string{"unseen"}, Lifted: []string{"lifted"}, ChangedAt: start}
		if protect(looking(record, test.after, launchingTwo())); len(record.Holds.Held) != test.held || len(record.Holds.Lifted) != test.lifted {
			t.Errorf("after %s: %+v", test.after, record.Holds)
		}
	}
}

func TestALookoutsGuardAsksTheStackOnceReadsHaveSettled(t *testing.T) {
	record := rolling()
	record.Owner.Leg = "Web/lookout"
	if awaitsStack(record, start.Add(settleTime-time.Second)) || !awaitsStack(record, start.Add(settleTime)) {
		t.Error("it asks at another time")
	}
}

func TestBystandersAreHeldWithNothingStaleOnlyInAnEarlyStep(t *testing.T) {
	for _, test := range []struct {
		steps []spec.Step
		held  int
	}{{[]spec.Step{{Percent: 50}, {Percent: 100}}, 1}, {[]spec.Step{{Percent: 100}}, 0}, {nil, 0}} {
		record, seen := rolling(), launchingTwo(host("2"), host("2", launched(0)))
		r := record.Rollout
		r.Protects, r.TargetDigest, r.Watch.Bystanders = true, fleet.Digest(seen.Group.Target), []string{"i-1"}
		now := looking(record, 0, seen)
		r.Steps = test.steps
		if got := wantedHolds(now, fleet.Among(nil)); len(got) != test.held {
			t.Errorf("with the steps %v, it holds %q", test.steps, got)
		}
	}
}

func TestNewInstancesAreHeldOnlyWhileARefreshThatWeCancelStillRuns(t *testing.T) {
	for busy, held := range map[bool]int{true: 1, false: 0} {
		now := refreshing(looking(rolling(), time.Hour, launchingTwo(host("1"), host("2"))))
		now.refresh.own.CancelledAt, now.refresh.busy = start, busy
		if got := exposedByCancel(now, fleet.Among(nil)); len(got) != held {
			t.Errorf("running %t: it holds %q", busy, got)
		}
	}
}

func TestASurplusThatHasFailedMayHaveASuccessorThatNoReadShows(t *testing.T) {
	for failed, held := range map[string]int{"i-3": 1, "i-9": 0} {
		now := refreshing(looking(rolling(), time.Hour, launchingTwo(host("1"), host("2"), host("2", booting))))
		now.group.Desired, now.refresh.own.CancelledAt, now.rollout.Watch.FailedInstances = 2, start, []spec.FailedInstance{{Instance: failed}}
		if got := exposedByCancel(now, fleet.Among(nil)); len(got) != held {
			t.Errorf("after %s failed, it holds %q", failed, got)
		}
	}
}
