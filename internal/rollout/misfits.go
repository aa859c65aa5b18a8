package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// A change of subnets or types keeps the release, so it would be green at once if nothing were stale.
// But the group may have replaced the instances that no longer fit before our first look, with ones that do not work or cannot launch.

// A choice is a subnet, a type, the template's own type, or a placement.
const (
	ownType   = "the template's type"
	placement = "placement:"
)

func choicesOf(launch spec.Launch) []string {
	choices := slices.Concat(launch.Subnets, launch.InstanceTypes, []string{placement + launch.PlacementGroup})
	if len(launch.InstanceTypes) == 0 {
		return append(choices, ownType)
	}
	return choices
}

// ruledOut returns those of the choices with which an instance would not fit.
func ruledOut(choices []string, launch spec.Launch) []string {
	offered := choicesOf(launch)
	return slices.DeleteFunc(slices.Clone(choices), func(choice string) bool {
		return slices.Contains(offered, choice) || launch.PlacementGroup == "" && strings.HasPrefix(choice, placement)
	})
}

func mayHaveLostMisfits(t *tick) bool {
	missing := t.group.Desired - t.group.Instances.Capacity(func(i fleet.Instance) bool { return i.Live() && !mayFailForItsKind(t, i) })
	unreplaced := missing > fleet.ChurnAllowance(t.group.Desired) || missing > 0 && len(t.Draining) > 0
	return len(t.rollout.Drops) > 0 && len(t.Outgoing) == 0 && (launchedInThisDeploy(t) || unreplaced || dropsAgain(t))
}

// mayFailForItsKind finds an instance that fails its checks, with no other of its type and zone to show that they can work.
func mayFailForItsKind(t *tick, instance fleet.Instance) bool {
	return instance.Failing && !instance.Carrying && !slices.ContainsFunc(t.Staying, func(peer fleet.Instance) bool {
		return peer.Serving() && peer.Type == instance.Type && peer.Zone == instance.Zone
	})
}

// looksLikeAScaleOut is true with no sign that a misfit has gone, beside instances that have run on these settings all along.
func looksLikeAScaleOut(t *tick) bool {
	return !slices.ContainsFunc(t.Draining, t.Standard.HasPinnedData) &&
		slices.ContainsFunc(t.Staying, func(i fleet.Instance) bool { return i.LaunchedBefore(t.rollout.Operation) })
}

// If such a change fails, its release stays accepted, and its rollback keeps what fits the wider template too.
// So a retry may find nothing stale, and only the ledger can tell that it has yet to pass.

func dropsAgain(t *tick) bool {
	return len(t.ledger().unprovedDrops(t.rollout.ReleaseDigest, t.group.Target)) > 0
}

func (l ledger) doubtWithout(release string, dropped []string, now time.Time) {
	if verdict := l.of(release); len(dropped) > 0 && l.accepted(release) {
		if len(verdict.UnprovedWithout) == 0 {
			verdict.UnprovedSince = l.Change.BeganAt
		}
		verdict.UnprovedWithout = slices.Compact(slices.Sorted(slices.Values(slices.Concat(verdict.UnprovedWithout, dropped))))
		l.write(verdict, cmp.Or(verdict.At, now))
	}
}

// unprovedDrops lists what the target lacks, and the release has not passed without.
func (l ledger) unprovedDrops(release string, target fleet.Target) []string {
	return ruledOut(l.of(release).UnprovedWithout, target.Launch())
}

func (l ledger) proveDrops(release string, target fleet.Target) {
	proved := l.unprovedDrops(release, target)
	l.amend(release, func(v *spec.Verdict) {
		v.UnprovedWithout = slices.DeleteFunc(slices.Clone(v.UnprovedWithout), func(choice string) bool { return slices.Contains(proved, choice) })
	})
}
