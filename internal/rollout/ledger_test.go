package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestAFullLedgerDropsItsOldestVerdict(t *testing.T) {
	known, now := ledger{new(spec.Record)}, time.Unix(0, 0)
	known.pass("accepted", now)
	known.doubt("failed late", now)
	for n := range maxVerdicts - 2 {
		known.fail(fmt.Sprint("bad", n), now)
	}
	known.fail("failed late", now)
	if len(known.Releases) != maxVerdicts || known.Releases[0].ReleaseDigest != "accepted" {
		t.Fatalf("a changed verdict took room of its own: %v", known.Releases)
	}

	known.fail("newer", now)
	known.doubt("newest", now)
	if len(known.Releases) != maxVerdicts {
		t.Errorf("it holds %d verdicts", len(known.Releases))
	}
	for release, want := range map[string]spec.Result{
		"accepted": spec.ResultPassed, "bad0": "", "bad1": spec.ResultFailed, "failed late": spec.ResultFailed, "newest": spec.ResultUntested,
	} {
		if got := known.of(release).Result; got != want {
			t.Errorf("%s is %q, want %q", release, got, want)
		}
	}
	if !known.accepted("accepted") || !known.asksForProof("bad0") {
		t.Error("dropping out must neither cost a release its acceptance, nor spare one its proof")
	}
}

func TestAnUpgradeListsTheAcceptedReleaseAndKeepsAnothersBlame(t *testing.T) {
	record := &spec.Record{AcceptedDigest: "v1", Blamed: spec.Blame{ReleaseDigest: "v2", Alarms: []string{"errors"}}}
	record.Rollout = &spec.Rollout{ReleaseDigest: "v1"}
	accept(&tick{record: record, rollout: record.Rollout, group: &fleet.Group{Desired: 1}, now: time.Unix(1, 0)}, spec.Unchanged)

	known := ledger{record}
	if verdict := known.of("v1"); verdict.Result != spec.ResultPassed || verdict.ShapeDigest == "" {
		t.Errorf("the accepted release has %+v", verdict)
	}
	if len(known.of("v2").Alarms) != 1 {
		t.Errorf("the failed release has %+v", known.of("v2"))
	}
}

func TestManyComparisonsDoNotCrowdOutOneThatFailed(t *testing.T) {
	known := ledger{new(spec.Record)}
	known.doubt("v2", time.Unix(0, 0))
	known.noteComparison("v2", "strict", false)
	for n := range 3 * maxCompared {
		known.noteComparison("v2", fmt.Sprint("lax", n), true)
	}
	if compared := known.of("v2").Compared; !known.failedComparison("v2") || len(compared) > maxCompared {
		t.Errorf("it holds %v", compared)
	}
}

func TestAnAlarmThatFailedOtherTypesSparesThoseThatPassed(t *testing.T) {
	ofType := func(name string) fleet.Target { return fleet.Target{Choices: []fleet.Choice{{InstanceType: name}}} }
	proved, tried, now := ofType("m5"), ofType("c5"), time.Unix(0, 0)
	known := ledger{new(spec.Record)}
	known.pass("v1", now)
	known.describe("v1", fleet.Standard{Target: proved}, true)

	known.blame("v1", tried, []string{"errors"}, now)
	if known.alarmsAgainst("v1", proved) != nil || known.alarmsAgainst("v1", tried) == nil || len(RecentlyPassed(known.Record)) != 1 {
		t.Errorf("after the other types failed, it has %+v", known.of("v1"))
	}
	for _, target := range []fleet.Target{proved, tried} {
		known.blame("v1", target, []string{"errors"}, now)
		if known.alarmsAgainst("v1", proved) == nil || len(RecentlyPassed(known.Record)) != 0 {
			t.Errorf("after its own types failed, it has %+v", known.of("v1"))
		}
	}
}

func TestAVersionThatAnotherReleaseSharesHasNotOnlyFailed(t *testing.T) {
	known := ledger{&spec.Record{Releases: []spec.Verdict{
		{Result: spec.ResultPassed, Templates: []spec.Template{version("1")}},
		{Result: spec.ResultFailed, FailedAs: []spec.Template{version("1"), version("2")}},
	}}}
	if known.ranOnlyFailures(version("1")) || !known.ranOnlyFailures(version("2")) || known.ranOnlyFailures(version("3")) {
		t.Error("only version 2 ran nothing but a failure")
	}
}

func TestDataCountsAsOnlyFrozenUnlessItIsKnownFromBefore(t *testing.T) {
	launching := func(userData string) fleet.Standard {
		return fleet.Standard{
			Target:   fleet.Target{Choices: []fleet.Choice{{Template: version("1")}}},
			Versions: map[string]spec.LaunchData{fleet.VersionKey(version("1")): {FieldDigests: map[string]string{"userData": userData}}},
		}
	}
	before, after := map[string]string{"config": "a"}, map[string]string{"config": "b"}
	v0, v1 := launching("v0").ReleaseDigest(nil), launching("v1").ReleaseDigest(before)
	one := []spec.Template{version("1")}
	for name, test := range map[string]struct {
		record spec.Record
		want   []string
	}{
		"with no ledger":         {spec.Record{AcceptedDigest: v1, TriggerDigests: before}, []string{"v0", "v2"}},
		"with a new trigger":     {spec.Record{AcceptedDigest: v1, TriggerDigests: after, Change: spec.Change{TriggeredAt: time.Unix(1, 0), TriggerDigests: before}}, []string{"v0", "v2"}},
		"over a waived one":      {spec.Record{PinnedDigest: v1, TriggerDigests: before, Releases: []spec.Verdict{{ReleaseDigest: v1, Templates: one}}}, []string{"v0", "v2"}},
		"after an older pass":    {spec.Record{AcceptedDigest: v1, TriggerDigests: before, Releases: []spec.Verdict{{DataDigest: v0}}}, []string{"v2"}},
		"that has failed":        {spec.Record{AcceptedDigest: v1, TriggerDigests: before, Releases: []spec.Verdict{{DataDigest: v0, FailedAs: one}}}, []string{"v0", "v2"}},
		"frozen already":         {spec.Record{AcceptedDigest: v1, PinnedDigest: "frozen", TriggerDigests: before}, []string{"v0", "v2"}},
		"that changed a trigger": {spec.Record{AcceptedDigest: v1, PinnedDigest: "frozen", TriggerDigests: after}, []string{"v0", "v1", "v2"}},
		"after an old failure":   {spec.Record{AcceptedDigest: v1, TriggerDigests: before, Change: spec.Change{Open: true, TriggeredAt: time.Unix(1, 0)}}, []string{"v0", "v2"}},
		"after a failure":        {spec.Record{AcceptedDigest: v1, PinnedDigest: v1, TriggerDigests: before, Change: spec.Change{Open: true}}, []string{"v0", "v2"}},
		"at an adoption":         {spec.Record{}, []string{"v0", "v1", "v2"}},
	} {
		known := ledger{&test.record}
		known.noteFreeze()
		known.PinIsFrozen, known.Change = true, spec.Change{}
		got := slices.DeleteFunc([]string{"v0", "v1", "v2"}, func(userData string) bool { return !known.onlyFrozen(launching(userData)) })
		if !slices.Equal(got, test.want) {
			t.Errorf("a freeze %s: %v count as only frozen, want %v", name, got, test.want)
		}
	}
}
