package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestATriggerCountsFromItsOperationOrElseItsRequest(t *testing.T) {
	for began, want := range map[time.Time]time.Time{start.Add(-time.Minute): start.Add(-time.Minute), start.Add(time.Minute): start, {}: start} {
		record := &spec.Record{Rollout: &spec.Rollout{StartedAt: start, Operation: began}}
		beginRelease(record, StackSeen{Request: legs.Request{Properties: spec.Properties{Triggers: map[string]string{"config": "b"}}}}, false, nil)
		if got := record.Change.TriggeredAt; !got.Equal(want) {
			t.Errorf("in an operation of %s, it counts from %s", began, got)
		}
	}
}

func TestARenamedGroupBringsAReleaseWithNewSettingsOrTriggers(t *testing.T) {
	properties := func(n, config string) spec.Properties {
		return spec.Properties{Launch: spec.Launch{Templates: []spec.Template{version(n)}}, Triggers: map[string]string{"config": config}}
	}
	old := properties("1", "a")
	if !launchesTheSame(old, properties("1", "a")) || launchesTheSame(old, properties("2", "a")) || launchesTheSame(old, properties("1", "b")) {
		t.Error("only the same version with the same trigger is the same")
	}
}

func TestAReleaseSharesItsVersionOnlyWithInstancesFromBeforeItsTrigger(t *testing.T) {
	inOldSubnet := func(i *fleet.Instance) { i.Details.Subnet = "old" }
	for name, test := range map[string]struct {
		fleet.Instance
		want bool
	}{
		"from before":        {host("2"), true},
		"of another version": {host("1"), false},
		"from after":         {host("2", launched(time.Minute), inOldSubnet), false},
	} {
		record, seen := rolling(), launchingTwo(test.Instance)
		record.ReplaceBefore, seen.Group.Target.Subnets = start, []string{"new"}
		if now := looking(record, time.Hour, seen); len(now.Outgoing) != 1 || sharesVersionWithProven(now) != test.want {
			t.Errorf("%s: of %q, it is not %t", name, now.Outgoing, test.want)
		}
	}
}

func TestOnlyFrozenLaunchDataIsBlamedUnderItsOtherVersions(t *testing.T) {
	for frozen, want := range map[bool][]spec.Template{true: {version("4")}, false: nil} {
		record, seen := rolling(), launchingTwo(host("1"), host("2"), host("4"), host("4"))
		record.PinIsFrozen, seen.Versions[fleet.VersionKey(version("4"))] = frozen, seen.Versions[fleet.VersionKey(version("2"))]
		if got := equalTemplates(looking(record, 0, seen)); !slices.Equal(got, want) {
			t.Errorf("frozen %t: got %v", frozen, got)
		}
	}
}

func TestAReleaseIsWatchedForAtMostHalfItsTimeout(t *testing.T) {
	if got := (release{}).leastWatch(spec.Options{Timeout: 120}); got != time.Minute {
		t.Errorf("it is watched for %s", got)
	}
}

func TestAFreezeIsGuardedOnlyWhereARolloutWouldProtect(t *testing.T) {
	for _, test := range []struct {
		protection       spec.Protection
		oldHandler, want bool
	}{{spec.ProtectionOn, false, true}, {spec.ProtectionOn, true, false}, {spec.ProtectionOff, false, false}} {
		now := looking(admitted(), 0, launchingTwo(host("1")))
		r := now.rollout
		r.Options.Freeze, r.Options.Protection, now.record.Change.OldHandler = true, test.protection, test.oldHandler
		if planRelease(now); r.Outcome != spec.Frozen || r.Protects != test.want {
			t.Errorf("%+v: it is %s, and protects: %t", test, r.Outcome, r.Protects)
		}
	}
}
