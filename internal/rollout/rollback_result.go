package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A rollback that has ended says what it left, and puts the record back as far as the fleet is.

func (rollback) succeed(t *tick) {
	record, r := t.record, t.rollout
	stands := whatStands(t)
	left := cmp.Or(stands, whatIsMissing(t))
	if left != "" && r.ByDelete && r.Failure == nil && (r.Stale > 0 || refreshedAnOldGroup(t)) {
		t.becomeStopping(&spec.Failure{Code: spec.CodeNotRestored, Cause: left, Fix: "terminate any instances that this names, or deploy the last good release"})
		return
	}
	if left != "" {
		t.note("%s", left)
	} else if r.Failure != nil {
		t.note("the fleet is restored, but the rollback met an obstacle: %s", causeOf(r.Failure))
	}
	if t.group != nil {
		noteForeign(t)
		if short := shortOfServing(t); short != "" && left == "" && oldReleaseWasBroken(record) {
			t.note("%s, and a rollback waits for no more than the deploy found", short)
		}
		if dead := deadOldHosts(t); len(dead) > 0 {
			t.note("%s from before the deploy stopped serving, and EC2 health checks will not replace that: %s", spec.Count(len(dead), "instance"), dead)
		}
	}
	showsPlan := t.group != nil && fleet.Digest(t.group.Target) == r.TargetDigest
	if showsPlan {
		t.ledger().renumber(r.ReleaseDigest, t.group.Target.Templates())
		rememberLeftovers(t)
	}
	// A rollback that stays on the failed release, or never saw the group, leaves the failure standing. So does a lookout that was cut short.
	reshaped := stands == "" && r.TargetDigest != record.Change.TargetDigest && t.ledger().accepted(r.ReleaseDigest)
	pastThePin := left == "" && record.PinMayBeUnsettled && showsTheRequest(t) &&
		(r.ReleaseDigest != record.PinnedDigest || shapeOf(t.Standard.Target) != record.PinnedShapeDigest)
	if r.ByLookout && r.Failure != nil && left != "" {
		record.Change.Open = true
	} else if r.ReleaseDigest != "" && (r.ReleaseDigest != record.Change.ReleaseDigest || !record.Change.Open || reshaped || pastThePin) {
		if undone := record.Change.ReleaseDigest; (undone != r.ReleaseDigest || record.Change.PinWasUnproved) && t.ledger().of(undone).At.After(record.Change.BeganAt) {
			// It passed here, but the stack never turned green on that, so it is nothing to go back to.
			t.ledger().revoke(undone, t.now)
		}
		frozen := returnsToAFreeze(record)
		t.ledger().returnTo(r.ReleaseDigest)
		if showsPlan {
			record.PinnedShapeDigest, record.PinIsFrozen = shapeOf(t.group.Target), frozen
			if reshaped && r.ReleaseDigest == record.Change.ReleaseDigest || pastThePin {
				t.ledger().returnToShape(r.ReleaseDigest, t.group.Target)
			}
		}
		if !record.Change.TriggeredAt.IsZero() && len(t.Outgoing)+len(t.Skipped) == 0 {
			record.ReplaceBefore = record.Change.ReplaceBefore
		}
		record.Change = spec.Change{}
	}
	if left != "" {
		t.becomeEnded(spec.NotRestored)
		announce(t, spec.EventFailed, left)
		return
	}
	t.becomeEnded(spec.RolledBack)
	announce(t, spec.EventRolledBack, r.Undoes)
}

// returnsToAFreeze assumes so where it cannot tell, which only asks for more proof. A Delete carries the abandoned template's options.
func returnsToAFreeze(record *spec.Record) bool {
	if record.Rollout.ByDelete {
		return record.PinIsFrozen || record.PinMayBeUnsettled
	}
	return bool(record.Rollout.Options.Freeze)
}

// whatWasLeft says what a rollback could not undo. It is empty if the fleet is restored.
func whatWasLeft(t *tick) string { return cmp.Or(whatStands(t), whatIsMissing(t)) }

