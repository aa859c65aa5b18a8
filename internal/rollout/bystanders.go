package rollout

import (
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Bystanders prove nothing of a release and count for nothing against it, but they are part of the capacity that must serve.

// maxBystanders keeps the record small. Any beyond it count as new.
const maxBystanders = 5000

// setBystandersAside takes the instances that stay and were launched before a time.
func setBystandersAside(t *tick, before time.Time) {
	watch := &t.rollout.Watch
	for _, instance := range t.Staying {
		earlier := instance.Details != nil && instance.Details.LaunchedAt.Before(before)
		if earlier && len(watch.Bystanders) < maxBystanders {
			watch.Bystanders = append(watch.Bystanders, instance.ID)
		}
	}
	t.SetAside(watch.Bystanders)
}

// awaitBystanders tells whether the whole fleet is short of its capacity for bystanders that do not serve.
// With only EC2 health checks nothing else would replace a dead one.
func awaitBystanders(t *tick) bool {
	q, seen := t.quota(), t.view()
	idle, allowance := seen.IdleBystanders(), fleet.ChurnAllowance(q.capacity())
	serving := t.Staying.Capacity(t.serves) + t.Skipped.Capacity(fleet.Instance.Live)
	if q.early() || len(idle) == 0 || serving >= q.capacity()-allowance {
		return false
	}
	// Unless another serves, what ails them may not be theirs alone.
	if t.Staying.Capacity(t.serves) > 0 {
		for _, instance := range seen.DeadBystanders() {
			if terminate(t, instance) {
				t.note("terminated instances from before the deploy that had stopped serving, so that others take their place")
			}
		}
	}
	t.waitFor("%s from before the deploy to serve, such as %s (%s)", spec.Count(len(idle), "instance"), idle[0].ID, idle[0].Condition())
	return true
}
