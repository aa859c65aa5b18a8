package rollout

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A release begins with what the request says, and is planned once the group shows it.

func beginRelease(record *spec.Record, seen StackSeen, adopting bool, previous *spec.Rollout) {
	request := seen.Request
	r, triggers := record.Rollout, triggerDigests(request.Properties.Triggers)
	r.GroupReplaced = request.ReplacesGroup()
	r.BringsRelease = r.GroupReplaced && !launchesTheSame(request.Old, request.Properties)
	if !request.Create {
		r.Drops = ruledOut(choicesOf(request.Old.Launch), r.Launch)
	}
	ledger{record}.recall(previous, seen.History)
	if !seen.Stack.RollbackDisabled {
		// CloudFormation takes such a deploy only from a stable stack.
		record.Unsettled = nil
	}
	// After a failure with rollback disabled, the old properties are those of the attempt that failed.
	if r.From = label(request.Old); record.Change.Open {
		r.From = ledger{record}.of(record.PinnedDigest).Label
	}
	if adopting && !record.Change.Open {
		r.Adopting = true
		ledger{record}.forget()
		record.TriggerDigests = triggers
		if !request.Create && !r.GroupReplaced {
			// The record was lost, but the request still tells what changed.
			record.TriggerDigests = triggerDigests(request.Old.Triggers)
		}
	}
	if !record.Change.Open {
		record.Change = spec.Change{}
	}
	noteStable(record, previous, seen.Stack)
	setAsideBeforeFreeze(record, previous)
	takeUnreached(record)
	change := &record.Change
	change.OldHandler = change.OldHandler || request.Old.Options.Protection == "" && !seen.Stack.HandlerIsSettled
	change.Templates = withTemplates(change.Templates, r.Launch.Templates)
	change.Protected, change.Standby = r.Options.ScaleInProtectedInstances, r.Options.StandbyInstances
	if !maps.Equal(spec.ComparableTriggers(triggers, record.TriggerDigests)) {
		// Launch times are whole seconds, so one in this same second may have come first.
		now := r.StartedAt.Add(time.Second - 1).Truncate(time.Second)
		if change.TriggeredAt.IsZero() {
			change.TriggeredAt, change.ReplaceBefore, change.TriggerDigests = now, record.ReplaceBefore, record.TriggerDigests
			// What the trigger stands for changed earlier in this same operation.
			if began := r.Operation; !began.IsZero() && began.Before(now) {
				change.TriggeredAt = began
			}
		}
		record.ReplaceBefore = now
	}
	record.TriggerDigests = triggers
}

func launchesTheSame(old, next spec.Properties) bool {
	return reflect.DeepEqual(old.Launch, next.Launch) && maps.Equal(spec.WithoutGroupTags(old.Triggers), spec.WithoutGroupTags(next.Triggers))
}

func (release) prepare(t *tick) bool {
	current := groupIsKnown(t) && t.group.Target.Shows(t.rollout.Launch) && (len(t.view().MissingAlarms()) == 0 || len(t.Outgoing) == 0)
	switch {
	case awaitReads(t, current):
		return false
	case t.group == nil || !t.group.Target.PinnedTo(t.rollout.Launch):
		t.becomeStopping(t.view().drifted())
	case adoptsWhatMayBeGone(t):
		t.waitFor("the group to show which instances it still has")
		return false
	default:
		planRelease(t)
	}
	return true
}

