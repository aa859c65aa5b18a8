package judge

import (
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// undone is a change that was rolled back before it reached the rollout. The stack cannot wait for its instances to go.
type undone struct {
	change   *change
	rollback *rollback
}

// watchedBefore tells whether the stack's stable template has a rollout, of a version that promises anything for such a change.
func (g *group) watchedBefore() bool {
	return g.leg != nil && g.leg.Spec.Options.Protection != "" && len(g.judge.cloud.CloudFormation.Stack(g.StackID).Resources(spec.ResourceType)) > 0
}

// lookoutPromises tells whether the change was frozen or reached no rollout, where instances can be protected.
func (g *group) lookoutPromises() bool {
	if a := g.attempt; a != nil {
		return bool(a.options().Freeze) && a.protectable && !g.change.repinnedAt.IsZero()
	}
	if !g.watchedBefore() || bool(g.leg.Spec.Options.Freeze) {
		return false
	}
	protection := g.leg.Spec.Options.Protection
	return protection == spec.ProtectionOn || protection == spec.ProtectionAuto && g.suitsProtection(g.leg)
}

// checkUnwatchedShrink demands that the rollback's scale-in takes the abandoned instances first, although no rollout was running.
func (g *group) checkUnwatchedShrink(instance *autoscaling.Instance) {
	if g.rollback == nil || !g.predates(instance) || instance.Ended.Reason != autoscaling.ForCapacity || !instance.Ended.WasServing {
		return
	}
	if proven := g.weigh(g.predates); g.lookoutPromises() && proven < g.Desired()-g.rounding() && g.weigh(g.abandoned) > g.rounding() {
		g.judge.violate(ProvenScaledIn, "the rollback's shrink left %d proven instances for a capacity of %d", proven, g.Desired())
	}
}

// checkUnreachedRestored runs once every loop has ended.
func (g *group) checkUnreachedRestored() {
	last := g.unreached
	if g.unreached = nil; last == nil || g.change != nil || !g.watchedBefore() {
		return
	}
	g.change, g.rollback = last.change, last.rollback
	defer g.endChange()
	for _, instance := range g.allAbandoned() {
		if g.obstacle(instance) == "" {
			g.judge.violate(FalseRollback, "%s runs version %d of a deploy that never reached the rollout", instance.ID, instance.Launch.Version)
		}
	}
}