// whatStands says what may remain of the failed deploy.
func whatStands(t *tick) string {
	r, change := t.rollout, t.record.Change
	remaining := spec.Count(r.Remaining+len(t.Skipped), "instance")
	switch {
	case r.Remaining > 0 && r.Failure != nil:
		return "the rollback left " + remaining + " of the abandoned release: " + causeOf(r.Failure)
	case r.Remaining > 0:
		return "the rollback left " + remaining + " of the abandoned release, since the group is frozen"
	case len(t.Skipped) > 0:
		return "the rollback left " + remaining + " of the abandoned release. Those that are protected or on standby were left running: " + t.Skipped.String()
	case r.ReleaseDigest != change.ReleaseDigest:
	case pinsWhatFailed(t) && (change.RefreshStarted || change.Open && (anyRunsThePin(t) || mustLaunchThePin(t))):
		return "the rollback cannot restore the fleet, since the previous template pins the release that failed: deploy the last good release"
	case change.Open && change.RefreshStarted && wentNowhere(t, r.ReleaseDigest):
		return "the rollback cannot restore the fleet, since the group still launches the release that failed, as after a skipped resource: deploy the last good release"
	case (change.Irreversible || change.PinWasUnproved && change.RefreshStarted) && t.ledger().accepted(r.ReleaseDigest):
		return "the rollback cannot restore the fleet, since the previous template pins this same release, which had passed when the deploy was stopped"
	}
	if r.Failure != nil && len(r.Steps) == 0 {
		return "the rollback left the fleet unchecked: " + causeOf(r.Failure)
	}
	return ""
}

func whatIsMissing(t *tick) string {
	if t.group == nil {
		return ""
	}
	r, change := t.rollout, t.record.Change
	serving, required := restoredCapacity(t)
	short := fmt.Sprintf("the rollback left a capacity of %d serving, of %d: ", serving, required)
	switch mayServe := t.Staying.Capacity(func(i fleet.Instance) bool { return !i.Failing }); {
	case r.Failure != nil && serving < required:
		return short + causeOf(r.Failure)
	case change.RefreshStarted && r.TargetDigest == change.TargetDigest && mayServe < required:
		return short + "the previous template launches the same release"
	default:
		return ""
	}
}

// pinsWhatFailed is for a rollback to the release of the failed deploy. Going back to other types or subnets does undo that.
func pinsWhatFailed(t *tick) bool {
	r, known, change := t.rollout, t.ledger(), t.record.Change
	waived := known.of(r.ReleaseDigest).WaivedShapeDigest == shapeOf(t.Standard.Target)
	return change.PinWasUnproved && !known.accepted(r.ReleaseDigest) || r.TargetDigest == change.TargetDigest && (waived || adoptedWithItsOwnRelease(t))
}

// adoptedWithItsOwnRelease finds a stock group that was refreshed with what its template had already, which its fleet may never have run.
func adoptedWithItsOwnRelease(t *tick) bool {
	known, change := t.ledger(), t.record.Change
	return known.PinnedDigest == "" && !known.accepted(t.rollout.ReleaseDigest) && refreshedAnOldGroup(t) &&
		slices.ContainsFunc(t.Staying, func(i fleet.Instance) bool { return launchedBy(change, i) })
}

// refreshedAnOldGroup is false for a group that the failed deploy created, which has no fleet to go back to.
func refreshedAnOldGroup(t *tick) bool {
	return t.record.Change.RefreshStarted && t.group != nil && t.group.CreatedAt.Before(t.record.Change.BeganAt)
}

func anyRunsThePin(t *tick) bool {
	return slices.ContainsFunc(slices.Concat(t.Staying, t.Warm), func(i fleet.Instance) bool { return len(t.Standard.Stale(i)) == 0 })
}

// mustLaunchThePin tells whether the group is short of instances, as when a rollback has just raised its size.
func mustLaunchThePin(t *tick) bool {
	return t.group != nil && !slices.Contains(t.group.Suspended, "Launch") &&
		t.group.Instances.Capacity(func(i fleet.Instance) bool { return i.Stage != fleet.Leaving }) < t.group.Desired
}

func causeOf(failure *spec.Failure) string {
	if failure.Message == "" {
		return failure.Cause
	}
	return failure.Cause + " (" + failure.Message + ")"
}