func planRelease(t *tick) {
	takeStock(t, t.Reasons)
	r, change, known := t.rollout, &t.record.Change, t.ledger()
	retry := change.Open && change.ReleaseDigest == r.ReleaseDigest
	unproved := retry || r.GroupReplaced || known.asksForProof(r.ReleaseDigest) || r.Adopting && !ranBefore(t) ||
		known.owesProofOn(r.ReleaseDigest, t.group.Target)
	lostMisfits, droppedBefore := mayHaveLostMisfits(t), dropsAgain(t)
	convergedItself := !unproved && (change.Open && launchedInThisDeploy(t) || lostMisfits || droppedBefore)
	onlyServes := convergedItself && !change.Open && !droppedBefore && looksLikeAScaleOut(t)
	unproved = unproved || convergedItself
	resume := change.Resume
	change.ReleaseDigest, change.TargetDigest, change.Resume = r.ReleaseDigest, r.TargetDigest, nil
	change.BeganAt = cmp.Or(change.BeganAt, operationBegan(r))
	// Only their launch time tells the proven instances from the others of the same version.
	r.Watch.NeedsDetails = r.Watch.NeedsDetails || len(change.BeforeFreeze) > 0 || slices.ContainsFunc(t.Outgoing, func(i fleet.Instance) bool { return fleet.Pins(change.Templates, i.Template) })
	change.KeepsVersion = retry && change.KeepsVersion || sharesVersionWithProven(t)
	change.EqualTemplates, change.PinWasUnproved = equalTemplates(t), known.PinnedDigest != "" && known.isOnlyPinned(known.PinnedDigest)
	if change.Found == nil {
		change.Found = oldReleaseHealth(t, lostMisfits)
	}

	switch {
	case len(t.Outgoing) == 0 && isNewGroup(t):
		planCreation(t)
	case len(t.Outgoing) == 0 && !unproved:
		accept(t, spec.Unchanged)
	case len(t.Outgoing) == 0 && t.group.Desired == 0 && !retry && r.ReleaseDigest == known.PinnedDigest && known.of(r.ReleaseDigest).Result != spec.ResultFailed:
		r.UntestedFrom = 1
		accept(t, spec.Unchanged)
	case bool(r.Options.Freeze):
		t.note("frozen: %s left stale", spec.Count(t.Stale, "instance"))
		noteLeftovers(t)
		known.reshape(r.ReleaseDigest, t.group.Target, t.now)
		if !change.KeepsVersion {
			known.blameFreeze(r.ReleaseDigest, r.Launch.Templates)
		}
		known.noteFreeze()
		r.Protects = mayProtect(t) && !change.OldHandler
		known.name(r.ReleaseDigest, r.Options.Release)
		pin(t)
		t.becomeEnded(spec.Frozen)
	case len(t.Outgoing) == 0 && t.group.Desired == 0:
		r.Steps, r.UntestedFrom = []spec.Step{{Percent: 100}}, 1
		t.kind().succeed(t)
	default:
		// A rollback must wait for that capacity as for any that a refresh took.
		change.Creating, change.RefreshStarted = false, change.RefreshStarted || lostMisfits
		r.Protects = mayProtect(t) && !change.OldHandler
		r.Irreversible = known.pinsUnproved(r.ReleaseDigest, t.group.Target) && len(t.Outgoing) > 0
		change.Protects, change.Irreversible = r.Protects, r.Irreversible
		known.doubtWithout(r.ReleaseDigest, r.Drops, t.now)
		returnFast(t)
		if planSteps(t); onlyServes {
			r.Steps = []spec.Step{{Percent: 100}}
			t.note("no instance was stale, so those that the group launched during the deploy had only to serve, with no gates or bake")
		}
		if retry && resume != nil && resume.PropertiesDigest == r.PropertiesDigest && resume.StepIndex < len(r.Steps) && !r.OneRefresh && !r.Returning {
			t.becomeResumed(*resume)
		}
		obey(t)
		if len(t.Outgoing) == 0 && convergedItself && droppedBefore {
			setBystandersAside(t, known.of(r.ReleaseDigest).UnprovedSince)
		} else if len(t.Outgoing) > 0 || convergedItself {
			setBystandersAside(t, firstRun(t))
		}
		if len(r.Reasons) == 0 {
			explain(r, []spec.Reason{{Kind: spec.ReasonUnproved}})
		}
		if !t.failed(view.gatesNeedSkipMatching, view.AlarmMissing, view.blocked, view.cannotFit, view.cannotCompare) {
			r.Watch.FailedBefore = t.view().FailedBefore()
			excuseFiringAlarms(t)
			if known.doubt(r.ReleaseDigest, t.now); known.of(r.ReleaseDigest).Result != spec.ResultPassed {
				known.name(r.ReleaseDigest, r.Options.Release)
			}
			announce(t, spec.EventStarted, "")
			t.becomeRolling()
		}
	}
}

