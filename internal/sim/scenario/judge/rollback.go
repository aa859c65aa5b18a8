package judge

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// rollback is the undoing of a change, through any continuations.
type rollback struct {
	// heardAt is when a rollout that was still running could first know. Until then a refresh of ours is the deploy's.
	began, heardAt time.Time
	// endedAt is when an answer first had an outcome.
	endedAt  time.Time
	exchange exchange
	// reverse is the latest reverse Update, if one came.
	reverse *Leg
	// told is all that the rollback's answers said, and outcome the latest that one gave.
	told    string
	outcome spec.Outcome
	// servedAtAnswer is set if the capacity was back at the answer that ended it, and suspendedAtAnswer if no refresh could run then.
	servedAtAnswer, suspendedAtAnswer bool
	// idleSince is when nothing was last in motion, with work to do.
	idleSince time.Time
	// leftAtWedge is how many abandoned instances there were when it last failed.
	leftAtWedge int
}

func (g *group) beginRollback() {
	if g.change == nil || g.rollback != nil {
		return
	}
	now := g.judge.now()
	// A replacement that serves already pays for one instance that goes.
	g.rollback = &rollback{began: now, exchange: exchange{since: now, taken: min(0, g.Desired()-g.Serving())}}
	if attempts := g.change.attempts; len(attempts) > 0 {
		g.attempt = attempts[len(attempts)-1]
	}
	if a := g.running(); a != nil {
		a.endedAt = now
	} else if g.attempt == nil || !g.attempt.cutOff {
		g.rollback.heardAt = now
	}
}

func (r *rollback) requested(leg *Leg) {
	r.heardAt = cmp.Or(r.heardAt, leg.Issued)
	if leg.Type == cloudformation.Update {
		r.reverse = leg
	}
}

func (r *rollback) answered(leg *Leg, now time.Time) {
	for _, answer := range leg.Answers {
		r.told += answer.Reason + " " + answer.Data[spec.AttrNotes] + " "
		if outcome := answer.Data[spec.AttrOutcome]; outcome != "" {
			r.outcome, r.endedAt = spec.Outcome(outcome), cmp.Or(r.endedAt, now)
		}
	}
}

// abandoned tells whether the failed change brought the instance in.
func (g *group) abandoned(instance *autoscaling.Instance) bool {
	r, content := g.rollback, &g.judge.content
	if g.predates(instance) || instance.Launch.TemplateID == "" {
		return false
	}
	if by := instance.Launched.Refresh; by != nil && !ours(by) && by.Status().Active() {
		// What someone else's refresh goes on launching is not the deploy's.
		return false
	}
	if g.underAbandonedTrigger(instance) {
		return true
	}
	if g.pinsTheFailedRelease() {
		// A fleet that ran the release already, and whose rollout succeeded, is as it was.
		asItWas := g.attempt.converged && g.attempt.data[spec.AttrOutcome] != ""
		return ours(instance.Launched.Refresh) || !bool(g.attempt.options().Freeze) && !asItWas
	}
	if r.reverse != nil && len(r.reverse.Spec.Launch.Templates) > 0 {
		return !content.fits(instance, r.reverse.Spec.Launch)
	}
	return slices.Contains(g.Outdated(), instance) && !content.launchedAs(instance, g.pinned())
}

func (g *group) underAbandonedTrigger(instance *autoscaling.Instance) bool {
	return g.triggeredAt.After(g.change.began) && instance.Launched.At.After(g.triggeredAt) && instance.Launched.At.Before(g.rollback.began)
}

func (g *group) pinned() []spec.Template {
	return []spec.Template{{ID: g.Pin().LaunchTemplateID, Version: g.Pin().Version}}
}

// pinsTheFailedRelease tells whether the template that the stack returns to launches the very release that failed, as after a freeze.
func (g *group) pinsTheFailedRelease() bool {
	reverse := g.rollback.reverse
	return reverse != nil && g.attempt != nil && g.attempt.release != g.accepted && g.judge.content.releaseOf(reverse.Spec) == g.attempt.release
}

// checkRollbackVictim sees that a rollback takes nothing from before the change, wherever the two can be told apart.
func (g *group) checkRollbackVictim(instance *autoscaling.Instance) {
	r, by := g.rollback, instance.Ended.Refresh
	if r == nil || g.attempt == nil || !ours(by) || r.heardAt.IsZero() || by.RequestedAt.Before(r.heardAt) || !g.predates(instance) || instance.Warm() {
		return
	}
	if g.weigh(g.predates) >= g.Desired() {
		// After a scale-in it had to go anyway.
		return
	}
	matches := bool(*by.Preferences.SkipMatching) && instance.Launch.TemplateID == g.Pin().LaunchTemplateID && strconv.Itoa(instance.Launch.Version) == g.Pin().Version
	if matches || g.attempt.protectable && instance.Ended.WasServing {
		g.judge.violate(RollbackOverdid, "%s of version %d", instance.ID, instance.Launch.Version)
	}
}

// checkWedge accepts a failed rollback only if the scenario says why, and instances of the failed release remain.
func (j *Judge) checkWedge(root *cloudformation.Stack, groups []*group) {
	left, leftBefore := 0, 0
	for _, g := range groups {
		if r := g.rollback; r != nil {
			leftBefore += r.leftAtWedge
			r.leftAtWedge = len(g.allAbandoned())
			left += r.leftAtWedge
		}
	}
	switch {
	case j.wedgeIsRight == "":
		j.violate(Wedged, "it is %s", root.Status)
	case j.anotherResourceFailed && !j.ourResourceFailed:
	case left == 0 && !slices.ContainsFunc(groups, (*group).justLostAnAbandoned):
		j.violate(Wedged, "it is %s, although no instance of the failed release remains", root.Status)
	case leftBefore > 0 && left >= leftBefore:
		j.violate(Wedged, "it is %s again, and the continuation left %d of %d instances of the failed release", root.Status, left, leftBefore)
	}
}

// justLostAnAbandoned tells whether a health check took one so late that the handler's last read may still have shown it.
func (g *group) justLostAnAbandoned() bool {
	return g.rollback != nil && slices.ContainsFunc(g.History(), func(i *autoscaling.Instance) bool {
		return i.Ended.Reason == autoscaling.ForHealth && g.since(i.Ended.At) < readDelay && g.abandoned(i)
	})
}

func (g *group) allAbandoned() []*autoscaling.Instance {
	return slices.DeleteFunc(g.Instances(), func(i *autoscaling.Instance) bool { return !g.abandoned(i) })
}
