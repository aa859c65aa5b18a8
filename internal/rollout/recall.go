package rollout

import (
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The first release's handler keeps no ledger and no pin. It accepts whatever a rollback goes back to, even a release
// that was only frozen, and drops the verdict on a thaw that it has undone. Only the group's rollouts tell.

// NeedsHistory tells whether the request may begin a release on a record whose accepted release is in that doubt.
func (s StackSeen) NeedsHistory(record *spec.Record) bool {
	forward := !s.Request.Delete && !s.Request.IsLookout() && !s.Stack.RollsBack()
	return forward && record.PinnedDigest == "" && record.AcceptedDigest != "" && record.Rollout != nil && !leftUnfrozen(*record.Rollout)
}

// recallFreeze fills in a record with no pin. The history is newest first, and may repeat the latest rollout.
func (l ledger) recallFreeze(latest *spec.Rollout, history []spec.Rollout) {
	if l.PinnedDigest != "" || latest == nil || leftUnfrozen(*latest) {
		return
	}
	if end := slices.IndexFunc(history, leftUnfrozen); end >= 0 {
		history = history[:end]
	}
	for _, earlier := range history {
		frozeIt := func(r spec.Rollout) bool { return r.Outcome == spec.Frozen && r.ReleaseDigest == earlier.ReleaseDigest }
		if wentBackToAFreeze(earlier) && slices.ContainsFunc(history, frozeIt) {
			l.distrust(earlier)
		}
	}
	release := latest.ReleaseDigest
	switch {
	case release == "":
		return
	case wentBackToAFreeze(*latest), latest.Outcome == spec.Frozen && l.Change.Open && l.AcceptedDigest != release:
		l.distrust(*latest)
	case latest.Outcome == spec.Frozen, latest.Outcome == spec.Unchanged && l.AcceptedDigest != release:
	default:
		return
	}
	l.PinnedDigest, l.PinIsFrozen = release, true
}

// distrust counts a rollout's release as unproved, and its instances as no baseline.
func (l ledger) distrust(r spec.Rollout) {
	if l.AcceptedDigest == r.ReleaseDigest {
		l.AcceptedDigest = ""
	}
	l.doubt(r.ReleaseDigest, r.StartedAt)
	l.amend(r.ReleaseDigest, func(v *spec.Verdict) { v.FailedAs = withTemplates(slices.Clone(v.FailedAs), r.Launch.Templates) })
}

// A Delete carries the abandoned template's options, so its rollback tells neither of these.

func wentBackToAFreeze(r spec.Rollout) bool {
	return r.Kind == spec.Rollback && !r.ByDelete && bool(r.Options.Freeze)
}

func leftUnfrozen(r spec.Rollout) bool {
	return !r.ByDelete && !bool(r.Options.Freeze) && slices.Contains([]spec.Outcome{spec.Created, spec.Replaced, spec.Unchanged, spec.RolledBack}, r.Outcome)
}
