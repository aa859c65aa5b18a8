package rollout

import (
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// terminateWait is how long a rollback relies on terminating idle instances before it uses a refresh for them.
const terminateWait = time.Minute

// restore is a rollback's one wave. It has no alarms, gates or bake, and ends as soon as
// what the failed deploy brought in is gone, even if a refresh would go on.
func (s *step) restore() {
	progress := &s.rollout.Progress
	serving, required := s.staying.capacity(Instance.Serving)+s.skipped.capacity(Instance.Serving), s.restoredCapacity()
	if len(s.outgoing) == 0 && !s.refresh.busy && serving >= required {
		if !s.failed(leftWithoutARecord) {
			s.succeed(spec.RolledBack)
		}
		return
	}
	if s.refresh.foreign != nil && len(s.outgoing) > 0 {
		// It may still be launching the abandoned release, and those failures are not the rollback's.
		s.rollout.Watch.LaunchesFrom = s.now
		if !s.failed(refreshEnded, outOfTime) {
			s.yieldToForeign()
		}
		return
	}
	if s.failed(launchFailed, overBudget, refreshEnded, stalled, outOfTime) {
		return
	}
	if !oldReleaseWasBroken(s.record) {
		s.replaceOverdue()
	}
	switch {
	case len(s.outgoing) == 0 && s.refresh.busy:
		progress.Held = false
		s.cancelRefresh()
	case len(s.outgoing) == 0:
		s.waitFor("capacity to serve: %d of %d does", serving, required)
	case !s.refresh.busy && s.terminateIdleOutgoing():
		s.waitFor("%s that never served to leave", count(len(s.actions.Terminate), "instance"))
	default:
		s.converge()
	}
}

// terminateIdleOutgoing removes the abandoned release's instances that do not serve. That costs no
// capacity, and unlike a refresh it cannot take other instances along.
func (s *step) terminateIdleOutgoing() bool {
	if s.now.Sub(s.rollout.StartedAt) > settleTime+terminateWait || !s.rollout.Progress.RefreshEndedAt.IsZero() {
		return false
	}
	terminated := false
	for _, instance := range s.outgoing {
		// A rollback that attaches a target group again leaves every instance registering with it.
		if instance.Stage == Pending || instance.Failing && !instance.Carrying {
			terminated = s.terminate(instance) || terminated
		}
	}
	return terminated
}

func (s *step) restoredCapacity() int {
	found := s.record.Change.Found
	if found == nil {
		return 0
	}
	required := int(found.Share * float64(min(found.Desired, s.group.Desired)))
	return required - churnAllowance(required)
}

func oldReleaseWasBroken(record *spec.Record) bool {
	found := record.Change.Found
	return found != nil && found.Share < 0.5
}
