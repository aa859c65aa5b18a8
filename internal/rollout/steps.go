package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// inStep adds what every state of a step does first.
func inStep(step func(*tick) bool) func(*tick) bool {
	return func(t *tick) bool {
		replaceOverdue(t)
		if !t.rollout.Progress.ReachedAt.IsZero() && t.quota().goal() > 0 && t.Fresh.Capacity(t.serves) == 0 {
			// A pause, a bake or a check with no new instance tests nothing.
			t.becomeUnreached()
			return true
		}
		return step(t)
	}
}

// settle counts the fleet. It does so again after the pause and the gates, since the fleet may have changed meanwhile.
func settle(t *tick) bool {
	if progress, step := t.rollout.Progress, t.step(); step.Percent == 100 && step.Pause > 0 && !progress.ReachedAt.IsZero() &&
		progress.AwaitBefore.Before(progress.ReachedAt.Add(step.Pause.Seconds())) {
		// What a scale-out launched during the bake must serve too.
		t.restartAwaiting()
	}
	switch {
	case t.quota().short():
		return replaceMore(t)
	case !goalServes(t):
		return false
	case t.rollout.Progress.ReachedAt.IsZero():
		t.becomeReached()
	case awaitAnomalous(t), awaitHealthChecks(t):
		return false
	default:
		t.kind().passedStep(t)
		if t.rollout.StepIndex == len(t.rollout.Steps)-1 {
			t.kind().succeed(t)
		} else {
			t.becomeStep(t.rollout.StepIndex + 1)
		}
	}
	return true
}

// awaitHealthChecks keeps a release from passing on one look, at instances that may have just failed. A refresh that replaces any takes longer anyway.
func awaitHealthChecks(t *tick) bool {
	r := t.rollout
	left := t.kind().leastWatch(r.Options) - t.now.Sub(r.StartedAt)
	if left <= 0 || r.StepIndex < len(r.Steps)-1 || t.group.TargetGroups == 0 || len(t.Staying) == 0 {
		return false
	}
	t.waitFor("health checks to show that the instances still serve, in %s", spec.Span(left))
	return true
}

// maxEmptyRefreshes is how many refreshes of one step may end without replacing anything.
const maxEmptyRefreshes = 3

func replaceMore(t *tick) bool {
	q, endedAt := t.quota(), t.rollout.Progress.RefreshEndedAt
	// A second refresh on a stale count would replace more than the step allows.
	if t.now.Sub(endedAt) < readLag {
		t.waitFor("the group to show what the refresh replaced")
		return false
	}
	if !endedAt.IsZero() && q.early() && !q.filled() {
		t.waitFor("the group to replace the instances that it lost")
		return false
	}
	if q.early() && !q.filled() && t.rollout.Protects && !canSkipMatching(t) && t.now.Sub(t.rollout.Watch.ProgressAt) < readLag {
		// They cannot be protected while they launch, and the refresh would take them as well as its victims.
		t.waitFor("the group to launch instances")
		return false
	}
	if t.Outgoing.Capacity(fleet.Instance.Serving) > 0 && awaitDown(t) {
		return false
	}
	if t.becomeSettled() && q.early() && usesCheckpoint(t) {
		// The smaller reading of a checkpoint replaced nothing, so it is the larger one.
		t.rollout.Watch.WholeGroup = true
	}
	if t.failed(view.stillStale, view.blocked) {
		return true
	}
	if t.refresh.foreign != nil {
		t.becomeYielding()
		return true
	}
	if t.group.Desired == 0 && slices.ContainsFunc(t.Outgoing, func(i fleet.Instance) bool { return i.Live() && !i.Protected }) {
		// If the capacity came back, a refresh would find them unprotected and past their gates.
		t.waitFor("the group to scale in")
		return false
	}
	var victims fleet.Instances
	switch {
	case t.rollout.Protects && q.early():
		if victims = chooseVictims(t); len(victims) == 0 {
			t.waitFor("stale instances to finish launching")
			return false
		}
	case q.early() && !canSkipMatching(t):
		// Protection was denied, and a second refresh would start over.
		t.becomeOneRefresh()
		t.failed(view.gatesNeedSkipMatching)
		return true
	}
	t.becomeRefreshing(preferencesOf(t, victims), victims)
	t.kind().startedRefresh(&t.record.Change)
	t.waitFor("the instance refresh to start")
	return false
}

