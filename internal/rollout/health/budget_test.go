package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// abandon has a launch hook abandon some instances just now.
func (v *View) abandon(count int) *View {
	for _, instance := range several(count, "abandoned", inHook) {
		v.Seen.FailedLaunches = append(v.Seen.FailedLaunches, fleet.Activity{Instance: instance.ID, At: v.Now, Abandoned: true, Message: "Abandoned."})
	}
	return v
}

// lose tracks the tick in which an instance leaves, and the others stay.
func (v *View) lose(loss fleet.Activity, others ...fleet.Instance) *View {
	loss.At = v.Now
	v.Departing, v.Seen.Losses = fleet.Instances{{ID: loss.Instance, Stage: fleet.Leaving}}, []fleet.Activity{loss}
	v.see(0, others...)
	v.Departing, v.Seen.Losses = nil, nil
	return v
}

func TestTheDefaultBudgetGrowsByOneForEveryTenThatServe(t *testing.T) {
	for serve, budget := range map[int]int{0: 1, 9: 1, 10: 2, 25: 3} {
		fresh := several(serve, "n", serving)
		if begun().abandon(budget).see(0, fresh...).OverBudget() != nil || begun().abandon(budget+1).see(0, fresh...).OverBudget() == nil {
			t.Errorf("with %d that serve, the budget is not %d", serve, budget)
		}
	}
}

func TestTheLargestBudgetCanBeExceeded(t *testing.T) {
	v := begun().abandon(2 * spec.MaxFailureBudget)
	v.Options.FailureBudget = new(spec.Number(spec.MaxFailureBudget))
	if v.see(0).OverBudget() == nil || len(v.Memory.FailedInstances) != spec.MaxFailureBudget+1 {
		t.Errorf("%d failures are remembered, and give %+v", len(v.Memory.FailedInstances), v.OverBudget())
	}
}

func TestAFailureIsForgottenOnceAnotherInstanceHasOutlastedItByAWindow(t *testing.T) {
	// The instance that fails has served for ten minutes, and the other begins when it is lost.
	failed := func(changes ...func(*View)) *View {
		return begun(changes...).see(0, serving("a")).see(10*time.Minute, serving("a")).lose(fleet.Activity{Instance: "a"}, serving("b"))
	}
	for kept, v := range map[time.Duration]*View{40 * time.Minute: failed(), 70 * time.Minute: failed(grace(17 * time.Minute))} {
		if len(v.see(kept, serving("b")).Memory.FailedInstances) != 1 || len(v.see(time.Second, serving("b")).Memory.FailedInstances) != 0 {
			t.Errorf("with a patience of %s, it is not kept for just %s", v.Patience(), kept)
		}
	}
	if len(failed().see(24*time.Hour).Memory.FailedInstances) != 1 {
		t.Error("time alone cleared it")
	}
}

func TestInstancesThatRetireThemselves(t *testing.T) {
	retiring := func(v *View) { v.Options.InstancesRetireThemselves = true }
	for name, test := range map[string]struct {
		*View
		shutDown bool
		failures int
	}{
		"after it served":              {begun(retiring).see(0, serving("a")), true, 0},
		"before it served":             {begun(retiring).see(0, failing("a")), true, 1},
		"where nothing could tell":     {begun(retiring, noChecks).see(0, inHook("a")), true, 0},
		"one that failed its checks":   {begun(retiring).see(0, serving("a")), false, 1},
		"in a fleet that does not say": {begun().see(0, serving("a")), true, 1},
	} {
		if got := test.lose(fleet.Activity{Instance: "a", ShutDown: test.shutDown}).Memory.FailedInstances; len(got) != test.failures {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestLapsedInstancesThatWeTerminateTogetherFailOnce(t *testing.T) {
	lapsed := several(3, "n", failing)
	v := begun().see(0, several(3, "n", serving)...).see(time.Minute, lapsed...)
	for i, step := range []struct {
		after          time.Duration
		failures, owed int
	}{{0, 1, 1}, {0, 1, 2}, {10 * time.Second, 2, 3}} {
		v.Now = v.Now.Add(step.after)
		if v.Memory = Terminated(*v, lapsed[i]); len(v.Memory.FailedInstances) != step.failures || v.Memory.Owed != step.owed {
			t.Errorf("after %s, %d have failed and %d are owed", lapsed[i].ID, len(v.Memory.FailedInstances), v.Memory.Owed)
		}
	}
}

func TestALostInstancesMessageHasWhatTheTargetGroupLastSaid(t *testing.T) {
	for want, instance := range map[string]fleet.Instance{"It failed; last seen: target group web: unhealthy": failing("a"), "It failed.": inHook("a")} {
		v := begun(func(v *View) { v.Options.FailureBudget = new(spec.Number(0)) }).see(0, instance).see(time.Minute, instance)
		if got := v.lose(fleet.Activity{Instance: "a", Message: "It failed."}).OverBudget().Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATargetGroupThatHalfTheOldInstancesFailIsNamed(t *testing.T) {
	for name, test := range map[string]struct {
		*View
		serving, failing int
		want             string
	}{
		"half":                         {begun(ec2Checks), 2, 2, "web"},
		"fewer":                        {begun(ec2Checks), 2, 1, ""},
		"ELB checks will replace them": {begun(), 0, 2, ""},
	} {
		test.Outgoing = slices.Concat(several(test.serving, "s", serving), several(test.failing, "f", failing), several(3, "p", inHook))
		test.Memory.FailedBefore = test.FailedBefore()
		advice := test.see(0, several(2, "n", failing)...).see(time.Hour, several(2, "n", failing)...).OverBudget().Fix
		if got := test.Memory.FailedBefore; got != test.want || strings.Contains(advice, "IgnoredTargetGroups") != (got != "") {
			t.Errorf("%s: got %q, and the advice %q", name, got, advice)
		}
	}
}

func TestALossCountsWheneverItIsReported(t *testing.T) {
	const id = "i-0123456789abcdef0"
	reported := func(v *View) *View {
		v.Seen.Losses = []fleet.Activity{{Instance: id, At: v.Now}}
		return v.see(time.Second)
	}
	full := begun()
	full.Memory.Departed = map[string]spec.Offset{}
	for n := range maxTracked {
		full.Memory.Departed[fmt.Sprint(n)] = 1
	}
	for name, v := range map[string]*View{
		"after it vanished while booting":     reported(begun().see(0, registering(id)).see(time.Second)),
		"after it vanished while serving":     reported(begun().see(0, serving(id)).see(time.Second)),
		"as it leaves, with no room to track": full.lose(fleet.Activity{Instance: id}),
	} {
		if len(v.Memory.FailedInstances) != 1 {
			t.Errorf("%s: %+v have failed", name, v.Memory.FailedInstances)
		}
	}
}

func TestAnAbandonedLaunchIsNotBlamedOnATargetGroup(t *testing.T) {
	v := begun(func(v *View) { v.Options.FailureBudget = new(spec.Number(0)) }).see(0, failing("a"))
	if got := v.abandon(1).see(time.Minute, failing("a")).OverBudget().Message; got != "Abandoned." {
		t.Errorf("got %q", got)
	}
}
