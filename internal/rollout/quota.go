package rollout

import (
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// quota is the arithmetic of the current step.
type quota struct {
	fleet.Survey
	group    *fleet.Group
	percent  spec.Number
	progress spec.StepProgress
}

func (t *tick) quota() quota { return quota{t.Survey, t.group, t.step().Percent, t.rollout.Progress} }

// share is how much of a fleet a step covers, earlier steps included.
func share(percent spec.Number, capacity int) int { return (int(percent)*capacity + 99) / 100 }

// early tells whether the step leaves some of the fleet for a later one.
func (q quota) early() bool { return q.percent < 100 }

// capacity is the group's, as far as this step is concerned.
func (q quota) capacity() int { return min(q.progress.Desired, q.group.Desired) }

// filled tells whether the group has launched all of that capacity.
func (q quota) filled() bool { return q.group.Instances.Capacity(fleet.Instance.Live) >= q.capacity() }

// goal is the capacity that must be fresh for the step to be reached. It is a share of what the change concerns.
func (q quota) goal() int {
	concerned := q.capacity() - q.Staying.Capacity(q.Bystander)
	if concerned <= 0 && q.group.Desired > 0 && q.early() {
		// After a scale-out or with weights, bystanders may fill the capacity although others are still to go.
		return min(1, q.Outgoing.Capacity(fleet.Instance.Live))
	}
	return max(0, min(share(q.percent, concerned), concerned-q.Skipped.Capacity(fleet.Instance.Live)))
}

// shortfall is the capacity still to be replaced in this step.
func (q quota) shortfall() int {
	return min(q.goal()-q.Fresh.Capacity(fleet.Instance.Live), q.Outgoing.Capacity(fleet.Instance.Live))
}

// short tells whether the step needs another refresh.
func (q quota) short() bool {
	if !q.early() {
		return len(q.Outgoing) > 0
	}
	// A checkpoint is a whole percentage, so in a large fleet it cannot land exactly.
	closeEnough := len(q.Fresh) > 0 && (q.shortfall()*100 < q.capacity() || q.lastTry())
	return q.shortfall() > 0 && !closeEnough
}

// lastTry tells whether one more refresh that replaces nothing would be too many.
func (q quota) lastTry() bool { return q.progress.EmptyRefreshes >= maxEmptyRefreshes-1 }

// required is the fresh capacity that must serve. A step that is close enough needs only what it has.
func (q quota) required() int {
	if q.early() && q.shortfall() > 0 && q.filled() {
		return q.Fresh.Capacity(fleet.Instance.Live)
	}
	return q.goal()
}

// noRoom tells whether the release has no place to run.
func (q quota) noRoom() bool { return q.group.Desired <= q.Skipped.Capacity(fleet.Instance.Live) }

// beyond is the capacity that runs the release beyond an early step's share of the group as it is now.
func (q quota) beyond() int {
	if !q.early() || len(q.Outgoing) == 0 {
		return 0
	}
	return max(0, q.Fresh.Capacity(fleet.Instance.Live)-share(q.percent, q.group.Desired)-q.rounding())
}

// overrun is the capacity beyond the goal that neither a scale-out nor whole percentages explain.
func (q quota) overrun(mostDesired int) int {
	if !q.early() {
		return 0
	}
	grown := max(0, mostDesired-q.progress.Desired)
	return q.Fresh.Capacity(fleet.Instance.Live) - max(q.goal(), share(q.percent, q.progress.Desired)) - grown - 2*q.rounding() - q.capacity()/101
}

// rounding is how far weights can keep a group from an exact capacity.
func (q quota) rounding() (most int) {
	for _, instance := range q.group.Instances {
		most = max(most, instance.Weight-1)
	}
	return most
}

// moreToGo tells whether a running refresh will take out any more instances.
func (q quota) moreToGo() bool {
	return q.group.Instances.Capacity(fleet.Instance.Live) > q.group.Desired || !q.early() || q.shortfall() > 0
}

// checkpoint is the percentage at which a refresh reaches the goal. AWS does not say whether it counts the whole
// group or only the instances to be replaced, so it assumes the reading that cannot overshoot until it knows better.
func (q quota) checkpoint(wholeGroup, protecting bool) int {
	// The warm pool may count too, although it is replaced last.
	isWarm := func(i fleet.Instance) bool { return i.Stage == fleet.Warm }
	staleWarm, otherWarm := q.Outgoing.Capacity(isWarm), q.Warm.Capacity(isWarm)
	part, whole := q.shortfall(), q.Outgoing.Capacity(fleet.Instance.Live)+staleWarm
	if wholeGroup {
		matching := q.Staying.Capacity(q.Standard.Matches) + q.Warm.Capacity(q.Standard.Matches)
		if protecting {
			// What the refresh passes over counts as done.
			part, matching = q.group.Desired, q.Warm.Capacity(q.Standard.Matches)
		} else if q.lastTry() {
			// So may what the user has it ignore. Nothing protects the rest if it does not, so this is tried last.
			part += q.Skipped.Capacity(fleet.Instance.Live)
		}
		part, whole = part+matching, q.group.Desired+staleWarm+otherWarm
	}
	return min(max(part*100/max(whole, 1), 1), 99)
}
