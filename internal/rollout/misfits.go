package rollout

import (
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A change of subnets or types keeps the release, so it would be green at once if nothing were stale.
// But the group may have replaced the instances that no longer fit before our first look, with ones that do not work or cannot launch.

func narrows(old, next spec.Launch) bool {
	drops := func(had, has []string) bool {
		return slices.ContainsFunc(had, func(item string) bool { return !slices.Contains(has, item) })
	}
	// Without overrides, the type is the template's.
	return drops(old.Subnets, next.Subnets) || drops(old.InstanceTypes, next.InstanceTypes) ||
		len(old.InstanceTypes) == 0 && len(next.InstanceTypes) > 0 || next.PlacementGroup != "" && next.PlacementGroup != old.PlacementGroup
}

// triesAgain finds a change after one that did not pass. A rollback keeps the instances that fit the wider template too, so none need be stale.
func triesAgain(t *tick) bool {
	tried := t.record.TriedShapeDigest
	return tried == shapeOf(t.group.Target) || tried != "" && t.rollout.Narrows
}

func mayHaveLostMisfits(t *tick) bool {
	missing := -surplus(t)
	unreplaced := missing > fleet.ChurnAllowance(t.group.Desired) || missing > 0 && len(t.Draining) > 0
	return t.rollout.Narrows && len(t.Outgoing) == 0 && (launchedInThisDeploy(t) || unreplaced)
}

// looksLikeAScaleOut is true with no sign that a misfit has gone, beside instances that have run on these settings all along.
func looksLikeAScaleOut(t *tick) bool {
	return !slices.ContainsFunc(t.Draining, t.Standard.HasPinnedData) &&
		slices.ContainsFunc(t.Staying, func(i fleet.Instance) bool { return i.LaunchedBefore(t.rollout.Operation) })
}
