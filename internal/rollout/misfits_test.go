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

func TestAFailingInstanceMayStandInForAMisfitUnlessItsKindWorks(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(sick, peer *fleet.Instance)
		mayHave bool
	}{
		"its peer serves":             {func(_, _ *fleet.Instance) {}, false},
		"its peer has another type":   {func(_, peer *fleet.Instance) { peer.Type = "other" }, true},
		"its peer is in another zone": {func(_, peer *fleet.Instance) { peer.Zone = "other" }, true},
		"its peer does not serve":     {func(_, peer *fleet.Instance) { registering(peer) }, true},
		"it carries traffic":          {func(sick, peer *fleet.Instance) { sick.Carrying, peer.Zone = true, "other" }, false},
	} {
		sick, peer := host("2", registering), host("2")
		sick.Failing, sick.Carrying = true, false
		test.change(&sick, &peer)
		now := looking(rolling(), 0, launchingTwo(sick, peer))
		if now.rollout.Drops = []string{"a"}; mayHaveLostMisfits(now) != test.mayHave {
			t.Errorf("%s: it is not %t", name, test.mayHave)
		}
	}
}

func TestADropThatDidNotPassMeetsItsStepsAgainOnWhatHasLaunchedSince(t *testing.T) {
	const retry = time.Hour
	for name, test := range map[string]struct {
		fleet.Instance
		bystanders int
	}{
		"from before the first try": {host("2"), 2},
		"from that try":             {host("2", launched(time.Minute)), 1},
	} {
		record := admitted()
		r := record.Rollout
		r.Operation, r.Options.BakeTime, r.Drops = start.Add(retry), 600, []string{"a"}
		now := looking(record, retry, launchingTwo(host("2"), test.Instance))
		release := now.Standard.ReleaseDigest(nil)
		record.Change.BeganAt = start
		now.ledger().pass(release, start)
		now.ledger().doubtWithout(release, r.Drops, start)
		record.Change = spec.Change{}
		planRelease(now)
		if len(r.Steps) != len(r.Options.Steps)+1 || len(r.Watch.Bystanders) != test.bystanders || !record.Change.RefreshStarted {
			t.Errorf("%s: the steps are %+v, the bystanders %q, and the change %+v", name, r.Steps, r.Watch.Bystanders, record.Change)
		}
	}
}

func TestAFleetThatConvergedItselfKeepsItsOlderInstancesAsBystanders(t *testing.T) {
	record := admitted()
	record.Rollout.Operation, record.Change.Open = start, true
	now := looking(record, time.Hour, launchingTwo(host("2"), host("2", launched(time.Minute))))
	now.ledger().pass(now.Standard.ReleaseDigest(nil), start)
	if planRelease(now); !slices.Equal(record.Rollout.Watch.Bystanders, []string{"i-1"}) {
		t.Errorf("the bystanders are %q", record.Rollout.Watch.Bystanders)
	}
}

// With rollback disabled the whole fleet may be what failed, however old.
func TestARetriedDropThatWasNotRolledBackHasNoBystanders(t *testing.T) {
	record := admitted()
	now := looking(record, time.Hour, launchingTwo(host("2"), host("2", launched(time.Minute))))
	release := now.Standard.ReleaseDigest(nil)
	record.Change = spec.Change{Open: true, BeganAt: start, ReleaseDigest: release}
	now.ledger().pass(release, start)
	now.ledger().doubtWithout(release, []string{"a"}, start)
	if planRelease(now); len(record.Rollout.Steps) == 0 || len(record.Rollout.Watch.Bystanders) > 0 {
		t.Errorf("the steps are %+v, and the bystanders %q", record.Rollout.Steps, record.Rollout.Watch.Bystanders)
	}
}

func TestAGateWaitsForAnInstanceToLookAt(t *testing.T) {
	for name, test := range map[string]struct {
		instance fleet.Instance
		gates    int
		reached  bool
	}{
		"one serves":       {host("2"), 1, true},
		"none does":        {host("2", registering), 1, false},
		"there is no gate": {host("2", registering), 0, true},
	} {
		now := looking(rolling(), 0, launchingTwo(test.instance))
		now.rollout.Steps, now.rollout.Progress.Desired = []spec.Step{{Percent: 50, Gates: make([]spec.Gate, test.gates)}}, 1
		if setBystandersAside(now, start); goalServes(now) != test.reached {
			t.Errorf("%s: it is not %t", name, test.reached)
		}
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
