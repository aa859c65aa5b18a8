package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A rollback first works out what the failed deploy brought in, and how far the stack goes back.

func beginRollback(record *spec.Record, request legs.Request, previous *spec.Rollout) {
	r := record.Rollout
	abandoned, undone := request.Old.Launch.Templates, request.OldDigest
	if r.ByDelete = request.Delete; r.ByDelete {
		abandoned, undone = request.Properties.Launch.Templates, request.Digest
	}
	if r.ByLookout, r.From = request.IsLookout(), label(request.Old); r.ByDelete {
		r.From, r.Options.Release = r.Options.Release, ""
	}
	r.Kind, r.Undoes = spec.Rollback, "the deploy was cancelled, or another resource failed"
	if previous != nil && previous.Kind == spec.Rollback && previous.Outcome == spec.Failed {
		r.Undoes, r.Continues = previous.Undoes, previous.Continues || previous.Failure.Code == spec.CodeOutOfLegs
	} else if previous != nil && previous.ByLookout && previous.Outcome == spec.Interrupted {
		r.Undoes = previous.Undoes
	} else if previous != nil && previous.Outcome == spec.Failed && record.Change.Open {
		r.Undoes = previous.Failure.Cause
	}
	if !record.Change.Open && (previous == nil || previous.PropertiesDigest != undone && !previous.Operation.Equal(r.Operation)) {
		// The failed deploy never reached the record, which still describes the one before.
		record.Change = spec.Change{}
	}
	// What the failed deploy knew of the fleet's normal life is still true.
	failed := request.Old.Options
	r.Options.IgnoredTargetGroups = slices.Concat(r.Options.IgnoredTargetGroups, failed.IgnoredTargetGroups)
	r.Options.InstancesRetireThemselves = r.Options.InstancesRetireThemselves || failed.InstancesRetireThemselves
	r.Peers, record.Change.Resume = request.Properties.Peers, nil
	if r.ByLookout {
		setAsideBeforeFreeze(record, previous)
	}
	if r.ByDelete || !bool(r.Options.Freeze) {
		goBackToFreeze(&record.Change, "")
	}
	takeUnreached(record)
	record.Change.BeganAt = cmp.Or(record.Change.BeganAt, operationBegan(r))
	record.Change.Templates = withTemplates(record.Change.Templates, abandoned)
	if restored := restoredTriggers(record, request); !r.ByLookout && !maps.Equal(restored, record.TriggerDigests) {
		record.TriggerDigests = restored
		if !record.Change.TriggeredAt.IsZero() {
			// Until the rollback succeeds, every earlier instance stays stale for later deploys.
			record.ReplaceBefore = r.StartedAt.Truncate(time.Second)
		}
	}
}

// restoredTriggers are those of the template that the stack returns to, which a Delete does not carry.
func restoredTriggers(record *spec.Record, request legs.Request) map[string]string {
	if request.Delete {
		return triggersBeforeChange(record)
	}
	return triggerDigests(request.Properties.Triggers)
}

func triggersBeforeChange(record *spec.Record) map[string]string {
	if record.Change.TriggeredAt.IsZero() {
		return record.TriggerDigests
	}
	return record.Change.TriggerDigests
}

func (k rollback) prepare(t *tick) bool {
	switch {
	case t.group == nil && t.rollout.ByDelete:
		k.succeed(t)
	case t.rollout.ByLookout && t.group != nil && !showsRollback(t) && (!t.seen.StackIsIdle || t.seen.StackRollsBack):
		t.rollout.Protects = mayProtect(t)
		t.waitFor("the stack to put the group back")
		return false
	case awaitReads(t, groupIsKnown(t) && showsRollback(t)):
		return false
	case t.group == nil || t.rollout.ByLookout && !showsRollback(t):
		t.becomeStopping(t.view().drifted())
	default:
		k.plan(t)
	}
	return true
}

func showsRollback(t *tick) bool {
	shown := t.group.Target.Shows(t.rollout.Launch)
	if t.rollout.ByDelete {
		// A Delete carries the abandoned settings, which the group has left unless they never changed.
		return !shown || !t.record.Change.RefreshStarted && t.now.Sub(t.rollout.StartedAt) >= readLag
	}
	return shown
}

