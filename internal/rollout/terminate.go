package rollout

import (
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/health"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// maxDismissed keeps the record small.
const maxDismissed = 1000

// terminate removes an instance, but never one that is known to serve or that the user protects.
func terminate(t *tick, instance fleet.Instance) bool {
	if !instance.Live() || instance.Serving() && !t.view().WarmingUp(instance) || keptByOwner(t, instance) || t.terminating[instance.ID] {
		return false
	}
	t.terminating[instance.ID] = true
	t.effects.Terminate = append(t.effects.Terminate, instance)
	if t.rollout.Phase == spec.Rolling {
		t.rollout.Watch = health.Terminated(t.view().View, instance)
	}
	if watch := &t.rollout.Watch; instance.InHook() && t.rollout.Phase == spec.Rolling && !slices.Contains(watch.Dismissed, instance.ID) {
		watch.Dismissed = append(watch.Dismissed[max(0, len(watch.Dismissed)+1-maxDismissed):], instance.ID)
	}
	return true
}

func keptByOwner(t *tick, instance fleet.Instance) bool {
	return instance.Protected && t.wishes().Protected != spec.Refresh
}

// replaceOverdue gives a bad host's place to another, which Auto Scaling does not do with only EC2 health checks.
func replaceOverdue(t *tick) {
	if t.kind().replacesOverdue(t.record) {
		for _, instance := range t.view().Overdue() {
			if !t.hasNoStandIn(instance) {
				terminate(t, instance)
			}
		}
	}
}

// hasNoStandIn finds an instance that carries traffic in a rollout with nothing to replace, which judges the fleet in place.
func (t *tick) hasNoStandIn(instance fleet.Instance) bool {
	return instance.Carrying && t.rollout.ToReplace == 0
}

// waitsInVain stops a wait that lacks nothing but overdue instances that cannot be replaced. It does not lack what is present.
func waitsInVain(t *tick, present func(fleet.Instance) bool) bool {
	kept, missing := t.view().Overdue().Where(t.hasNoStandIn), t.group.Desired-t.group.Instances.Capacity(present)
	if missing <= 0 || kept.Capacity(fleet.Any) < missing || !t.kind().replacesOverdue(t.record) {
		return false
	}
	t.becomeStopping(cannotReplace(kept, "carrying traffic"))
	return true
}

func surplus(t *tick) int {
	return t.group.Instances.Capacity(func(i fleet.Instance) bool { return i.Live() && !t.terminating[i.ID] }) - t.group.Desired
}

// terminateUpTo takes the youngest first.
func terminateUpTo(t *tick, capacity int, idle fleet.Instances) {
	seen := t.view().FirstSeen
	slices.SortStableFunc(idle, func(a, b fleet.Instance) int { return int(seen(b) - seen(a)) })
	for _, instance := range idle {
		if instance.Weight <= capacity && terminate(t, instance) {
			capacity -= instance.Weight
		}
	}
}

// trimSurplus terminates what a cancelled refresh launched ahead and that does not serve.
// Left alone, the group would scale in by its termination policy, which takes the old, serving instances.
func trimSurplus(t *tick) {
	terminateUpTo(t, surplus(t), t.group.Instances.Where(func(i fleet.Instance) bool {
		// Once the stack has put the group back, the refresh launches that version.
		launched := i.Stage == fleet.Pending || i.Details != nil && i.Details.LaunchedAt.After(t.refresh.own.IntendedAt)
		return (launched || fleet.Pins(t.refresh.own.Templates, i.Template)) && !i.Carrying
	}))
}

// secondLook is how long a cancel waits for reads to show a launch that it should terminate first.
const secondLook = 6 * time.Second

// lookAgainBeforeCancel holds back what would leave a surplus that this tick could not trim. Protecting the refresh's victims does that too.
func lookAgainBeforeCancel(t *tick) {
	if t.effects.Cancel == "" || !surplusMayBeUnseen(t) {
		return
	}
	if t.effects.Cancel = ""; !t.rollout.ByLookout {
		t.effects.Protect = nil
	}
}

// surplusMayBeUnseen tells whether our refresh may have launched what one read does not show, or does not show to be its own.
func surplusMayBeUnseen(t *tick) bool {
	own := t.refresh.own
	trims := slices.ContainsFunc(t.effects.Terminate, func(i fleet.Instance) bool { return !t.hasFailed(i) })
	if !t.refresh.busy || trims {
		return false
	}
	givingUp := t.rollout.Failure != nil && t.rollout.Failure.Code == spec.CodeUnreachable
	if terminatesFirst(own) || givingUp {
		return false
	}
	waited := t.now.Sub(own.CancelledAt)
	if t.group == nil {
		// A blind trim may take instances that serve, and the next tick may see again.
		return waited < trimTime
	}
	unexplained := func(i fleet.Instance) bool {
		return i.Live() && !i.Serving() && i.Details == nil && fleet.Pins(t.group.Target.Templates(), i.Template)
	}
	return len(t.record.Holds.Held) == 0 && waited < secondLook || surplus(t) > 0 && slices.ContainsFunc(t.group.Instances, unexplained) && waited < trimTime
}

// hasFailed marks a surplus as uncertain: a read that still shows such an instance may be from before its successor's launch.
func (t *tick) hasFailed(instance fleet.Instance) bool {
	return slices.ContainsFunc(t.rollout.Watch.FailedInstances, func(f spec.FailedInstance) bool { return f.Instance == instance.ID })
}

func terminatesFirst(own *spec.OwnRefresh) bool {
	return own.Preferences.MinHealthy < 100 && own.Preferences.MaxHealthy <= 100
}

// trimLaunches honours a scale-in that has only protected instances and unfinished launches to choose from. It would wait for their hooks.
func trimLaunches(t *tick) {
	if len(t.record.Holds.Held) == 0 {
		return
	}
	// What is in service and not held will go by a scale-in, or as a victim of the refresh.
	held := fleet.Among(t.record.Holds.Held)
	free := t.group.Instances.Capacity(func(i fleet.Instance) bool {
		return i.Stage == fleet.InService && !held(i) && !i.Protected && !t.terminating[i.ID]
	})
	terminateUpTo(t, surplus(t)-free, t.group.Instances.Where(func(i fleet.Instance) bool { return i.Stage == fleet.Pending && i.InHook() }))
}
