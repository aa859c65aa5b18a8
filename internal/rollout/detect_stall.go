package rollout

import (
	"fmt"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const defaultStallTimeout = 30 * time.Minute

func stalled(s *step) *spec.Failure {
	limit := max(defaultStallTimeout, 2*s.patience()+5*time.Minute)
	if chosen := s.rollout.Options.StallTimeout; chosen != nil {
		limit = chosen.Seconds()
	}
	allowed := limit
	if s.refresh.busy {
		// Auto Scaling's own pauses look like a stall from outside.
		preferences := s.refresh.own.Preferences
		allowed = max(limit, time.Duration(preferences.Warmup)*time.Second+time.Minute) + time.Duration(preferences.CheckpointDelay)*time.Second
	}
	if s.now.Sub(s.rollout.Watch.ProgressAt) < allowed {
		return nil
	}
	failure := &spec.Failure{
		Code:  spec.CodeStalled,
		Cause: "no progress for " + spec.Span(limit),
		Fix:   "remove the obstacle, or raise StallTimeout if the wait is expected",
	}
	failure.Instance, failure.Message = s.obstacle()
	return failure
}

// obstacle is the best explanation of why nothing moves.
func (s *step) obstacle() (instance, message string) {
	idle := s.staying.where(func(i Instance) bool { return !s.serves(i) })
	for _, launch := range s.seen.FailedLaunches {
		if len(idle) == 0 && launch.At.After(s.rollout.Watch.ProgressAt) {
			return launch.Instance, launch.Message
		}
	}
	for _, stuck := range append(idle, s.draining...) {
		if strings.HasSuffix(stuck.State, ":Wait") {
			return stuck.ID, fmt.Sprintf("it is in %s, %s", stuck.State, WaitingForHook)
		}
	}
	switch {
	case len(s.group.Suspended) > 0:
		return "", "suspended processes: " + strings.Join(s.group.Suspended, ", ")
	case len(idle) > 0:
		return idle[0].ID, idle[0].Condition()
	case s.rollout.Waiting != "":
		return "", "waiting for " + s.rollout.Waiting
	default:
		return "", ""
	}
}

// WaitingForHook ends a failure's message when evidence should name the hooks.
const WaitingForHook = "waiting for a lifecycle hook"
