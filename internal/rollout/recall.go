package rollout

import (
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The first release's handler keeps no ledger and no pin. It accepts whatever a rollback goes back to, even a release
// that was only frozen, and drops the verdict on a thaw that it has undone. Only the group's rollouts tell.

// NeedsHistory tells whether the request may begin a release on a record that is in that doubt.
func (s StackSeen) NeedsHistory(record *spec.Record) bool {
	forward := !s.Request.Delete && !s.Request.IsLookout() && !s.Stack.RollsBack()
	return forward && record.PinnedDigest == "" && record.Rollout != nil && record.Rollout.Sequence > 1 && !leftUnfrozen(*record.Rollout)
}

// recallFreeze fills in a record with no pin. The history is newest first, and may repeat the latest rollout.
func (l ledger) recallFreeze(latest *spec.Rollout, history []spec.Rollout) {
	if l.PinnedDigest != "" || latest == nil || leftUnfrozen(*latest) {
		return
	}
	for _, earlier := range history {
		if leftUnfrozen(earlier) {
			break
		}
		if wentBackToAFreeze(earlier) && frozenAndNeverPassed(history, earlier.ReleaseDigest) {
			l.distrust(earlier)
		}
	}
	release := latest.ReleaseDigest
	switch {
	case release == "":
		return
	case wentBackToAFreeze(*latest), latest.Outcome == spec.Frozen && l.Change.Open && !l.accepted(release):
		l.distrust(*latest)
	case latest.Outcome == spec.Frozen, latest.Outcome == spec.Unchanged && !l.accepted(release):
	default:
		return
	}
	l.PinnedDigest, l.PinIsFrozen = release, true
	// Only with a pin, since a record that has neither asks no new release for proof.
	if !l.accepted(l.AcceptedDigest) {
		l.AcceptedDigest = ""
	}
}

// distrust counts a rollout's release as unproved, and its instances as no baseline.
func (l ledger) distrust(r spec.Rollout) {
	l.revoke(r.ReleaseDigest, r.StartedAt)
	l.doubt(r.ReleaseDigest, r.StartedAt)
	l.amend(r.ReleaseDigest, func(v *spec.Verdict) { v.FailedAs = withTemplates(slices.Clone(v.FailedAs), r.Launch.Templates) })
}

func frozenAndNeverPassed(history []spec.Rollout, release string) bool {
	frozen := false
	for _, r := range history {
		if r.ReleaseDigest != release {
			continue
		}
		if (r.Outcome == spec.Created || r.Outcome == spec.Replaced) && !r.Waived && r.UntestedFrom == 0 {
			return false
		}
		frozen = frozen || r.Outcome == spec.Frozen
	}
	return frozen
}

// A Delete carries the abandoned template's options, so its rollback tells neither of these.

func wentBackToAFreeze(r spec.Rollout) bool {
	return r.Kind == spec.Rollback && !r.ByDelete && bool(r.Options.Freeze)
}

func leftUnfrozen(r spec.Rollout) bool {
	return !r.ByDelete && !bool(r.Options.Freeze) && slices.Contains([]spec.Outcome{spec.Created, spec.Replaced, spec.Unchanged, spec.RolledBack}, r.Outcome)
}