// yield waits for someone else's refresh, or cancels it, as OnConflict says.
func yield(t *tick) bool {
	foreign := t.refresh.foreign
	if t.rollout.Options.OnConflict == spec.ConflictCancel && foreign.Status != "RollbackInProgress" {
		// As with our own, what it launched ahead would have the group scale in by its serving instances.
		terminateUpTo(t, surplus(t), t.group.Instances.Where(func(i fleet.Instance) bool { return !i.Carrying }))
		if foreign.Status != "Cancelling" {
			t.effects.Cancel = foreign.ID
			t.note("cancelled someone else's instance refresh, %s", foreign.ID)
		}
	}
	t.waitFor("someone else's instance refresh, %s, to end", foreign.ID)
	return false
}

func supervise(t *tick) bool {
	if !t.refresh.cancelled && t.view().RunningAhead() && t.quota().moreToGo() {
		t.rollout.Watch.RanAhead, t.refresh.cancelled = true, true
	}
	if !t.refresh.cancelled && t.refresh.running != nil {
		t.refresh.cancelled = t.view().Down() > 0 && t.Outgoing.Capacity(fleet.Instance.Serving) > 0 || onlyDrains(t) || outgrown(t) ||
			overruns(t) || mayOverrun(t) || pausesInVain(t) || isAboutToFail(t)
	}
	if t.refresh.cancelled {
		t.becomeHeld()
		cancelRefresh(t)
		return false
	}
	t.waitFor("the instance refresh")
	if running := t.refresh.running; running != nil && running.Reason != "" {
		// Auto Scaling's reasons are a long stock phrase, and then the part that says something.
		phrase, example, _ := strings.Cut(running.Reason, "For example: ")
		t.waitFor("the instance refresh: %s", strings.TrimSuffix(cmp.Or(example, phrase), "."))
	}
	return false
}

// onlyDrains tells whether an early step's refresh has done its work. It would wait for the drains, or go on to the warm pool.
func onlyDrains(t *tick) bool {
	own := t.refresh.own
	if len(own.Victims) == 0 || slices.ContainsFunc(t.Outgoing, fleet.Among(own.Victims)) {
		return false
	}
	// A refresh that terminates first is still warming up its replacements.
	return own.Preferences.MinHealthy == 100 || t.refresh.running.Percent == 100 ||
		len(t.rollout.Watch.Booting) == 0 && t.quota().filled() && slices.ContainsFunc(t.Outgoing, func(i fleet.Instance) bool { return i.Stage == fleet.Warm })
}

// pausesInVain finds a refresh that has pauses of its own, which an expedited rollout drops.
func pausesInVain(t *tick) bool {
	return t.rollout.Expedited && t.refresh.own.Preferences.CheckpointDelay > 0
}

// outgrown tells whether a scale-out has added unproven instances, in whose place a scale-in would take the step's unprotected victims.
func outgrown(t *tick) bool {
	own := t.refresh.own
	grown := t.group.Desired > own.Desired
	own.Desired = max(own.Desired, t.group.Desired)
	return grown && len(own.Victims) > 0 || mayCutShort(t, grown)
}

// mayCutShort tells whether a scale-in could end a batch early, by leaving what a scale-out added in the place of its replacements.
// With only EC2 health checks those need not serve. Once the release has served it waits for the scale-in, or steady scale-outs would starve it.
func mayCutShort(t *tick, grown bool) bool {
	own, watch := t.refresh.own, t.rollout.Watch
	if !own.Unchecked || t.Outgoing.Capacity(fleet.Instance.Serving) == 0 {
		return false
	}
	return grown && len(watch.Served) == 0 || t.group.Desired < own.Desired && own.Desired > t.rollout.Progress.Desired && len(watch.Booting) > 0
}

// isAboutToFail finds a refresh that Auto Scaling will soon give up on. That would leave its launches as a surplus, with the old instances unprotected.
func isAboutToFail(t *tick) bool {
	const margin = 8 * time.Minute
	r, since := t.rollout, t.refresh.own.IntendedAt
	if r.Watch.ProgressAt.After(since) {
		since = r.Watch.ProgressAt
	}
	failedSince := slices.ContainsFunc(r.Watch.FailedInstances, func(f spec.FailedInstance) bool { return f.At >= spec.OffsetOf(since, r.StartedAt) }) ||
		slices.ContainsFunc(t.seen.FailedLaunches, func(launch fleet.Activity) bool { return launch.At.After(since) })
	return failedSince && surplus(t) > 0 && t.now.Sub(since) >= refreshPatience-margin
}

