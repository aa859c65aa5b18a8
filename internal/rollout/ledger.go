package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// maxVerdicts keeps the ledger short. A release that has dropped out counts as new.
const maxVerdicts = 20

// ledger is what a record knows of releases.
type ledger struct{ *spec.Record }

// of falls back on the fields of the first release's handler, which keeps no ledger. Its Result is empty for a new release.
func (l ledger) of(release string) spec.Verdict {
	if at := slices.IndexFunc(l.Releases, func(v spec.Verdict) bool { return v.ReleaseDigest == release }); at >= 0 {
		return l.Releases[at]
	}
	verdict := spec.Verdict{ReleaseDigest: release}
	if release == l.AcceptedDigest {
		verdict.Result = spec.ResultPassed
	}
	if release == l.Blamed.ReleaseDigest {
		verdict.Alarms = l.Blamed.Alarms
	}
	return verdict
}

// accepted tells whether the release has passed, and no other has since.
func (l ledger) accepted(release string) bool {
	return release == l.AcceptedDigest && l.of(release).Result == spec.ResultPassed
}

func (l ledger) write(verdict spec.Verdict, now time.Time) {
	verdict.At = now
	others := slices.DeleteFunc(slices.Clone(l.Releases), func(v spec.Verdict) bool { return v.ReleaseDigest == verdict.ReleaseDigest })
	l.Releases = appendCapped(others, verdict, maxVerdicts)
}

func (l ledger) pass(release string, now time.Time) {
	verdict := l.of(release)
	verdict.Result, verdict.Alarms, verdict.BlamedShapeDigest = spec.ResultPassed, nil, ""
	l.write(verdict, now)
	l.AcceptedDigest, l.Blamed = release, spec.Blame{}
}

// amend changes a verdict that is in the ledger, and leaves its place and its time as they are.
func (l ledger) amend(release string, change func(*spec.Verdict)) {
	if at := slices.IndexFunc(l.Releases, func(v spec.Verdict) bool { return v.ReleaseDigest == release }); at >= 0 {
		l.Releases = slices.Clone(l.Releases)
		change(&l.Releases[at])
	}
}

func (l ledger) name(release, label string) {
	l.amend(release, func(v *spec.Verdict) { v.Label = cmp.Or(label, v.Label) })
}

// maxCompared is when a release's passes at gates that have since changed are dropped. Its failures never are.
const maxCompared = 20

func comparisonKey(gate spec.MetricGate, target fleet.Target) string {
	return fleet.Digest([]string{fleet.Digest(gate), shapeOf(target)})
}

func (l ledger) noteComparison(release, key string, passed bool) {
	l.amend(release, func(v *spec.Verdict) {
		compared := map[string]bool{}
		for earlier, hadPassed := range v.Compared {
			if !hadPassed || len(v.Compared) < maxCompared {
				compared[earlier] = hadPassed
			}
		}
		compared[key], v.Compared = passed, compared
	})
}

// passedComparison counts any pass on these types and subnets, as at a creation, unless the gate has said otherwise.
func (l ledger) passedComparison(release string, gate spec.MetricGate, target fleet.Target) bool {
	verdict := l.of(release)
	if passed, made := verdict.Compared[comparisonKey(gate, target)]; made {
		return passed
	}
	return verdict.Result == spec.ResultPassed && verdict.ShapeDigest == shapeOf(target)
}

func (l ledger) failedComparison(release string) bool {
	return slices.Contains(slices.Collect(maps.Values(l.of(release).Compared)), false)
}

// describe notes the versions that a release was deployed as and, if it passed, on what.
func (l ledger) describe(release string, standard fleet.Standard, passed bool) {
	l.amend(release, func(v *spec.Verdict) {
		v.DataDigest = standard.ReleaseDigest(nil)
		if v.Templates, v.FailedAs = standard.Target.Templates(), nil; passed {
			v.ShapeDigest = shapeOf(standard.Target)
		}
		if v.ShapeDigest == v.WaivedShapeDigest {
			v.WaivedShapeDigest = ""
		}
	})
}

// doubt notes a release that ran, or may run, without having passed. It clears nothing that is known.
func (l ledger) doubt(release string, now time.Time) {
	if verdict := l.of(release); verdict.Result == "" {
		verdict.Result = spec.ResultUntested
		l.write(verdict, now)
	}
}

