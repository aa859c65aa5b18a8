package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// With rollback disabled, a deploy that we have answered may still fail elsewhere, which the handler never hears.
// A rollback then goes back past it. So what came before a change is set aside, and only such a rollback takes it up again.

// maxSetAside keeps the record small. The stack cannot be expected to go back past more deploys.
const maxSetAside = 5

// appendCapped drops the oldest items, so that at most limit remain.
func appendCapped[T any](list []T, item T, limit int) []T {
	return append(slices.Clone(list[max(0, len(list)+1-limit):]), item)
}

func attemptsOf(change spec.Change) spec.Attempts {
	return spec.Attempts{
		Templates: change.Templates, BeganAt: change.BeganAt, RefreshStarted: change.RefreshStarted, Found: change.Found, PinWasUnproved: change.PinWasUnproved,
		TriggeredAt: change.TriggeredAt, ReplaceBefore: change.ReplaceBefore, TriggerDigests: change.TriggerDigests,
	}
}

// takeUp makes earlier attempts part of the change.
func takeUp(change *spec.Change, earlier spec.Attempts) {
	comesFirst := func(at, other time.Time) bool { return !at.IsZero() && (other.IsZero() || at.Before(other)) }
	change.Templates = withTemplates(earlier.Templates, change.Templates)
	change.RefreshStarted, change.PinWasUnproved = change.RefreshStarted || earlier.RefreshStarted, earlier.PinWasUnproved
	if !earlier.BeganAt.Before(change.StableAt) && (earlier.RefreshStarted || servingIn(earlier.Found) > servingIn(change.Found)) {
		// What a later deploy found, whole or broken, may be the doing of the one before.
		change.Found = earlier.Found
	}
	if comesFirst(earlier.BeganAt, change.BeganAt) {
		change.BeganAt = earlier.BeganAt
	}
	if comesFirst(earlier.TriggeredAt, change.TriggeredAt) {
		change.TriggeredAt, change.ReplaceBefore, change.TriggerDigests = earlier.TriggeredAt, earlier.ReplaceBefore, earlier.TriggerDigests
	}
}

func servingIn(found *spec.Health) float64 {
	if found == nil {
		return 0
	}
	return found.Share * float64(found.Desired)
}

// setAsideBeforeFreeze is for a run of failed attempts, which a frozen deploy ends if the stack turns green on it.
func setAsideBeforeFreeze(record *spec.Record, previous *spec.Rollout) {
	change := &record.Change
	if !change.Open || previous == nil || previous.Outcome != spec.Frozen {
		return
	}
	change.BeforeFreeze = appendCapped(change.BeforeFreeze, spec.FrozenDeploy{
		FrozenDigest: previous.ReleaseDigest, FrozenAt: cmp.Or(previous.Operation, previous.StartedAt), Attempts: attemptsOf(*change),
	}, maxSetAside)
	change.Templates, change.BeganAt = nil, time.Time{}
	change.TriggeredAt, change.ReplaceBefore, change.TriggerDigests = time.Time{}, time.Time{}, nil
}

// leftByAFreeze tells whether the instance is from failed attempts that a frozen deploy ended.
func leftByAFreeze(change spec.Change, instance fleet.Instance) bool {
	return slices.ContainsFunc(change.BeforeFreeze, func(frozen spec.FrozenDeploy) bool {
		return fleet.Pins(frozen.Templates, instance.Template) && instance.LaunchedSince(frozen.BeganAt) && instance.LaunchedBefore(frozen.FrozenAt)
	})
}

// goBackToFreeze takes up all that came after the freeze of a release, or everything if there was none.
func goBackToFreeze(change *spec.Change, release string) {
	for last := len(change.BeforeFreeze) - 1; last >= 0 && change.BeforeFreeze[last].FrozenDigest != release; last-- {
		takeUp(change, change.BeforeFreeze[last].Attempts)
		change.BeforeFreeze = change.BeforeFreeze[:last]
	}
}

// pin follows a deploy that we answer with success.
func pin(t *tick) {
	record := t.record
	if record.PinMayBeUnsettled = record.Owner.RollbackDisabled; record.PinMayBeUnsettled {
		deploy := spec.UnsettledDeploy{
			FromDigest: record.PinnedDigest, FromShapeDigest: record.PinnedShapeDigest, FromFrozen: record.PinIsFrozen, Attempts: attemptsOf(record.Change),
		}
		record.Unsettled = appendCapped(record.Unsettled, deploy, maxSetAside)
	}
	record.PinnedDigest, record.PinnedShapeDigest = t.rollout.ReleaseDigest, shapeOf(t.group.Target)
	record.PinIsFrozen = bool(t.rollout.Options.Freeze)
	t.ledger().notePin(t.rollout.ReleaseDigest)
	pruneLeftovers(t)
}

// deploysSince lists the unsettled deploys that came after a release and shape were last pinned, or all if that is not known.
// A template without Freeze is none that had it, since the fleet may have run anything under that one.
func deploysSince(record *spec.Record, release, shape string, mayBeFrozen bool) (deploys []spec.UnsettledDeploy, known bool) {
	if release == record.PinnedDigest && shape == record.PinnedShapeDigest && (mayBeFrozen || !record.PinIsFrozen) {
		return nil, true
	}
	for i, deploy := range slices.Backward(record.Unsettled) {
		if deploy.FromDigest == release && deploy.FromShapeDigest == shape && (mayBeFrozen || !deploy.FromFrozen) {
			return record.Unsettled[i:], true
		}
	}
	return record.Unsettled, false
}
