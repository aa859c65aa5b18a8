package legs_test

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func lookout(s *situation)   { s.request.Properties.GroupID = "WebASG" }
func byLookout(s *situation) { s.record.Rollout.Kind, s.record.Rollout.ByLookout = spec.Rollback, true }
func preparing(s *situation) { s.record.Rollout.Phase = spec.Preparing }

func letGo(s *situation) {
	r := s.record.Rollout
	r.Kind, r.Phase, r.Outcome, r.Protects, s.record.Owner.RollbackDisabled = spec.Release, spec.Ended, spec.Failed, true, true
}

func TestWhatALookoutIsAdmittedFor(t *testing.T) {
	for _, row := range []struct {
		name string
		*situation
		want    legs.Purpose
		forward bool
	}{
		{"the first deploy", given(lookout, noRecord), legs.Nothing, true},
		{"a deploy while a leg's rollout runs", given(lookout, reached(1)), legs.Nothing, true},
		{"a deploy while a lookout restores", given(lookout, reached(1), byLookout), legs.Stop, true},
		{"a deploy after it has restored", given(lookout, byLookout), legs.Nothing, true},
		{"a rollback with no record", given(lookout, noRecord, status(rollingBack)), legs.Nothing, false},
		{"a rollback while a lookout restores", given(lookout, reached(1), byLookout, status(rollingBack)), legs.Nothing, false},
		{"the rollback of a release that has a plan", given(lookout, reached(1), status(rollingBack)), legs.Nothing, false},
		{"the rollback of a release that has none yet", given(lookout, reached(1), preparing, status(rollingBack)), legs.Reverse, false},
		{"the rollback of a release that failed with rollback disabled", given(lookout, letGo, status(rollingBack)), legs.Guard, false},
		{"the rollback of a freeze", given(lookout, letGo, func(s *situation) { s.record.Rollout.Outcome, s.record.Owner.RollbackDisabled = spec.Frozen, false }, status(rollingBack)), legs.Guard, false},
		{"the rollback of a failure that expected it", given(lookout, letGo, func(s *situation) { s.record.Owner.RollbackDisabled = false }, status(rollingBack)), legs.Nothing, false},
		{"a deploy after that failure", given(lookout, letGo), legs.Nothing, true},
		{"its rollback, if it did not protect", given(lookout, letGo, func(s *situation) { s.record.Rollout.Protects = false }, status(rollingBack)), legs.Nothing, false},
		{"its rollback, if it still holds", given(lookout, letGo, func(s *situation) { s.record.Holds.Held = []string{"i-1"} }, status(rollingBack)), legs.Nothing, false},
		{"a leg's request", given(), legs.Release, false},
	} {
		forward := legs.IsForwardLookout(row.request, row.stack)
		if got := legs.Admit(&row.record, row.request, row.stack, row.now).Purpose; got != row.want || forward != row.forward {
			t.Errorf("%s: the purpose is %d, and IsForwardLookout %t", row.name, got, forward)
		}
	}
}
