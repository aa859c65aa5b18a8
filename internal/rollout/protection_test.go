package rollout

import (
	"testing"
	"time"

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