// reshape is doubt, and notes types or subnets other than those on which the release has passed. That pass stands.
func (l ledger) reshape(release string, target fleet.Target, now time.Time) {
	l.doubt(release, now)
	if verdict := l.of(release); verdict.Result == spec.ResultPassed && verdict.ShapeDigest != shapeOf(target) {
		verdict.WaivedShapeDigest = shapeOf(target)
		l.write(verdict, cmp.Or(verdict.At, now))
	}
}

func (l ledger) owesProofOn(release string, target fleet.Target) bool {
	verdict := l.of(release)
	withdrawn := release == l.PinnedDigest && verdict.ShapeDigest != "" && verdict.ShapeDigest == l.PinnedShapeDigest && !l.PinIsFrozen
	return verdict.WaivedShapeDigest != "" && verdict.ShapeDigest != shapeOf(target) && !withdrawn
}

// ranOnlyFailures is false for a version that a release which has not failed shares, as through a trigger.
func (l ledger) ranOnlyFailures(version spec.Template) bool {
	failed := func(v spec.Verdict) bool { return fleet.Pins(v.FailedAs, version) }
	return slices.ContainsFunc(l.Releases, failed) &&
		!slices.ContainsFunc(l.Releases, func(v spec.Verdict) bool { return !failed(v) && fleet.Pins(v.Templates, version) })
}

// blameVersions keeps their instances out of every baseline.
func (l ledger) blameVersions(release string, versions []spec.Template) {
	l.amend(release, func(v *spec.Verdict) { v.FailedAs = withTemplates(slices.Clone(v.FailedAs), versions) })
}

// renumber keeps the blame on a release that is pinned under new version numbers.
func (l ledger) renumber(release string, versions []spec.Template) {
	if len(l.of(release).FailedAs) > 0 {
		l.blameVersions(release, versions)
	}
}

// blameFreeze is for a freeze that brings a failed release in. One that the stack has already stays as it was judged.
func (l ledger) blameFreeze(release string, versions []spec.Template) {
	if l.of(release).Result == spec.ResultFailed && release != l.PinnedDigest {
		l.blameVersions(release, versions)
	}
	l.renumber(release, versions)
}

// noteFreeze keeps the release that a freeze goes over, unless that was itself only frozen.
func (l ledger) noteFreeze() {
	if l.PinnedDigest == "" && l.Change.Open {
		// The first release's handler has lost the accepted release's triggers.
		return
	}
	if release := cmp.Or(l.PinnedDigest, l.AcceptedDigest); release != "" && (l.accepted(release) || len(l.of(release).Templates) > 0) {
		l.FrozenOver = &spec.FrozenOver{ReleaseDigest: release, TriggerDigests: triggersBeforeChange(l.Record)}
	}
}

// onlyFrozen tells whether the standard's launch data may have come in by a freeze alone, as whatever version.
// Where nobody noted what the freeze went over, only the accepted release can show otherwise, and only if its triggers have stayed.
func (l ledger) onlyFrozen(standard fleet.Standard) bool {
	before := cmp.Or(l.FrozenOver, &spec.FrozenOver{ReleaseDigest: l.AcceptedDigest, TriggerDigests: triggersBeforeChange(l.Record)})
	data := standard.ReleaseDigest(nil)
	return l.PinIsFrozen && standard.ReleaseDigest(before.TriggerDigests) != before.ReleaseDigest &&
		!slices.ContainsFunc(l.Releases, func(v spec.Verdict) bool { return v.DataDigest == data && len(v.FailedAs) == 0 })
}

// blamesByGuess tells whether the stack is frozen, with no note of what came before.
func (l ledger) blamesByGuess() bool {
	return l.PinIsFrozen && l.FrozenOver == nil
}

// revoke takes a pass back.
func (l ledger) revoke(release string, now time.Time) {
	if verdict := l.of(release); release != "" && verdict.Result == spec.ResultPassed {
		verdict.Result = spec.ResultUntested
		l.write(verdict, now)
	}
}

