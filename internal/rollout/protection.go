package rollout

import (
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Scale-in protection lets us choose which instances go. Each tick works out afresh which ones to hold,
// and asks for the difference, so that no way out of a rollout has to remember to lift it.

const (
	// guardLimit is how long protection outlasts a failure before the stack is asked whether its rollback is still to come.
	guardLimit = 20 * time.Minute
	// guardDeadline counts from the request, and leaves the loop time to lift protection before its execution times out.
	guardDeadline = 100 * time.Minute
)

// withoutOurProtection returns the group with Protected meaning its owner's, and which instances read as protected by us.
func withoutOurProtection(group *fleet.Group, holds spec.Holds) (*fleet.Group, func(fleet.Instance) bool) {
	ours := fleet.Among(slices.Concat(holds.Held, holds.Lifted))
	owners := *group
	owners.Instances = slices.Clone(group.Instances)
	for i, instance := range owners.Instances {
		owners.Instances[i].Protected = instance.Protected && !ours(instance)
	}
	return &owners, fleet.Among(group.Instances.Where(func(i fleet.Instance) bool { return i.Protected && ours(i) }).IDs())
}

// mayProtect is false wherever the group may use protection itself, since lifting ours would lift theirs.
func mayProtect(t *tick) bool {
	switch t.rollout.Options.Protection {
	case spec.ProtectionOn:
		return true
	case spec.ProtectionAuto:
		return t.group.TargetGroups+len(t.rollout.Options.IgnoredTargetGroups) > 0 && !t.group.ProtectsNew &&
			!slices.ContainsFunc(t.group.Instances, func(i fleet.Instance) bool { return i.Protected && i.Stage != fleet.Leaving })
	default:
		return false
	}
}

// guards tells whether a failed rollout must keep its protection, for the rollback that will shrink the group.
// So must a restore that is cut short by a deploy, which may shrink it too.
func guards(t *tick) bool {
	r, owner := t.rollout, t.record.Owner
	awaitsRollback := r.Failure != nil && t.kind().isRolledBack() && r.Failure.Code != spec.CodeUnwatched && !owner.OnlyStops &&
		(!owner.RollbackDisabled || owner.Nested)
	cutShort := r.Failure != nil && owner.OnlyStops && legs.OwnedByLookout(owner) && r.Outcome != spec.RolledBack
	return (awaitsRollback || cutShort || lookoutGuards(t.record)) && t.now.Sub(owner.IssuedAt) < guardDeadline && !t.record.Holds.Unawaited
}

// lookoutGuards tells whether the lookout has taken over a failed or frozen release, to protect its proven instances until a leg hears of the rollback.
func lookoutGuards(record *spec.Record) bool {
	return legs.OwnedByLookout(record.Owner) && !record.Owner.OnlyStops && record.Rollout.Kind == spec.Release
}

// isCancelling tells whether our refresh may yet leave a surplus that no read has shown, for the termination policy to choose from.
// A handler that is giving up lifts at once, since it may get no other chance.
func isCancelling(t *tick) bool {
	r := t.rollout
	return r.Phase == spec.Stopping && t.refresh.busy && r.Failure.Code != spec.CodeUnreachable
}

// awaitsStack tells whether protection has outlasted a failure for so long that only a stack that is busy, or has a rollback to finish, justifies it.
func awaitsStack(record *spec.Record, now time.Time) bool {
	if lookoutGuards(record) {
		// Its rollback has begun, so reads need only catch up with that.
		return now.Sub(record.Owner.IssuedAt) >= settleTime
	}
	failure := record.Rollout.Failure
	return failure != nil && record.Rollout.Phase == spec.Ended && now.Sub(failure.At) >= guardLimit
}

// protect brings our protection to what the state needs.
func protect(t *tick) {
	holds := &t.record.Holds
	holds.Unawaited = awaitsStack(t.record, t.now) && t.seen.StackIsIdle && !t.seen.StackRollsBack
	if t.group == nil {
		if t.rollout.Phase == spec.Ended && !guards(t) {
			t.effects.Lift = holds.Held
		}
		return
	}
	held := fleet.Among(holds.Held)
	wanted := honourScaleIn(t, wantedHolds(t, held))
	if added := wanted.Where(func(i fleet.Instance) bool { return !held(i) }); len(added) > 0 {
		holds.Held, holds.ChangedAt = slices.Concat(holds.Held, added.IDs()), t.now
	}
	t.effects.Protect = wanted.Where(func(i fleet.Instance) bool { return !held(i) || !t.readsAsHeld(i) }).IDs()

	isWanted := fleet.Among(wanted.IDs())
	present := t.group.Instances.Where(func(i fleet.Instance) bool { return held(i) && i.Stage != fleet.Leaving })
	t.effects.Lift = present.Where(func(i fleet.Instance) bool { return !isWanted(i) }).IDs()
	// One that a read does not show may only be younger than that read.
	if t.now.Sub(holds.ChangedAt) > readLag {
		holds.Held = present.IDs()
	}
}

func wantedHolds(t *tick, held func(fleet.Instance) bool) fleet.Instances {
	r := t.rollout
	switch over := r.Phase == spec.Stopping || r.Phase == spec.Ended; {
	case over && !guards(t) && !isCancelling(t), t.refresh.foreign != nil:
		// Someone else's refresh would wait for our protection, or pass over it.
		return nil
	case r.TargetDigest != fleet.Digest(t.group.Target):
		// There is no plan yet, or the stack has put the group back: the survey cannot tell which instances are proven.
		protecting := len(t.record.Holds.Held) > 0 || r.Protects || t.refresh.busy && t.record.Change.Protects
		return t.group.Instances.Where(func(i fleet.Instance) bool {
			older := protecting && !i.Protected && !launchedBy(t.record.Change, i)
			return i.Stage == fleet.InService && (held(i) && !t.view().HasServed(i) || older) && (!i.Failing || !oldReleaseWasBroken(t.record))
		})
	case !r.Protects || len(t.Outgoing) == 0 && !takesStayers(t) && (len(r.Steps) == 0 || !t.quota().early()):
		return nil
	}
	wanted := slices.Concat(t.kind().proven(t), sparedStayers(t, held), exposedByCancel(t, held)).Where(func(i fleet.Instance) bool { return i.Stage == fleet.InService && !i.Protected })
	// A scale-in is welcome to those that fail their checks if they did so all along, or new ones serve in their place. Otherwise they may yet recover.
	covered := t.Fresh.Capacity(fleet.Instance.Serving) >= wanted.Capacity(func(i fleet.Instance) bool { return i.Failing })
	if taking(t) == nil && (covered || oldReleaseWasBroken(t.record)) {
		return wanted.Where(func(i fleet.Instance) bool { return !i.Failing })
	}
	return wanted
}

// unproven tells whether the instance is one that this change has launched, in this attempt or an earlier one.
func (t *tick) unproven(instance fleet.Instance) bool {
	return t.view().HasServed(instance) || launchedBy(t.record.Change, instance) && !t.Bystander(instance)
}

func launchedBy(change spec.Change, instance fleet.Instance) bool {
	return fleet.Pins(change.Templates, instance.Template) && !predates(change, instance)
}

// predates tells the proven instances from the others where a change of triggers, types or subnets has kept the version.
func predates(change spec.Change, instance fleet.Instance) bool {
	return instance.LaunchedBefore(change.BeganAt)
}

// taking returns our refresh, unless it is over or cancelled.
func taking(t *tick) *spec.OwnRefresh {
	if own := t.record.Refresh; own != nil && !own.Cancelled() && mayBeRunning(own, t.now) {
		return own
	}
	return nil
}

// takesStayers tells whether a refresh of ours is running, which would go on to instances that need no replacing.
func takesStayers(t *tick) bool {
	return t.record.Refresh != nil && t.record.Refresh.Rollout == t.rollout.ID
}

// sparedStayers are the new instances that Auto Scaling cannot tell from outgoing ones. It never takes its own replacements.
func sparedStayers(t *tick, held func(fleet.Instance) bool) fleet.Instances {
	own := t.record.Refresh
	if own == nil {
		return nil
	}
	return t.Fresh.Where(func(i fleet.Instance) bool {
		if own.Preferences.SkipMatching {
			return !t.Standard.Matches(i) && !own.Cancelled()
		}
		return !own.Cancelled() && (held(i) || t.effects.Start != nil)
	})
}

// exposedByCancel are the new instances that serve, while a refresh that we cancel may have launched what no read shows yet.
// With its victims protected, the group would take these in place of that launch.
func exposedByCancel(t *tick, held func(fleet.Instance) bool) fleet.Instances {
	switch own := t.record.Refresh; {
	case taking(t) != nil || len(t.Outgoing) == 0:
		return nil
	case own != nil && t.refresh.busy && !terminatesFirst(own) && surplus(t) <= t.Fresh.Where(t.hasFailed).Capacity(fleet.Instance.Live) &&
		(len(own.Victims) == 0 || slices.ContainsFunc(t.Outgoing, fleet.Among(own.Victims))):
		return t.Fresh.Where(fleet.Instance.Serving)
	case t.now.Sub(t.record.Holds.ChangedAt) <= readLag:
		// The refresh can end before reads show its launch.
		return t.Fresh.Where(fleet.Instance.Serving).Where(held)
	default:
		return nil
	}
}

// honourScaleIn holds no more than the desired capacity, and lets the unproven go first.
func honourScaleIn(t *tick, wanted fleet.Instances) fleet.Instances {
	surplus := wanted.Capacity(fleet.Any) + t.group.Instances.Capacity(func(i fleet.Instance) bool { return i.Protected && i.Serving() }) - t.group.Desired
	if surplus <= 0 {
		return wanted
	}
	released := fleet.Among(wanted.Choose(surplus, t.unproven).IDs())
	return wanted.Where(func(i fleet.Instance) bool { return !released(i) })
}

// chooseVictims returns what the next refresh of an early step may take.
func chooseVictims(t *tick) fleet.Instances {
	awaitsHooks := slices.ContainsFunc(t.Outgoing, fleet.Instance.Serving) && t.now.Sub(t.rollout.StartedAt) < t.view().Patience()
	if slices.ContainsFunc(t.Outgoing, func(i fleet.Instance) bool { return i.Stage == fleet.Pending && (awaitsHooks || !i.InHook()) }) {
		// It cannot be protected yet, and the refresh could take it too. The old release may never finish its hook, though.
		return nil
	}
	candidates := t.Outgoing.Where(func(i fleet.Instance) bool { return i.Stage == fleet.InService })
	if chosen := candidates.Choose(t.quota().shortfall(), t.unproven); len(chosen) > 0 || len(candidates) == 0 {
		return chosen
	}
	// Every one is heavier than the shortfall.
	return fleet.Instances{slices.MinFunc(candidates, func(a, b fleet.Instance) int { return a.Weight - b.Weight })}
}

// ProtectionSet is the answer to Effects.Protect and Effects.Lift.
type ProtectionSet struct {
	Lifted []string
	// Denied lists the instances that the handler's role may not protect.
	Denied []string
}

func (p ProtectionSet) apply(t *tick) {
	holds := &t.record.Holds
	done := fleet.Among(slices.Concat(p.Lifted, p.Denied))
	holds.Held = slices.DeleteFunc(slices.Clone(holds.Held), func(id string) bool { return done(fleet.Instance{ID: id}) })
	if len(p.Lifted) > 0 {
		holds.Lifted, holds.ChangedAt = slices.Concat(holds.Lifted, p.Lifted), t.now
	}
	if len(p.Denied) > 0 {
		t.rollout.Protects = false
		t.note("the handler's role may not call autoscaling:SetInstanceProtection, so the proven instances were not protected")
	}
	t.saveAndWait()
}
