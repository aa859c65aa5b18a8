package health

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestWhenAnInstanceIsOverdue(t *testing.T) {
	for name, test := range map[string]struct {
		*View
		// left is how much longer it may fail its checks.
		left time.Duration
	}{
		"it has just booted":            {begun().see(0, failing("a")), 4 * time.Minute},
		"it took long to register":      {begun().see(0, registering("a")).see(6*time.Minute, registering("a")), 3 * time.Minute},
		"it registers beyond the limit": {begun().see(0, registering("a")).see(12*time.Minute, registering("a")), time.Minute},
		"it had served":                 {begun().see(0, serving("a")).see(time.Hour, failing("a")), 3 * time.Minute},
	} {
		if len(test.see(test.left, failing("a")).Overdue()) != 0 || len(test.see(time.Second, failing("a")).Overdue()) != 1 {
			t.Errorf("%s: its time does not end after %s", name, test.left)
		}
	}
}

// Activities are slow to read, and soon throttled.
func TestLossesAreReadOnlyOnceANewInstanceHasLeft(t *testing.T) {
	pinned := spec.Template{ID: "lt", Version: "2"}
	usual, configuration := fleet.Target{Choices: []fleet.Choice{{Template: pinned}}}, fleet.Target{LaunchConfiguration: "web"}
	booting := begun().see(0, inHook("a")).Memory
	departed := func(ago time.Duration) spec.Watch {
		return begun().see(0, inHook("a")).see(time.Second).see(ago).Memory
	}
	for name, test := range map[string]struct {
		memory    spec.Watch
		target    fleet.Target
		instances fleet.Instances
		want      bool
	}{
		"a new one serves":              {spec.Watch{}, usual, fleet.Instances{{Stage: fleet.InService, Template: pinned}}, false},
		"a new one leaves":              {spec.Watch{}, usual, fleet.Instances{{Stage: fleet.Leaving, Template: pinned}}, true},
		"an old one leaves":             {spec.Watch{}, usual, fleet.Instances{{Stage: fleet.Leaving}}, false},
		"one of unknown age leaves":     {spec.Watch{}, configuration, fleet.Instances{{Stage: fleet.Leaving}}, true},
		"one is still booting":          {booting, usual, fleet.Instances{inHook("a")}, false},
		"another boots in its place":    {booting, usual, fleet.Instances{inHook("b")}, true},
		"one left three minutes ago":    {departed(3 * time.Minute), usual, nil, true},
		"its activity is long past due": {departed(3*time.Minute + time.Second), usual, nil, false},
	} {
		if got := MayHaveLost(test.memory, &fleet.Group{Target: test.target, Instances: test.instances}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestMemoryOfAHugeFleetIsBounded(t *testing.T) {
	v := begun()
	v.Departing = several(maxTracked+1, "d", failing)
	memory := v.see(0, slices.Concat(several(maxTracked+1, "b", inHook), several(maxServed+1, "s", serving))...).Memory
	if len(memory.Booting) != maxTracked || len(memory.Departed) != maxTracked || len(memory.Served) != maxServed {
		t.Errorf("it holds %d booting, %d departed and %d served", len(memory.Booting), len(memory.Departed), len(memory.Served))
	}
}

func TestARefreshRunsAheadOfMoreThanChurn(t *testing.T) {
	for name, test := range map[string]struct {
		old           func(string) fleet.Instance
		serving, late int
		want          bool
	}{
		"the first replacement is late": {serving, 0, 1, true},
		"a twentieth is late":           {serving, 5, 2, false},
		"more than that are":            {serving, 5, 3, true},
		"no old one is left to lose":    {failing, 0, 3, false},
	} {
		v := begun(ec2Checks)
		v.Group.Desired, v.Outgoing, v.Running, v.Preferences = 40, several(30, "old", test.old), &fleet.Refresh{}, &spec.Preferences{Warmup: 60}
		fresh := slices.Concat(several(test.serving, "s", serving), several(test.late, "l", failing))
		if got := v.see(0, fresh...).see(40*time.Second, fresh...).RunningAhead(); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAnInstanceWarmsUpOnlyWhereNothingChecksIt(t *testing.T) {
	launched := serving("a")
	launched.Details = &fleet.Details{LaunchedAt: start}
	for name, test := range map[string]struct {
		*View
		instance fleet.Instance
		want     bool
	}{
		"seen within the warm-up":     {begun(noChecks).see(0, serving("a")).see(59*time.Second, serving("a")), serving("a"), true},
		"seen a warm-up ago":          {begun(noChecks).see(0, serving("a")).see(time.Minute, serving("a")), serving("a"), false},
		"seen, and checked":           {begun().see(0, serving("a")), serving("a"), false},
		"launched within the warm-up": {begun(noChecks).see(59 * time.Second), launched, true},
		"launched a warm-up ago":      {begun(noChecks).see(time.Minute), launched, false},
		"launched, and checked":       {begun(), launched, false},
		"of unknown age":              {begun(noChecks), serving("a"), false},
	} {
		if got := test.WarmingUp(test.instance); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestServingSinceIsTheFirstSight(t *testing.T) {
	v := begun().see(time.Minute, serving("a")).see(time.Minute, serving("a"))
	if got := ServingSince(&spec.Rollout{StartedAt: start, Watch: v.Memory}, serving("a")); !got.Equal(start.Add(time.Minute)) {
		t.Errorf("got %s", got)
	}
}

func TestOneInTwentyMayBeDown(t *testing.T) {
	for down, want := range map[int]int{1: 0, 2: 2} {
		fresh := several(20, "n", serving)
		v := begun().see(0, fresh...).see(time.Minute, slices.Concat(several(down, "n", failing), fresh[down:])...)
		if got := v.Down(); got != want {
			t.Errorf("with %d down, Down is %d", down, got)
		}
	}
}

func TestMemoryOfIdleBystandersIsBounded(t *testing.T) {
	v := begun()
	v.Staying = several(maxIdleBystanders+1, "b", failing)
	v.SetAside(v.Staying.IDs())
	if v.trackBystanders(); len(v.Memory.IdleBystanders) != maxIdleBystanders {
		t.Errorf("it holds %d", len(v.Memory.IdleBystanders))
	}
}
