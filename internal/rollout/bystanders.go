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
		if instance.LaunchedBefore(before) && len(watch.Bystanders) < maxBystanders {
			watch.Bystanders = append(watch.Bystanders, instance.ID)
		}
	}
	t.SetAside(watch.Bystanders)
}

// servesOrIsBystander is for a wait for new instances, which no bystander can end.
func (t *tick) servesOrIsBystander(instance fleet.Instance) bool {
	return instance.Serving() || instance.Live() && t.Bystander(instance)
}

// awaitBystanders tells whether the last step lacks more capacity, for bystanders that do not serve, than it can spare.
func awaitBystanders(t *tick, spare int) bool {
	if t.quota().early() {
		return false
	}
	seen := t.view()
	idle, spare := seen.IdleBystanders(), spare+max(surplus(t), 0)
	if idle.Capacity(fleet.Any) <= spare {
		return false
	}
	t.waitFor("%s from before the deploy to serve, such as %s (%s)", spec.Count(len(idle), "instance"), idle[0].ID, idle[0].Condition())
	dead, served := seen.DeadBystanders(), len(t.Fresh.Where(t.serves))
	if len(t.rollout.Watch.IdleBystanders) > len(dead) {
		// Each has a deadline of its own.
		t.restartStallClock()
	}
	// Until a new instance has passed the same checks, they may be ones that only a leader passes.
	mustStay := func(i fleet.Instance) bool { return served == 0 || i.Carrying || keptByOwner(t, i) }
	if kept := dead.Where(mustStay); kept.Capacity(fleet.Any) > spare {
		t.becomeStopping(cannotReplace(kept, "from before the deploy"))
	} else {
		// What ails them may not be theirs alone, so no more go at once than new ones serve.
		dead = dead.Where(func(i fleet.Instance) bool { return !mustStay(i) })
		replaceDead(t, dead[:min(len(dead), served)])
	}
	return true
}

// replaceDead does what Auto Scaling does not with only EC2 health checks.
func replaceDead(t *tick, dead fleet.Instances) {
	for _, instance := range dead {
		if terminate(t, instance) {
			t.restartAwaiting()
			t.restartStallClock()
			t.note("terminated instances from before the deploy that had stopped serving, so that others take their place")
		}
	}
}

func cannotReplace(kept fleet.Instances, which string) *spec.Failure {
	return &spec.Failure{
		Code:     spec.CodeStalled,
		Cause:    "the group is short of capacity, for " + spec.Count(len(kept), "instance") + " " + which + " that failed health checks",
		Instance: kept[0].ID,
		Message:  kept[0].Condition(),
		Fix: "mend or terminate the instance, or lift any scale-in protection, and deploy again; " +
			"if only a leader passes that target group by design, list it in IgnoredTargetGroups",
	}
}