// fail leaves the accepted release as it is while the stack has it: a change that keeps the release, as of subnets, says nothing against it.
func (l ledger) fail(release string, now time.Time) {
	kept := l.accepted(release) && release == cmp.Or(l.PinnedDigest, release)
	if verdict := l.of(release); verdict.Result != spec.ResultFailed && !kept {
		verdict.Result = spec.ResultFailed
		l.write(verdict, now)
	}
}

// forgive takes back a failure that dates from a time on, and that FailureBudget has allowed.
func (l ledger) forgive(release string, since time.Time) {
	l.amend(release, func(v *spec.Verdict) {
		if v.Result == spec.ResultFailed && !v.At.Before(since) {
			v.Result = spec.ResultUntested
		}
	})
}

// blame follows fail, so a release that still counts as passed is one whose types or subnets failed.
func (l ledger) blame(release string, target fleet.Target, alarms []string, now time.Time) {
	verdict := l.of(release)
	if verdict.Result != spec.ResultPassed || verdict.ShapeDigest == "" || blamedAsItPassed(verdict) {
		verdict.BlamedShapeDigest = ""
	} else {
		verdict.BlamedShapeDigest = shapeOf(target)
	}
	verdict.Result, verdict.Alarms = cmp.Or(verdict.Result, spec.ResultUntested), alarms
	l.write(verdict, now)
	l.Blamed = spec.Blame{ReleaseDigest: release, Alarms: alarms}
}

func blamedAsItPassed(verdict spec.Verdict) bool {
	return len(verdict.Alarms) > 0 && verdict.ShapeDigest == cmp.Or(verdict.BlamedShapeDigest, verdict.ShapeDigest)
}

// alarmsAgainst lists those that failed the release, unless that was on other types or subnets than these, on which it passed.
func (l ledger) alarmsAgainst(release string, target fleet.Target) []string {
	verdict := l.of(release)
	if verdict.BlamedShapeDigest != "" && !blamedAsItPassed(verdict) && verdict.ShapeDigest == shapeOf(target) {
		return nil
	}
	return verdict.Alarms
}

// asksForProof tells whether the release is known to be another than the accepted one.
func (l ledger) asksForProof(release string) bool {
	return !l.accepted(release) && (l.AcceptedDigest != "" || l.PinnedDigest != "" || l.of(release).Result != "")
}

// isOnlyPinned tells whether the stack's stable template has the release although it never passed, as after a freeze.
func (l ledger) isOnlyPinned(release string) bool {
	return release == l.PinnedDigest && !l.accepted(release)
}

// pinsUnproved is isOnlyPinned, for the types and subnets too.
func (l ledger) pinsUnproved(release string, target fleet.Target) bool {
	shape := shapeOf(target)
	return l.isOnlyPinned(release) || release == l.PinnedDigest && shape == l.PinnedShapeDigest && shape == l.of(release).WaivedShapeDigest
}

// forget is for a group that the construct takes over afresh.
func (l ledger) forget() {
	l.AcceptedDigest, l.PinnedDigest, l.PinnedShapeDigest = "", "", ""
	l.Releases, l.Unsettled, l.FrozenOver = nil, nil, nil
}

// notePin keeps a rollback from accepting a release on the strength of a pass that another's has followed.
func (l ledger) notePin(release string) {
	l.amend(release, func(v *spec.Verdict) {
		v.CameBackUnproved = v.Result == spec.ResultPassed && release != l.AcceptedDigest
	})
}

// returnTo follows a rollback, which proves nothing: its release is accepted again only if it was then, or is from before the ledger.
func (l ledger) returnTo(release string) {
	if v := l.of(release); v.Result == spec.ResultPassed && !v.CameBackUnproved || v.Result == "" && l.PinnedDigest != release {
		l.AcceptedDigest = release
	}
	l.PinnedDigest, l.PinnedShapeDigest, l.PinMayBeUnsettled, l.Unsettled = release, "", false, nil
}

// returnToShape takes back a pass on types or subnets that the stack never had. With none waived, those that it has were proved.
func (l ledger) returnToShape(release string, target fleet.Target) {
	l.amend(release, func(v *spec.Verdict) {
		if v.ShapeDigest != "" && v.WaivedShapeDigest == "" {
			v.ShapeDigest = shapeOf(target)
		}
	})
}