// sharesVersionWithProven finds instances of the pinned data that an earlier trigger, or an earlier deploy of this release, stands behind.
func sharesVersionWithProven(t *tick) bool {
	deployed := t.ledger().of(t.rollout.ReleaseDigest).Templates
	vouched := !t.ledger().onlyFrozen(t.Standard)
	return slices.ContainsFunc(slices.Concat(t.Outgoing, t.Skipped), func(i fleet.Instance) bool {
		return i.LaunchedBefore(t.record.ReplaceBefore) && vouched && t.Standard.HasPinnedData(i) || fleet.Pins(deployed, i.Template)
	})
}

// equalTemplates finds launch data that has been frozen more than once. Any other has versions that a pass may stand behind.
func equalTemplates(t *tick) (equal []spec.Template) {
	if !t.ledger().onlyFrozen(t.Standard) {
		return nil
	}
	pinned := t.group.Target.Templates()
	for _, instance := range t.group.Instances {
		if !fleet.Pins(pinned, instance.Template) && t.Standard.HasPinnedData(instance) {
			equal = withTemplates(equal, []spec.Template{instance.Template})
		}
	}
	return equal
}

// operationBegan is in whole seconds, as launch times are. Where the stack could not be read, it is the rollout's start.
func operationBegan(r *spec.Rollout) time.Time {
	return cmp.Or(r.Operation.Truncate(time.Second), r.StartedAt)
}

// firstRun is the time before which no instance can have run the release unproved. A frozen one may have run at any time.
func firstRun(t *tick) time.Time {
	if t.ledger().isOnlyPinned(t.rollout.ReleaseDigest) {
		return time.Time{}
	}
	return t.record.Change.BeganAt
}

// launchedInThisDeploy tells whether the group may itself have replaced what a failed attempt left, just before our first look.
func launchedInThisDeploy(t *tick) bool {
	return slices.ContainsFunc(t.Staying, func(i fleet.Instance) bool {
		return i.Stage == fleet.Pending || i.Details != nil && i.Details.LaunchedAt.After(t.rollout.Operation)
	})
}

// ranBefore tells, for a group with no history, whether its release is older than this deploy.
func ranBefore(t *tick) bool {
	return t.group.Desired == 0 || len(t.Outgoing) > 0 || slices.ContainsFunc(t.group.Instances, func(i fleet.Instance) bool {
		return i.Stage != fleet.Leaving && i.LaunchedBefore(t.rollout.Operation)
	})
}

// adoptsWhatMayBeGone tells whether only failing instances speak for an adopted release. The group may have replaced them since this read.
func adoptsWhatMayBeGone(t *tick) bool {
	r := t.rollout
	return r.Adopting && t.now.Sub(r.StartedAt) < readLag && !isNewGroup(t) && len(t.Outgoing) == 0 &&
		len(t.Staying) > 0 && !slices.ContainsFunc(t.Staying, fleet.Instance.Serving)
}

// stepsOf adds the bake as a step of its own.
func stepsOf(r *spec.Rollout) []spec.Step {
	if r.Returning {
		return []spec.Step{{Percent: 100}}
	}
	steps := slices.Clone(r.Options.Steps)
	if r.Options.BakeTime > 0 {
		steps = append(steps, spec.Step{Percent: 100, Pause: r.Options.BakeTime})
	}
	if r.Expedited {
		return withoutWaits(steps)
	}
	return steps
}

func planSteps(t *tick) {
	r := t.rollout
	r.Steps = stepsOf(r)
	switch {
	case t.group.Desired == 0:
		// Only the warm pool is left to replace, and nothing would serve a gate or a bake.
		r.Steps, r.UntestedFrom = []spec.Step{{Percent: 100}}, 1
	case len(t.Outgoing) > 0 && !r.Protects && !canSkipMatching(t) && !r.Returning:
		t.becomeOneRefresh()
	}
}

func excuseFiringAlarms(t *tick) {
	since, known, release := firstRun(t), t.ledger(), t.rollout.ReleaseDigest
	keepsThem := len(t.Outgoing) == 0 || known.of(release).WaivedShapeDigest == shapeOf(t.group.Target)
	if release == known.PinnedDigest && known.owesProofOn(release, t.group.Target) && keepsThem {
		// These types and subnets have run unproved since they were expedited.
		since = time.Time{}
	}
	for _, name := range t.view().ExcusableAlarms(since, operationBegan(t.rollout)) {
		t.rollout.Watch.AlreadyFiring = append(t.rollout.Watch.AlreadyFiring, name)
		t.note("alarm %s was already firing, and counts from its first OK", name)
	}
}
