package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A stack can come to rest with instances of a failed deploy in its fleet. They are not a later deploy's to undo, and they have proved nothing.

// noteStable is for a change that has stayed open through a rollback or a freeze.
func noteStable(record *spec.Record, previous *spec.Rollout, stack legs.Stack) {
	if !record.Change.Open || previous == nil || previous.Operation.Equal(stack.Operation) {
		return
	}
	at := stack.Operation.Truncate(time.Second)
	if stack.RollbackDisabled {
		// Deploys may have failed since, before they reached a leg.
		at = cmp.Or(record.Unreached.Since, at)
	}
	if previous.Kind == spec.Rollback && !previous.ByLookout || previous.Outcome == spec.Frozen && !stack.RollbackDisabled {
		record.Change.StableAt, record.Change.Found = at, nil
	}
}

func wasThereWhenStable(change spec.Change, instance fleet.Instance) bool {
	return instance.LaunchedBefore(change.StableAt)
}

// rememberLeftovers keeps an equally bad release from passing beside what a rollback leaves.
func rememberLeftovers(t *tick) {
	change := t.record.Change
	earlier := t.Staying.Where(func(i fleet.Instance) bool {
		abandoned := fleet.Pins(change.Templates, i.Template) && wasThereWhenStable(change, i) || fleet.Pins(t.record.Leftovers, i.Template)
		return abandoned && !t.Standard.HasPinnedData(i)
	})
	if len(earlier) > 0 {
		t.note("%s that an earlier failed deploy left did not change: %s", spec.Count(len(earlier), "instance"), earlier)
	}
	unproved := earlier
	// Under a freeze the fleet may run whatever was pinned, and all that has not failed counts.
	frozen := bool(t.rollout.Options.Freeze) && !change.RefreshStarted
	if t.ledger().of(change.ReleaseDigest).Result != spec.ResultPassed && !frozen {
		unproved = slices.Concat(earlier, t.Outgoing, t.Skipped)
	}
	for _, instance := range unproved {
		if !t.Standard.HasPinnedData(instance) {
			t.record.Leftovers = withTemplates(t.record.Leftovers, []spec.Template{instance.Template})
		}
	}
}

// pruneLeftovers forgets the versions that are gone, or whose release the stack now has.
func pruneLeftovers(t *tick) {
	t.record.Leftovers = slices.DeleteFunc(slices.Clone(t.record.Leftovers), func(version spec.Template) bool {
		return !slices.ContainsFunc(t.group.Instances, func(i fleet.Instance) bool {
			return fleet.Pins([]spec.Template{version}, i.Template) && !t.Standard.HasPinnedData(i)
		})
	})
}
