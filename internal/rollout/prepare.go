package rollout

import (
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// settleTime is how long reads may take to show what CloudFormation just did to the group.
const settleTime = time.Minute

func prepare(t *tick) bool {
	if t.refresh.busy {
		// It belongs to the rollout that this one supersedes.
		cancelRefresh(t)
		return false
	}
	return t.kind().prepare(t)
}

// groupIsKnown tells whether both Auto Scaling and EC2 show the group's instances.
func groupIsKnown(t *tick) bool {
	return t.group != nil && !slices.ContainsFunc(t.group.Instances, func(i fleet.Instance) bool { return i.Stage == fleet.InService && i.Details == nil })
}

// awaitReads reports whether it is worth waiting for reads that are not current.
func awaitReads(t *tick, current bool) bool {
	if current || t.now.Sub(t.rollout.StartedAt) >= settleTime {
		return false
	}
	t.waitFor("the group to show its new settings")
	return true
}

// takeStock writes down what every plan starts from.
func takeStock(t *tick, reasons []spec.Reason) {
	r := t.rollout
	r.TargetDigest, r.ReleaseDigest = fleet.Digest(t.group.Target), t.Standard.ReleaseDigest(t.record.TriggerDigests)
	explain(r, reasons)
	r.Images = t.Standard.Images()
	r.ToReplace = len(t.Outgoing)
	t.count()
	t.restartStallClock()
	r.Watch.LaunchesFrom, r.Watch.FewestLeft = t.now, len(t.Outgoing)
	// EC2 must be asked on every tick only if an instance is stale for what EC2 alone knows. Later ones fit by construction.
	r.Watch.NeedsDetails = slices.ContainsFunc(t.group.Instances, func(instance fleet.Instance) bool {
		return len(t.Standard.LaunchDifferences(instance)) == 0 && len(t.Standard.Stale(instance)) > 0
	})
}

func explain(r *spec.Rollout, reasons []spec.Reason) { r.Reasons, r.Why = reasons, spec.Words(reasons) }

// maxAbandoned bounds the versions remembered through a long run of failed attempts.
const maxAbandoned = 200

func withTemplates(list, more []spec.Template) []spec.Template {
	for _, template := range more {
		if !fleet.Pins(list, template) {
			list = append(list, template)
		}
	}
	return slices.Clone(list[max(0, len(list)-maxAbandoned):])
}

func triggerDigests(triggers map[string]string) map[string]string {
	if len(triggers) == 0 {
		return nil
	}
	digests := make(map[string]string, len(triggers))
	for name, value := range triggers {
		digests[name] = fleet.Digest(value)
	}
	return digests
}
