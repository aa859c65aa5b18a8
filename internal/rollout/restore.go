package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// leaveRestoring ends a rollback as soon as what the failed deploy brought in is gone, whatever else has failed.
func leaveRestoring(t *tick) bool {
	switch serving, required := restoredCapacity(t); {
	case len(t.Outgoing) == 0 && !t.refresh.busy && serving >= required:
		t.kind().succeed(t)
	case t.refresh.foreign != nil && len(t.Outgoing) > 0:
		// It may still be launching the abandoned release, and those failures are not the rollback's.
		t.rollout.Watch.LaunchesFrom = t.now
		t.becomeYielding()
	case len(t.Outgoing) > 0 && !t.refresh.busy && len(t.seen.ShortPeers) > 0:
		return t.failed(view.peersStayShort)
	default:
		return false
	}
	return true
}

func restore(t *tick) bool {
	replaceOverdue(t)
	switch {
	case len(t.Outgoing) == 0 && t.refresh.busy:
		t.stopHolding()
		cancelRefresh(t)
	case len(t.Outgoing) == 0:
		serving, required := restoredCapacity(t)
		t.waitFor("capacity to serve: %d of %d does", serving, required)
		return waitsInVain(t, fleet.Instance.Serving)
	case t.refresh.busy:
		narrowIfRefused(t)
		return supervise(t)
	case terminateIdleOutgoing(t):
		t.waitFor("%s that never served to leave", spec.Count(len(t.effects.Terminate), "instance"))
	case awaitsResume(t):
		t.waitFor("the group's suspended processes to be resumed")
	case t.rollout.Progress.Held:
		return hold(t)
	case len(t.seen.ShortPeers) > 0:
		t.waitFor("ordered group %s to serve again", strings.Join(t.seen.ShortPeers, " and "))
	default:
		return replaceMore(t)
	}
	return false
}

// resumeWait is how long a rollback hopes that a suspension is a short one, before it wedges the stack.
const resumeWait = 2 * time.Minute

func awaitsResume(t *tick) bool {
	blocked := t.view().blocked()
	return blocked != nil && blocked.Code == spec.CodeSuspended && t.now.Sub(t.rollout.Watch.ProgressAt) < resumeWait
}

// narrowIfRefused gives up on one big batch when the account has no room for it.
func narrowIfRefused(t *tick) {
	own, watch := t.refresh.own, &t.rollout.Watch
	refused := slices.ContainsFunc(t.seen.FailedLaunches, func(launch fleet.Activity) bool { return !launch.Abandoned && launch.At.After(own.IntendedAt) })
	if refused && len(watch.Booting) == 0 && own.Preferences.MaxHealthy > t.group.Healthy(t.rollout.Options).Max {
		watch.Crowded, t.refresh.cancelled = true, true
	}
}

// terminateWait is how long a rollback relies on terminating idle instances before it uses a refresh for them.
const terminateWait = time.Minute

// terminateIdleOutgoing removes the abandoned release's instances that do not serve. That costs no
// capacity, and unlike a refresh it cannot take other instances along. It reports whether to wait for that.
func terminateIdleOutgoing(t *tick) (wait bool) {
	for _, instance := range t.Outgoing {
		// A rollback that attaches a target group again leaves every instance registering with it.
		if instance.Stage == fleet.Pending || instance.Failing && !instance.Carrying {
			wait = terminate(t, instance) || wait
		}
	}
	return wait && t.now.Sub(t.rollout.StartedAt) <= settleTime+terminateWait
}

// restoredCapacity never demands a healthier fleet than the deploy found, nor that an old host come back to life.
func restoredCapacity(t *tick) (serving, required int) {
	serving = t.Staying.Capacity(fleet.Instance.Serving) + t.Skipped.Capacity(fleet.Instance.Serving)
	if found := t.record.Change.Found; found != nil {
		required = int(found.Share * float64(min(found.Desired, t.group.Desired)))
	}
	dead := deadOldHosts(t).Capacity(fleet.Any)
	return serving, min(required, t.group.Desired-dead) - fleet.ChurnAllowance(required)
}

// deadOldHosts are from before the deploy, and Auto Scaling will not replace them.
func deadOldHosts(t *tick) fleet.Instances {
	return t.Staying.Where(func(i fleet.Instance) bool {
		return t.Bystander(i) && i.Failing && t.group.Unchecked() && !t.group.StatusChecks
	})
}

// oldReleaseHealth is measured before the first attempt, as the bar for a rollback.
func oldReleaseHealth(t *tick, lostMisfits bool) *spec.Health {
	found, patience := &spec.Health{Desired: t.group.Desired, Share: 1}, t.view().Patience()
	// A target group that this very deploy attached has not checked anything yet.
	served := func(i fleet.Instance) bool {
		established := i.Details != nil && t.now.Sub(i.Details.LaunchedAt) > patience
		return i.Serving() || i.Stage == fleet.InService && i.Healthy && (i.Carrying || established && !i.Failing)
	}
	old := t.Outgoing
	if lostMisfits {
		if old = t.Staying.Where(func(i fleet.Instance) bool { return predates(t.record.Change, i) }); len(old) == 0 {
			return found
		}
	}
	// The deploy may have raised the capacity, so a group that is not full says nothing of the old release.
	if live := old.Capacity(fleet.Instance.Live); live > 0 {
		found.Share = float64(old.Capacity(served)) / float64(live)
	} else {
		found.Share = 0
	}
	return found
}

func oldReleaseWasBroken(record *spec.Record) bool {
	found := record.Change.Found
	return found != nil && found.Share < 0.5
}

// peerWait is how long a rollback waits for an ordered group to be whole, before it leaves its own as it is.
const peerWait = 15 * time.Minute

func (v view) peersStayShort() *spec.Failure {
	if v.Now.Sub(v.Memory.ProgressAt) < peerWait && v.Stalled() == nil {
		return nil
	}
	return &spec.Failure{
		Code:      spec.CodeStalled,
		Cause:     "ordered group " + strings.Join(v.Seen.ShortPeers, " and ") + " stayed short of capacity, and terminating first would have cost the quorum",
		Fix:       "deploy again once it serves",
		Unrelated: true,
	}
}
