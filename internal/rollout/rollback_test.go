package rollout

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// undoing is the rollback of version 3, to the version 2 that the group launches again.
func undoing(instances ...fleet.Instance) *tick {
	record, seen := rolling(), launchingTwo(instances...)
	record.Change.Templates, record.Change.Open = []spec.Template{version("3")}, true
	record.Rollout.Kind, record.Rollout.TargetDigest = spec.Rollback, fleet.Digest(seen.Group.Target)
	return looking(record, 0, seen)
}

func TestARollbackRemovesOnlyWhatTheDeployBroughtIn(t *testing.T) {
	for name, test := range map[string]struct {
		fleet.Instance
		want bool
	}{
		"its version":                        {host("3", launched(0)), true},
		"its version, with no launch time":   {host("3", unread), true},
		"its version, from before it":        {host("3"), true},
		"the restored version, on its types": {host("2", launched(time.Hour)), true},
		"the restored version, from before":  {host("2"), false},
		"another version":                    {host("1"), false},
		"launched under its trigger":         {host("1", launched(time.Second)), true},
	} {
		now := undoing(test.Instance)
		now.record.Change.Templates = []spec.Template{version("2"), version("3")}
		now.record.Change.TriggeredAt, now.record.ReplaceBefore = start, start.Add(time.Minute)
		if broughtIn(now.record, now.Standard, test.Instance, true) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestAStoppedRollbackIsForgivenOnlyIfItSeesTheReleaseGone(t *testing.T) {
	unplanned, drifted, unseen := undoing(host("2")), undoing(host("2")), undoing(host("2"))
	unplanned.rollout.Steps, drifted.rollout.TargetDigest, unseen.group = nil, "other", nil
	for name, test := range map[string]struct {
		*tick
		want bool
	}{
		"it is gone":                        {undoing(host("2")), true},
		"one is left, and one is protected": {undoing(host("3"), host("3", protected)), false},
		"there was no plan":                 {unplanned, false},
		"the group has drifted":             {drifted, false},
		"the group could not be read":       {unseen, false},
	} {
		test.rollout.Failure = &spec.Failure{}
		if (rollback{}).stopped(test.tick); test.rollout.Failure.Tolerated != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestADeleteFailsOnlyIfItLeavesStaleInstances(t *testing.T) {
	for stale, tolerated := range map[int]bool{0: true, 1: false} {
		now := undoing()
		now.rollout.ByDelete, now.rollout.Stale = true, stale
		if now.becomeStopping(&spec.Failure{Code: spec.CodeStalled}); now.rollout.Failure.Tolerated != tolerated {
			t.Errorf("with %d stale, tolerated is not %t", stale, tolerated)
		}
	}
}

func TestALookoutLaunchesFirstWhereGroupsAreOrdered(t *testing.T) {
	for _, least := range []spec.Number{50, 100} {
		now := undoing(host("3"))
		r := now.rollout
		r.ByLookout, r.Peers = true, []string{"ZoneB"}
		r.Options.MinHealthyPercentage, r.Options.MaxHealthyPercentage = &least, new(spec.Number(120))
		if got := (rollback{}).healthy(now); got != (fleet.HealthyRange{Min: 100, Max: 120}) {
			t.Errorf("with a minimum of %d: %+v", least, got)
		}
	}
}

func TestALookoutOfOrderedGroupsThatLaunchFirstAnywayTakesOneBatch(t *testing.T) {
	now := undoing(host("3"))
	now.rollout.ByLookout, now.rollout.Peers = true, []string{"ZoneB"}
	if got := (rollback{}).healthy(now); got != (fleet.HealthyRange{Min: 100, Max: 200}) {
		t.Errorf("got %+v", got)
	}
}

func TestAGroupShowsARollbackAsItsRequestDescribesIt(t *testing.T) {
	for _, test := range []struct {
		carries        string
		byDelete, want bool
	}{{"2", false, true}, {"1", false, false}, {"3", true, true}, {"2", true, false}} {
		now := undoing()
		now.rollout.Launch.Templates, now.rollout.ByDelete = []spec.Template{version(test.carries)}, test.byDelete
		if showsTheRequest(now) != test.want {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}

func TestAGroupOnTheFailedReleaseWentNowhereUnlessThatMayBeTheStacksStableOne(t *testing.T) {
	for name, test := range map[string]struct {
		unsettled, passed bool
		pinnedAs          string
		want              bool
	}{
		"the pin is settled":        {false, true, "2", true},
		"the release has passed":    {true, true, "1", false},
		"only a trigger differs":    {true, false, "2", false},
		"it is new, and not passed": {true, false, "1", true},
	} {
		now := undoing()
		record := now.record
		record.Change.ReleaseDigest, record.PinnedDigest, record.PinMayBeUnsettled = "failed", "pinned", test.unsettled
		record.Releases = []spec.Verdict{{ReleaseDigest: "pinned", Templates: []spec.Template{version(test.pinnedAs)}}}
		if test.passed {
			now.ledger().pass("failed", start)
		}
		if wentNowhere(now, "failed") != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestARollbackThatStaysOnTheFailedDeployTakesUpNoEarlierOne(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*spec.Record)
		takesUp bool
	}{
		"it stays":                     {func(*spec.Record) {}, false},
		"that deploy had passed":       {func(record *spec.Record) { record.Change.Open = false }, true},
		"it leaves the release":        {func(record *spec.Record) { record.Change.ReleaseDigest = "other" }, true},
		"it leaves the types":          {func(record *spec.Record) { record.Change.TargetDigest = "other" }, true},
		"the stack had them before it": {func(record *spec.Record) { record.Unsettled[0].FromDigest = record.Change.ReleaseDigest }, true},
		"the stack had them, but the group was skipped": {func(record *spec.Record) {
			record.Unsettled[0].FromDigest, record.PinnedDigest = record.Change.ReleaseDigest, "other"
		}, false},
	} {
		now := undoing(host("4", launched(0)))
		record := now.record
		record.Change.ReleaseDigest, record.Change.TargetDigest = now.Standard.ReleaseDigest(nil), now.rollout.TargetDigest
		record.Unsettled = []spec.UnsettledDeploy{{FromShapeDigest: shapeOf(now.group.Target), Attempts: spec.Attempts{Templates: []spec.Template{version("4")}}}}
		test.change(record)
		if abandonUnsettled(now); (len(now.Outgoing) > 0) != test.takesUp {
			t.Errorf("%s: it removes %q", name, now.Outgoing)
		}
	}
}

func TestALookoutOutlastsALegsHourButNotItsOwnDeadline(t *testing.T) {
	for after, goesOn := range map[time.Duration]bool{guardDeadline - time.Second: true, guardDeadline: false} {
		now := undoing(host("3"))
		now.rollout.ByLookout, now.now = true, start.Add(after)
		if failure := now.view().outOfTime(); (failure == nil) != goesOn {
			t.Errorf("after %s: %+v", after, failure)
		}
	}
}

func TestARollbackKeepsAClosedChangeOnlyIfItIsTheFailedDeploys(t *testing.T) {
	for name, test := range map[string]struct {
		previous spec.Rollout
		kept     bool
	}{
		"it has the undone properties": {spec.Rollout{PropertiesDigest: "undone"}, true},
		"it is of this operation":      {spec.Rollout{PropertiesDigest: "other", Operation: start}, true},
		"it is neither":                {spec.Rollout{PropertiesDigest: "other"}, false},
	} {
		record := &spec.Record{Rollout: &spec.Rollout{Operation: start}, Change: spec.Change{RefreshStarted: true}}
		if beginRollback(record, legs.Request{OldDigest: "undone"}, &test.previous); record.Change.RefreshStarted != test.kept {
			t.Errorf("%s: the change is %+v", name, record.Change)
		}
	}
}

func TestARollbackStopsAtAFrozenPinOfItsReleaseIfItsOwnTemplateMayBeFrozen(t *testing.T) {
	for _, test := range []struct{ byDelete, freeze, takesUp bool }{{true, false, false}, {false, true, false}, {false, false, true}} {
		now := undoing(host("4", launched(0)))
		record := now.record
		record.PinnedDigest, record.PinnedShapeDigest, record.PinIsFrozen = now.Standard.ReleaseDigest(nil), shapeOf(now.group.Target), true
		record.Unsettled = []spec.UnsettledDeploy{{Attempts: spec.Attempts{Templates: []spec.Template{version("4")}}}}
		now.rollout.ByDelete, now.rollout.Options.Freeze = test.byDelete, spec.Flag(test.freeze)
		if abandonUnsettled(now); (len(now.Outgoing) > 0) != test.takesUp {
			t.Errorf("%+v: it removes %q", test, now.Outgoing)
		}
	}
}
