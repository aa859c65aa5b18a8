package rollout

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestAnUncheckedRefreshStopsWhenAScaleOutIsTakenBackDuringABoot(t *testing.T) {
	for name, test := range map[string]struct {
		most, desired int
		boots, want   bool
	}{
		"it is taken back":      {4, 2, true, true},
		"nothing boots":         {4, 2, false, false},
		"it stands":             {4, 4, true, false},
		"there was only a drop": {2, 1, true, false},
	} {
		now := refreshing(looking(rolling(), 0, launchingTwo(host("1"), host("1"))))
		now.rollout.Progress.Desired, now.group.Desired = 2, test.desired
		now.refresh.own.Unchecked, now.refresh.own.Desired = true, test.most
		if test.boots {
			now.rollout.Watch.Booting = map[string]spec.Boot{"new": {}}
		}
		if outgrown(now) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestARefreshIsAboutToFailOnlyIfAnInstanceHasFailedSinceItsLastProgress(t *testing.T) {
	for failed, want := range map[time.Duration]bool{59 * time.Second: false, time.Minute: true} {
		now := refreshing(looking(rolling(), refreshPatience, launchingTwo(host("1"), host("2", booting))))
		now.group.Desired, now.rollout.Watch.ProgressAt = 1, start.Add(time.Minute)
		now.rollout.Watch.FailedInstances = []spec.FailedInstance{{At: spec.OffsetOf(start.Add(failed), start)}}
		if isAboutToFail(now) != want {
			t.Errorf("with a failure after %s, it is not %t", failed, want)
		}
	}
}

func TestDriftCancelsNothingInAGroupThatIsGone(t *testing.T) {
	now := refreshing(looking(rolling(), 0, fleet.Observation{}))
	if drift(now); now.effects.Cancel != "" {
		t.Error("it cancels")
	}
}

func TestWhatAStepRequiresAndStillTakes(t *testing.T) {
	old, fresh := host("1"), host("2")
	for name, test := range map[string]struct {
		percent   spec.Number
		instances fleet.Instances
		required  int
		moreToGo  bool
	}{
		"an early step is reached":   {25, fleet.Instances{old, old, old, fresh}, 1, false},
		"it has launched ahead":      {25, fleet.Instances{old, old, old, old, fresh}, 1, true},
		"it has taken the old fleet": {25, fleet.Instances{fresh, fresh, fresh, fresh}, 1, false},
		"the last step is reached":   {100, fleet.Instances{fresh, fresh, fresh, fresh}, 4, true},
	} {
		now := looking(rolling(), 0, launchingTwo(test.instances...))
		now.group.Desired, now.rollout.Progress.Desired, now.rollout.Steps = 4, 4, []spec.Step{{Percent: test.percent}}
		if q := now.quota(); q.required() != test.required || q.moreToGo() != test.moreToGo {
			t.Errorf("%s: it requires %d, and has more to go: %t", name, q.required(), q.moreToGo())
		}
	}
}

func TestAStepWaitsOnlyForAnomalousInstancesThatAreStillThere(t *testing.T) {
	for id, want := range map[string]string{"i-1": "the load balancer to find i-1 normal again", "i-9": ""} {
		now := looking(rolling(), time.Minute, launchingTwo(host("2")))
		now.rollout.Options.FailOnAnomaly, now.rollout.Watch.Anomalous = true, map[string]spec.Offset{id: 1}
		if waits := awaitAnomalous(now); waits != (want != "") || now.rollout.Waiting != want {
			t.Errorf("with %s it waits %t, for %q", id, waits, now.rollout.Waiting)
		}
	}
}

func TestNoApprovalIsAwaitedPastAStepsLastGate(t *testing.T) {
	r := rolling().Rollout
	r.Progress.Gate.Since = start
	if _, ticket := AwaitedApproval(r); ticket != "" {
		t.Errorf("it awaits %s", ticket)
	}
}

func TestARetryFitsItsTimeoutWithWhatIsLeftOfAPause(t *testing.T) {
	for watched, fits := range map[int]bool{0: false, 600: true} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		now.rollout.Steps, now.rollout.Progress.Watched = []spec.Step{{Percent: 100, Pause: now.rollout.Options.Timeout}}, watched
		if failure := now.view().cannotFit(); (failure == nil) != fits {
			t.Errorf("with %d s watched: %+v", watched, failure)
		}
	}
}

func TestACheckpointCountsIgnoredInstancesAsDoneOnlyAtTheLastTry(t *testing.T) {
	for empty, want := range map[int]int{1: 25, 2: 75} {
		record := rolling()
		r := record.Rollout
		r.Options.ScaleInProtectedInstances, r.Steps, r.Progress.Desired, r.Progress.EmptyRefreshes = spec.Ignore, []spec.Step{{Percent: 1}}, 4, empty
		now := looking(record, 0, launchingTwo(host("1"), host("1"), host("1", protected), host("1", protected)))
		if got := now.quota().checkpoint(true, false); got != want {
			t.Errorf("after %d empty refreshes, it is %d", empty, got)
		}
	}
}

func TestAnExpediteAwaitsAScaleOutOnlyAtTheLastStep(t *testing.T) {
	for percent, again := range map[spec.Number]bool{50: false, 100: true} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		now.rollout.Steps, now.rollout.Progress.AwaitBefore = []spec.Step{{Percent: percent}}, start
		if now.becomeExpedited(); now.rollout.Progress.AwaitBefore.IsZero() != again {
			t.Errorf("at %d%%, it awaits what came before %s", percent, now.rollout.Progress.AwaitBefore)
		}
	}
}
