package rollout

import (
	"regexp"
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// history is a group's rollouts, newest first. It may have gaps, so only what it shows to have passed is trusted.
type history []spec.Rollout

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
