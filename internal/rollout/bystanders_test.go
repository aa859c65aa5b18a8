package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func registering(i *fleet.Instance) {
	i.Carrying, i.Registering, i.TargetProblem = false, true, "initial"
}

// besideBystanders is the last step, with the instances from before the start set aside.
func besideBystanders(instances ...fleet.Instance) *tick {
	now := looking(rolling(), time.Minute, launchingTwo(instances...))
	now.rollout.Progress.Desired = len(instances)
	setBystandersAside(now, start)
	return now
}

func TestOnlyABystanderWithADeadlineOfItsOwnRestartsTheStallClock(t *testing.T) {
	for restarts, failing := range map[bool]map[string]spec.Offset{true: {"i-1": 1}, false: nil} {
		now := besideBystanders(host("2", registering), host("2", launched(0)))
		now.rollout.Watch.IdleBystanders = failing
		if !awaitBystanders(now, 0) || now.rollout.Watch.ProgressAt.Equal(now.now) != restarts {
			t.Errorf("with %v failing, the clock is at %s", failing, now.rollout.Watch.ProgressAt)
		}
	}
}

func TestBystandersAndNewInstancesShareOneAllowanceForChurn(t *testing.T) {
	for serves, last := range map[bool]fleet.Instance{true: host("2", launched(0)), false: host("2", launched(0), registering)} {
		now := besideBystanders(append(slices.Repeat([]fleet.Instance{host("2", launched(0))}, 19), last, host("2", registering))...)
		if goalServes(now) != serves || !serves && !strings.Contains(now.rollout.Waiting, "from before the deploy") {
			t.Errorf("it is not %t, and waits for %q", serves, now.rollout.Waiting)
		}
	}
}

func TestTheLastStepWaitsForTheSuccessorOfABystanderThatIsGone(t *testing.T) {
	now := besideBystanders(host("2"), host("2", launched(0)))
	now.group.Desired = 3
	if goalServes(now) || now.rollout.Waiting != "the group to launch instances" {
		t.Errorf("it waits for %q", now.rollout.Waiting)
	}
}
