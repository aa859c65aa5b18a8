package rollout

import (
	"cmp"
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The first release's handler keeps no ledger and no pin. It accepts whatever a rollback goes back to, even a release
// that was only frozen, and drops the verdict on whatever it has undone. Only the group's rollouts tell.

// NeedsHistory tells whether the record may be that handler's, and has a past.
func NeedsHistory(record *spec.Record) bool {
	return record.PinnedDigest == "" && record.Rollout != nil && record.Rollout.Sequence > 1
}

// NeedsHistory tells whether the request may begin a release on such a record.
func (s StackSeen) NeedsHistory(record *spec.Record) bool {
	return !s.Request.Delete && !s.Request.IsLookout() && !s.Stack.RollsBack() && NeedsHistory(record)
}

// recall fills in a record with no pin. The history may repeat the latest rollout.
func (l ledger) recall(latest *spec.Rollout, past history) {
	if l.PinnedDigest != "" || latest == nil {
		return
	}
	past = append(history{*latest}, past...)
	if !leftUnfrozen(*latest) {
		l.recallFreeze(past)
	}
	l.recallFailures(past)
}

// verdictCodes are the failures that certainly were on an instance, or by an alarm or a gate.
var verdictCodes = []spec.Code{
	spec.CodeLaunchFailed, spec.CodeUnhealthy, spec.CodeAbandoned, spec.CodeAnomalous, spec.CodeAlarm, spec.CodeGateFailed, spec.CodeRejected,
}

// recallFailures notes the latest, as far as the ledger has room, so that a later freeze or an empty group does not clear them.
func (l ledger) recallFailures(past history) {
	for _, r := range past {
		release, verdict := r.ReleaseDigest, l.of(r.ReleaseDigest)
		failed := r.Kind != spec.Rollback && r.Failure != nil && slices.Contains(verdictCodes, r.Failure.Code)
		if !failed || verdict.Result == spec.ResultPassed || verdict.Result == spec.ResultFailed || past.passed(release) {
			continue
		}
		if verdict.Result == "" && len(l.Releases) < maxVerdicts {
			verdict.At = r.EndedAt
			l.Releases = append([]spec.Verdict{verdict}, l.Releases...)
		}
		l.amend(release, func(v *spec.Verdict) { v.Result = spec.ResultFailed })
		l.blameVersions(release, slices.DeleteFunc(past.unprovedVersions(release), past.passedAs))
	}
}

func (l ledger) recallFreeze(past history) {
	latest := past[0]
	freeze, beforeFreeze := past.sinceUnfrozen()
	for _, r := range freeze {
		l.reconsider(r, past, beforeFreeze)
	}
	release := latest.ReleaseDigest
	switch {
	case release == "":
		return
	case wentBackToAFreeze(latest), latest.Outcome == spec.Frozen && l.Change.Open && !l.accepted(release):
		l.distrust(latest, past)
	case latest.Outcome == spec.Frozen, latest.Outcome == spec.Unchanged && !l.accepted(release):
	default:
		return
	}
	l.PinnedDigest, l.PinIsFrozen = release, true
	// Only with a pin, since a record that has neither asks no new release for proof.
	if !l.accepted(l.AcceptedDigest) {
		if l.AcceptedDigest = ""; past.passed(beforeFreeze) && l.of(beforeFreeze).Result == "" {
			l.AcceptedDigest = beforeFreeze
		}
	}
}

// reconsider takes back what a rollout during a freeze may have left on the record.
func (l ledger) reconsider(r spec.Rollout, past history, beforeFreeze string) {
	release := r.ReleaseDigest
	// The second stands in for a rollback whose own item is lost.
	wasAccepted := wentBackToAFreeze(r) || r.Outcome == spec.Frozen && release == l.AcceptedDigest
	switch {
	case release == "":
	case !past.passed(release):
		if wasAccepted || r.Outcome == spec.Frozen && past.failed(release) {
			l.distrust(r, past)
		}
	case wasAccepted && release != cmp.Or(beforeFreeze, release):
		// Another has passed since. Its instances stay a baseline.
		l.revoke(release, r.StartedAt)
	}
}

// distrust counts a rollout's release as unproved.
func (l ledger) distrust(r spec.Rollout, past history) {
	l.revoke(r.ReleaseDigest, r.StartedAt)
	l.doubt(r.ReleaseDigest, r.StartedAt)
	l.blameVersions(r.ReleaseDigest, past.unprovedVersions(r.ReleaseDigest))
}
