package rollout

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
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

// history is a group's rollouts, newest first. It may have gaps, so only what it shows to have passed is trusted.
type history []spec.Rollout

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

// sinceUnfrozen returns the rollouts since the stack was last left unfrozen, and the release that it had then.
func (h history) sinceUnfrozen() (history, string) {
	if at := slices.IndexFunc(h, leftUnfrozen); at >= 0 {
		return h[:at], h[at].ReleaseDigest
	}
	return h, ""
}

func (h history) failed(release string) bool {
	return slices.ContainsFunc(h, func(r spec.Rollout) bool { return r.ReleaseDigest == release && disproved(r) })
}

// unprovedVersions are those that the release ran as, less any that a pass stands behind: its own, or through a trigger another's.
func (h history) unprovedVersions(release string) (versions []spec.Template) {
	for _, r := range h {
		if r.ReleaseDigest == release && !r.ByDelete {
			versions = withTemplates(versions, r.Launch.Templates)
		}
	}
	return slices.DeleteFunc(versions, func(version spec.Template) bool {
		return slices.ContainsFunc(h, func(r spec.Rollout) bool {
			return !r.ByDelete && fleet.Pins(r.Launch.Templates, version) && h.passed(r.ReleaseDigest)
		})
	})
}

func (h history) passedAs(version spec.Template) bool {
	return slices.ContainsFunc(h, func(r spec.Rollout) bool { return proved(r) && fleet.Pins(r.Launch.Templates, version) })
}

// passed tells whether the release was created, adopted or proved, and has not failed since.
func (h history) passed(release string) bool {
	// Once it has gone out unproved, that the stack kept it or went back to it shows nothing.
	passed, wentOutUnproved := false, false
	for _, r := range slices.Backward(h) {
		switch {
		case r.ReleaseDigest != release || r.ByDelete:
		case proved(r):
			passed, wentOutUnproved = true, false
		case r.Outcome == spec.Replaced, r.Outcome == spec.Frozen, wentBackToAFreeze(r):
			wentOutUnproved = true
		case r.Outcome == spec.Unchanged, r.Outcome == spec.RolledBack:
			passed = passed || !wentOutUnproved
		case disproved(r):
			passed = false
		}
	}
	return passed
}

// refusals say nothing of the release.
var refusals = []spec.Code{
	spec.CodeAlarmMissing, spec.CodeGatesNeedSkipMatching, spec.CodeCannotFit, spec.CodeInconclusive,
	spec.CodeSuspended, spec.CodeProtected, spec.CodeStandby, spec.CodeConflict,
}

// disproved counts any other failure, since a rollout that has ended no longer tells whether an instance failed in it.
func disproved(r spec.Rollout) bool {
	return r.Kind != spec.Rollback && (r.Outcome == spec.Interrupted || r.Failure != nil && !slices.Contains(refusals, r.Failure.Code))
}

// unprovedNote matches all that the first release's handler keeps of Waived and UntestedFrom when it archives a rollout.
var unprovedNote = regexp.MustCompile(`^untested: (expedited|promoted|gate)|nothing was tested`)

func proved(r spec.Rollout) bool {
	tested := !r.Waived && r.UntestedFrom == 0 && !slices.ContainsFunc(r.Notes, unprovedNote.MatchString)
	return r.Outcome == spec.Created || r.Outcome == spec.Replaced && tested
}

// A Delete carries the abandoned template's options, so its rollback tells neither of these.

func wentBackToAFreeze(r spec.Rollout) bool {
	return r.Kind == spec.Rollback && !r.ByDelete && bool(r.Options.Freeze)
}

func leftUnfrozen(r spec.Rollout) bool {
	return !r.ByDelete && !bool(r.Options.Freeze) && slices.Contains([]spec.Outcome{spec.Created, spec.Replaced, spec.Unchanged, spec.RolledBack}, r.Outcome)
}