func (k rollback) plan(t *tick) {
	abandonUnsettled(t)
	r, change := t.rollout, t.record.Change
	takeStock(t, append([]spec.Reason{{Kind: spec.ReasonRollingBack}}, t.Reasons...))
	r.Steps = []spec.Step{{Percent: 100}}
	triggered := !change.TriggeredAt.IsZero()
	r.Watch.NeedsDetails = r.Watch.NeedsDetails || triggered || slices.ContainsFunc(t.group.Instances, func(i fleet.Instance) bool {
		return (t.Standard.HasPinnedData(i) && predates(change, i) || wasThereWhenStable(change, i)) && len(t.Standard.Stale(i)) > 0
	})
	if len(t.Outgoing) == 0 && (r.TargetDigest == change.TargetDigest && !triggered || !change.RefreshStarted) || !change.RefreshStarted && bool(r.Options.Freeze) {
		k.succeed(t)
		return
	}
	if t.group.Healthy(r.Options).Min == 100 {
		r.Peers, t.seen.ShortPeers = nil, nil
	}
	// An owner who protects an instance halfway takes nothing from what the release had found.
	r.Protects = mayProtect(t) || change.Protects && r.Options.Protection == spec.ProtectionAuto
	setBystandersAside(t, change.BeganAt)
	t.becomeRolling()
}

// abandonUnsettled adds a release whose rollout succeeded in a deploy that then failed elsewhere, with rollback disabled.
// The stack goes back further than to what we took for its stable template.
func abandonUnsettled(t *tick) {
	known, change := t.ledger(), &t.record.Change
	pinned, restored := known.PinnedDigest, t.Standard.ReleaseDigest(t.record.TriggerDigests)
	if pinned != change.ReleaseDigest && restored != pinned && !wentNowhere(t, restored) {
		change.Templates = withTemplates(change.Templates, known.of(pinned).Templates)
	}
	triggeredAt := change.TriggeredAt
	goBackToFreeze(change, restored)
	undone, wasPinned := deploysSince(t.record, restored, shapeOf(t.group.Target), t.rollout.ByDelete || bool(t.rollout.Options.Freeze))
	keepsTheFailure := change.Open && restored == change.ReleaseDigest && fleet.Digest(t.group.Target) == change.TargetDigest
	if (wasPinned || !keepsTheFailure) && !wentNowhere(t, restored) {
		for _, deploy := range slices.Backward(undone) {
			takeUp(change, deploy.Attempts)
		}
	}
	if change.StableAt.After(change.BeganAt) {
		change.BeganAt = change.StableAt
	}
	if !change.TriggeredAt.Equal(triggeredAt) {
		t.record.ReplaceBefore = t.rollout.StartedAt.Truncate(time.Second)
	}
	t.Survey = fleet.SurveyOf(t.group, t.wishes())
}

// wentNowhere tells whether the group still launches the failed release, as after a skipped resource.
// Past an unsettled pin, one that has passed may be the stack's stable release, which the failed deploy was only going back to.
// So may one that differs only in triggers, which come with the request and so cannot be skipped.
func wentNowhere(t *tick, restored string) bool {
	known := t.ledger()
	sameVersions := showsTheRequest(t) && !slices.ContainsFunc(t.group.Target.Templates(), func(version spec.Template) bool {
		return !fleet.Pins(known.of(known.PinnedDigest).Templates, version)
	})
	mayBeStable := known.PinMayBeUnsettled && (known.of(restored).Result == spec.ResultPassed || sameVersions)
	return restored == t.record.Change.ReleaseDigest && restored != cmp.Or(known.PinnedDigest, restored) && !mayBeStable
}

// showsTheRequest is false for a group that the stack's rollback has skipped.
func showsTheRequest(t *tick) bool {
	return t.group != nil && t.group.Target.Shows(t.rollout.Launch) != t.rollout.ByDelete
}
