package judge

import (
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// orders are what operators told one attempt. Each excuses only what its verb says.
type orders struct {
	expedited bool
	promoted  map[spec.StepWait]bool
	// waivedAt is when a gate or the bake was first waived, and pausedAt when the pause in force began.
	waivedAt, pausedAt time.Time
	// doubtful means that the only waiver is an early order, which a deploy that never reached the rollout may have used up.
	doubtful bool
	// early means that one for the next rollout came while this one's request was open.
	early bool
}

// Ordered is told of each order as it is written.
func (j *Judge) Ordered(groupName string, order spec.Order) {
	g := j.named(groupName)
	switch {
	case g == nil:
	case order.Rollout == "" && order.Verb == spec.VerbExpedite:
		g.expeditesNext, g.expediteGivenAt = &order, j.now()
		if a := g.running(); a != nil {
			// Its request is on its way to the handler, or its failure to the last leg.
			sure := !a.orders.waivedAt.IsZero() && !a.orders.doubtful
			g.take(order)
			a.orders.early, a.orders.doubtful = true, !sure
		}
	case g.running() != nil:
		g.take(order)
	}
}

// takeEarlyOrder gives an order to the first attempt after it, and to no other.
func (g *group) takeEarlyOrder() {
	if order := g.expeditesNext; order != nil && g.judge.began[g.root].Sub(g.expediteGivenAt) <= spec.OrderLife {
		g.take(*order)
		g.attempt.orders.doubtful = g.endedAt.After(g.expediteGivenAt)
	}
	g.expeditesNext = nil
}

func (g *group) take(order spec.Order) {
	a, now := g.attempt, g.judge.now()
	given := &a.orders
	waives := false
	switch {
	case order.Release != "" && order.Release != a.options().Release:
	case order.Verb == spec.VerbPause && given.pausedAt.IsZero():
		given.pausedAt = now
	case order.Verb == spec.VerbResume, order.Verb == spec.VerbPromote && order.Wait == nil:
		given.pausedAt = time.Time{}
	case order.Verb == spec.VerbPromote:
		if given.promoted == nil {
			given.promoted = map[spec.StepWait]bool{}
		}
		given.promoted[*order.Wait], waives = true, order.Wait.Gate > 0 || order.Wait.Step == len(a.options().Steps)
	case order.Verb == spec.VerbExpedite:
		given.expedited, given.pausedAt, waives = true, time.Time{}, true
	}
	given.doubtful = given.doubtful && !waives
	if waives && given.waivedAt.IsZero() {
		given.waivedAt = now
	}
}

// excuses tells whether the attempt need not wait out a pause, a gate or the bake.
func (a *attempt) excuses(wait spec.StepWait) bool {
	return a.returning || a.orders.expedited || a.orders.promoted[wait]
}

// checkPause is called when our refresh launches an instance or takes one out.
func (g *group) checkPause() {
	if a := g.running(); a != nil && !a.orders.pausedAt.IsZero() && g.since(a.orders.pausedAt) > g.judge.blindness() {
		g.judge.violate(OrderIgnored, "our refresh is still replacing instances, although the rollout was paused")
	}
}

// settleDoubt holds a result that owns up to no waiver to all of its gates.
func (a *attempt) settleDoubt() {
	if a.orders.doubtful && !a.saysWaived() {
		a.orders.expedited, a.steps.opened = false, 0
	}
}

// objectionsFromOrders judges a SUCCESS. An order that came as the rollout ended may have gone unseen.
func (g *group) objectionsFromOrders(leg *Leg) (objections []Violation) {
	a := g.attempt
	seen := func(at time.Time) bool { return !at.IsZero() && g.firstTry(leg).Sub(at) > g.judge.blindness() }
	if seen(a.orders.pausedAt) {
		objections = append(objections, Violation{OrderIgnored, "it is green, although it was paused"})
	}
	if notes := a.data[spec.AttrNotes]; seen(a.orders.waivedAt) && !a.orders.doubtful && !a.saysWaived() && !strings.Contains(notes, "ignored, as") {
		objections = append(objections, Violation{UnprovedGreen, "a gate or the bake was waived, and no note says that the release is untested"})
	}
	if a.steps.uncompared && !a.saysWaived() {
		objections = append(objections, Violation{UnprovedGreen, "a gate had nothing to compare with, and no note says that the release is untested"})
	}
	return objections
}

func (a *attempt) saysWaived() bool {
	notes := a.data[spec.AttrNotes]
	return !a.orders.waivedAt.IsZero() && (strings.Contains(notes, "untested: expedited") || strings.Contains(notes, "untested: promoted")) ||
		a.steps.uncompared && strings.Contains(notes, "untested: gate")
}

// pass is a release that has proved itself, on certain types and subnets.
type pass struct {
	release        release
	types, subnets []string
}

func (g *group) notePass(a *attempt) {
	g.passes = append(g.passes, pass{a.release, a.leg.Spec.Launch.InstanceTypes, a.leg.Spec.Launch.Subnets})
}

// mayReturnFast tells whether the user asked for that, and the release has passed and not failed since.
func (g *group) mayReturnFast(a *attempt) bool {
	return bool(a.options().FastReturn) && g.hasPassed(a)
}

func (g *group) hasPassed(a *attempt) bool {
	launch := a.leg.Spec.Launch
	return (!g.disproved[a.release] || a.release == g.accepted) && slices.ContainsFunc(g.passes, func(p pass) bool {
		return p.release == a.release && slices.Equal(p.types, launch.InstanceTypes) && slices.Equal(p.subnets, launch.Subnets)
	})
}
