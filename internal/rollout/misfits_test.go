package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestWhichChangesCanLeaveAMisfit(t *testing.T) {
	types := func(names ...string) spec.Launch { return spec.Launch{InstanceTypes: names} }
	placed := func(name string) spec.Launch { return spec.Launch{PlacementGroup: name} }
	for _, c := range []struct {
		name      string
		old, next spec.Launch
		want      bool
	}{
		{"nothing", types(), types(), false},
		{"a type more", types("a"), types("a", "b"), false},
		{"a type less", types("a", "b"), types("a"), true},
		{"the first override", types(), types("a"), true},
		{"the last override", types("a"), types(), true},
		{"another placement group", placed("a"), placed("b"), true},
		{"the same one", placed("a"), placed("a"), false},
		{"none any more", placed("a"), placed(""), false},
	} {
		if got := len(ruledOut(choicesOf(c.old), c.next)) > 0; got != c.want {
			t.Errorf("%s: %t, want %t", c.name, got, c.want)
		}
	}
}

func TestAShortGroupMayHaveLostMisfitsUnlessChurnExplainsIt(t *testing.T) {
	for _, test := range []struct {
		missing         int
		drains, mayHave bool
	}{{1, false, false}, {2, false, true}, {1, true, true}, {0, true, false}} {
		now := looking(rolling(), 0, launchingTwo(slices.Repeat([]fleet.Instance{host("2")}, 20)...))
		if now.rollout.Drops, now.group.Desired = []string{"a"}, 20+test.missing; test.drains {
			now.Draining = fleet.Instances{host("1", leaving)}
		}
		if mayHaveLostMisfits(now) != test.mayHave {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}

func TestInstancesThatFailTheirChecksMayStandInForLostMisfits(t *testing.T) {
	now := looking(rolling(), 0, launchingTwo(host("2"), host("2", func(i *fleet.Instance) { i.Failing = true })))
	if now.rollout.Drops = []string{"a"}; !mayHaveLostMisfits(now) {
		t.Error("half of the group fails its checks, and the change would be green at once")
	}
}

func TestWhatAReleaseDroppedStaysUnprovedUntilItPassesWithout(t *testing.T) {
	in := func(subnets ...string) fleet.Target { return fleet.Target{Subnets: subnets} }
	known := ledger{&spec.Record{AcceptedDigest: "2"}}
	want := func(release string, target fleet.Target, owed ...string) {
		t.Helper()
		if got := known.unprovedDrops(release, target); !slices.Equal(got, owed) {
			t.Errorf("release %s in %s owes %q, want %q", release, target.Subnets, got, owed)
		}
	}
	if known.doubtWithout("2", nil, start); len(known.Releases) > 0 {
		t.Errorf("with nothing dropped, the ledger has %+v", known.Releases)
	}
	known.doubtWithout("2", []string{"b", "c"}, start)
	known.doubtWithout("2", []string{"b"}, start.Add(time.Hour))
	known.doubtWithout("3", []string{"b"}, start)
	if at := known.of("2").At; !at.Equal(start) {
		t.Errorf("its pass has moved to %s", at)
	}
	want("2", in("a"), "b", "c")
	want("2", in("b", "c"))
	want("3", in("a"))
	known.proveDrops("2", in("a", "c"))
	want("2", in("a"), "c")
}

func TestADeployWithNothingToReplaceSaysHowLittleServes(t *testing.T) {
	for outcome, says := range map[spec.Outcome]bool{spec.Unchanged: true, spec.Replaced: false} {
		now := looking(rolling(), 0, launchingTwo(host("2"), host("2", registering)))
		accept(now, outcome)
		if slices.Contains(now.rollout.Notes, "a capacity of 1 serves, of 2, and this deploy had nothing to replace") != says {
			t.Errorf("%s has the notes %q", outcome, now.rollout.Notes)
		}
	}
}
