package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// checkRestored runs when the stack says that it has rolled back.
func (g *group) checkRestored() {
	if g.change == nil {
		return
	}
	defer g.endChange()
	defer func() { g.triggeredAt = g.change.triggeredBefore }()
	if g.attempt == nil || g.rollback == nil {
		if g.rollback != nil {
			g.unreached = &undone{g.change, g.rollback}
		}
		return
	}
	g.checkPin(g.settings().version())
	for _, instance := range g.allAbandoned() {
		g.outlivedTrigger[instance] = g.underAbandonedTrigger(instance)
		switch obstacle := g.obstacle(instance); {
		case obstacle == "":
			g.judge.violate(FalseRollback, "%s runs version %d, and nothing kept the rollback from removing it", instance.ID, instance.Launch.Version)
		case !g.admitsFailure():
			g.judge.violate(FalseRollback, "instances of the failed release remain since %s, and the result does not say so", obstacle)
		}
	}
	g.checkCapacityIsBack()
}

// admitsFailure tells whether the result says that the fleet was not restored. The deploy's own reason can know only of a thaw.
func (g *group) admitsFailure() bool {
	r := g.rollback
	return r.outcome != spec.RolledBack && (strings.Contains(r.told, "rollback left") || strings.Contains(r.told, "left running") ||
		strings.Contains(r.told, "cannot restore") || g.pinsTheFailedRelease() && strings.Contains(g.attempt.reason, "cannot restore"))
}

func (g *group) checkCapacityIsBack() {
	r, missing := g.rollback, g.missing()
	if missing == 0 || r.servedAtAnswer {
		return
	}
	died := g.weigh(func(i *autoscaling.Instance) bool {
		return g.predates(i) && !g.seemsToServe(i) && g.lives[i].stoppedAt.After(g.change.began)
	})
	switch obstacle := g.obstacleToAll(); {
	case died >= missing && (g.admitsFailure() || strings.Contains(r.told, "stopped serving")):
	case g.admitsFailure() && g.returnsToTheSameFailingLaunch():
		// Nothing better can be launched.
	case obstacle == "":
		g.judge.violate(FalseRollback, "%d of the %d that served at the start are missing", missing, g.change.found)
	case !g.admitsFailure():
		g.judge.violate(FalseRollback, "capacity is missing since %s, and the result does not say so", obstacle)
	}
}

func (g *group) returnsToTheSameFailingLaunch() bool {
	if g.rollback.reverse == nil {
		return false
	}
	back, tried := g.rollback.reverse.Spec, g.attempt.leg.Spec
	same := g.judge.content.releaseOf(back) == g.attempt.release && back.Launch.PlacementGroup == tried.Launch.PlacementGroup &&
		slices.Equal(back.Launch.InstanceTypes, tried.Launch.InstanceTypes) && slices.Equal(back.Launch.Subnets, tried.Launch.Subnets)
	return same && slices.ContainsFunc(g.History(), func(i *autoscaling.Instance) bool {
		behaviour := i.Machine().Behaviour
		return !g.stale(i) && (g.lives[i].failed || behaviour.NeverHealthy || behaviour.CrashAfter > 0 || behaviour.LaunchError != "")
	})
}

// missing is how much of the capacity that the change found does not serve, as far as can be seen.
// An old instance that EC2 or a health check took, and whose successor has not had its time, is not the deploy's loss.
func (g *group) missing() int {
	if g.attempt == nil {
		return 0
	}
	serving, churned, booting := 0, 0, g.Desired()-g.weigh(always)
	for instance, seen := range g.lives {
		switch ended := instance.Ended; {
		case instance.Warm():
		case g.seemsToServe(instance) && (!seen.ended || ended.Reason == autoscaling.ForInterruption || ended.Reason == autoscaling.ForHealth):
			serving += instance.Weight
		case live(instance) && g.booting(instance):
			booting += instance.Weight
		case ended.At.After(g.change.began) && !g.abandoned(instance) && !seen.firstServedAt.IsZero() && !takenByUs(instance) && ended.Reason != autoscaling.ForCapacity:
			churned += instance.Weight
		}
	}
	found := g.change.found
	return max(0, found-churn(found)-g.rounding()-serving-min(churned, max(booting, 0)))
}

// obstacle is the judge's own finding of why an abandoned instance could not be removed.
func (g *group) obstacle(instance *autoscaling.Instance) string {
	switch {
	case instance.ProtectedByOwner() || !g.rollback.endedAt.IsZero() && g.rollback.endedAt.Sub(g.lives[instance].ownerReleasedAt) < readDelay ||
		instance.State() == autoscaling.Standby:
		return "their owner keeps them"
	case bool(cmp.Or(g.rollback.reverse, g.leg).Spec.Options.Freeze) && !ours(instance.Launched.Refresh):
		return "the fleet is frozen"
	}
	return g.obstacleToAll()
}

func (g *group) suspended() bool {
	return g.Suspended(autoscaling.Launch) || g.Suspended(autoscaling.Terminate)
}

func (g *group) slowToLeave(instance *autoscaling.Instance) bool {
	return instance.Leaving() && instance.State() != autoscaling.Terminated && g.since(instance.Ended.At) >= longTermination
}

// legsTime is the least that each leg that the deploy reached gives its rollback, and longTermination as long as it may go without progress.
const legsTime, longTermination = 50 * time.Minute, 30 * time.Minute

func (g *group) obstacleToAll() string {
	since := g.rollback.began
	if g.pinnedAt.After(since) {
		since = g.pinnedAt
	}
	switch {
	case g.pinsTheFailedRelease():
		return "the old template pins that release"
	case g.suspended() || g.rollback.suspendedAtAnswer:
		return "someone has suspended the group's processes"
	case g.attempt != nil && g.since(g.rollback.began) >= time.Duration(1+g.attempt.laterLegs)*legsTime && slices.ContainsFunc(g.History(), g.slowToLeave):
		return "a drain or a termination hook has outlasted the rollback's time"
	case g.cannotLaunch(since):
		return "the old release cannot be launched"
	case slices.ContainsFunc(g.History(), func(i *autoscaling.Instance) bool {
		tried := i.Launched.At.After(g.rollback.began) || !g.predates(i) && i.Ended.At.After(g.rollback.began)
		return tried && !g.abandoned(i) && (g.lives[i].failed || i.Ended.Reason == autoscaling.ForLaunchFailure && !i.Ended.ByFunction || i.Machine().Behaviour.NeverHealthy)
	}):
		return "the old release does not work"
	case g.leg.Type == cloudformation.Delete && g.leg.Outcome == cloudformation.Failed && g.judge.wedgeIsRight != "":
		return g.judge.wedgeIsRight
	}
	return ""
}

// cannotLaunch tells whether the latest launch failed, and was tried since a time. One that a later launch got past is no obstacle.
func (g *group) cannotLaunch(since time.Time) bool {
	for _, activity := range slices.Backward(g.Activities()) {
		if isLaunch(activity) {
			return launchFailed(activity) && !activity.StartTime.Before(since)
		}
	}
	return false
}

func isLaunch(activity autoscaling.Activity) bool {
	return strings.HasPrefix(activity.Description, "Launching")
}

func launchFailed(activity autoscaling.Activity) bool {
	return isLaunch(activity) && activity.StatusCode == "Failed"
}