// overruns finds a refresh that goes past its step, as it does if AWS counts a checkpoint otherwise than we took it to.
func overruns(t *tick) bool {
	beyond := t.quota().overrun(t.refresh.own.Desired)
	if beyond > 0 {
		t.note("the release was launched beyond the share of step %d, so the instance refresh was stopped", PositionOf(t.rollout).Step)
	}
	return beyond > 0
}

// mayOverrun finds a victim that its owner protects, and that the step no longer needs. The refresh would take it the moment that ends.
func mayOverrun(t *tick) bool {
	victims := t.Outgoing.Where(fleet.Among(t.refresh.own.Victims))
	return slices.ContainsFunc(victims, func(i fleet.Instance) bool { return i.Protected }) &&
		victims.Capacity(fleet.Any) > max(surplus(t), 0)+max(t.quota().shortfall(), 0)
}

// drift stops our refresh, which would go on towards settings that we have not planned for.
func drift(t *tick) bool {
	if t.group != nil && t.refresh.busy {
		waiting := t.rollout.Waiting
		cancelRefresh(t)
		t.rollout.Waiting = waiting
	}
	return false
}

func hold(t *tick) bool {
	served := awaitedServe(t)
	if served {
		t.stopHolding()
	}
	return served
}

// pause replaces nothing while it waits.
func pause(name string) func(*tick) bool {
	return func(t *tick) bool {
		t.waitFor("the %s to end, in %s", name, spec.Span(PauseLeft(t.rollout, t.now)))
		return false
	}
}

// launchWait is how long the group gets to launch a failed instance's replacement, which must be awaited too.
const launchWait = time.Minute

// goalServes tells whether the step's instances have all been seen serving, and enough of them serve now.
func goalServes(t *tick) bool {
	required := t.quota().required()
	unlaunched := t.Fresh.Capacity(fleet.Instance.Live) < required || !t.quota().early() && surplus(t) < 0
	if t.rollout.Progress.AwaitBefore.IsZero() && unlaunched && t.becomeShort() < launchWait {
		t.waitFor("the group to launch instances")
		return false
	}
	t.stopBeingShort()
	if !awaitedServe(t) {
		return false
	}
	if awaitDown(t) {
		return false
	}
	serving := t.Fresh.Capacity(t.serves)
	if serving < required-fleet.ChurnAllowance(required) {
		t.waitFor("capacity to serve: %d of %d does", serving, required)
		return false
	}
	if awaitBystanders(t, max(0, fleet.ChurnAllowance(t.group.Desired)-max(0, required-serving))) {
		return false
	}
	if len(tested(t)) == 0 && len(t.step().Gates) > 0 && !t.quota().noRoom() {
		// A step that bystanders fill needs no new instance, but its gates need one to look at.
		t.waitFor("an instance to serve")
		return false
	}
	return true
}

// awaitedServe tells whether every instance that was booting when the wait began has served.
func awaitedServe(t *tick) bool {
	t.becomeAwaiting()
	awaited := t.Staying.Where(func(i fleet.Instance) bool {
		boot, booting := t.rollout.Watch.Booting[i.ID]
		return booting && t.awaits(boot)
	})
	if len(awaited) > 0 && !waitsInVain(t, t.servesOrIsBystander) {
		t.waitFor("%s to serve, such as %s (%s)", spec.Count(len(awaited), "new instance"), awaited[0].ID, awaited[0].Condition())
	}
	return len(awaited) == 0
}

func (t *tick) awaits(boot spec.Boot) bool {
	before := t.rollout.Progress.AwaitBefore
	return !before.IsZero() && boot.Seen <= spec.OffsetOf(before, t.rollout.StartedAt)
}

// awaitAnomalous keeps a step from passing in the minutes before an anomaly would fail it.
func awaitAnomalous(t *tick) bool {
	if !failsOnAnomaly(t.rollout) || len(t.rollout.Watch.Anomalous) == 0 {
		return false
	}
	suspects := t.view().AnomalousSince(t.becomePassed())
	if len(suspects) > 0 {
		t.waitFor("the load balancer to find %s normal again", suspects)
	}
	return len(suspects) > 0
}

// awaitDown tells whether replacements that had served are down. Nothing more is traded, and no step passes, until they are made good.
func awaitDown(t *tick) bool {
	down := t.view().Down()
	if down > 0 && !waitsInVain(t, t.servesOrIsBystander) {
		t.waitFor("%s that stopped serving to be made good", spec.Count(down, "replacement"))
	}
	return down > 0
}
