package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestARollbackTakesUpOnlyTheDeploysThatItGoesPast(t *testing.T) {
	at := func(hour int64) time.Time { return time.Unix(hour*3600, 0) }
	deploy := func(from, fromShape, release string, hour int64, trigger string) spec.UnsettledDeploy {
		attempts := spec.Attempts{Templates: []spec.Template{version(release)}, BeganAt: at(hour)}
		if trigger != "" {
			attempts.TriggeredAt, attempts.TriggerDigests = at(hour), map[string]string{"config": trigger}
		}
		return spec.UnsettledDeploy{FromDigest: from, FromShapeDigest: fromShape, Attempts: attempts}
	}
	unsettled := []spec.UnsettledDeploy{deploy("1", "m5", "2", 1, "a"), deploy("2", "m5", "2", 2, ""), deploy("2", "c5", "3", 3, "b")}
	for _, test := range []struct {
		release, shape string
		began          int64
		trigger        string
		versions       []spec.Template
	}{
		{"3", "c5", 4, "", nil},
		{"2", "c5", 3, "b", []spec.Template{version("3")}},
		{"2", "m5", 2, "b", []spec.Template{version("2"), version("3")}},
		{"1", "m5", 1, "a", []spec.Template{version("2"), version("3")}},
		{"unknown", "m5", 1, "a", []spec.Template{version("2"), version("3")}},
	} {
		record := &spec.Record{PinnedDigest: "3", PinnedShapeDigest: "c5", Unsettled: unsettled, Change: spec.Change{BeganAt: at(4)}}
		undone, known := deploysSince(record, test.release, test.shape, false)
		for _, each := range slices.Backward(undone) {
			takeUp(&record.Change, each.Attempts)
		}
		if got := record.Change; known == (test.release == "unknown") || !got.BeganAt.Equal(at(test.began)) || got.TriggerDigests["config"] != test.trigger || !slices.Equal(got.Templates, test.versions) {
			t.Errorf("back to %s on %s, the change is %+v", test.release, test.shape, got)
		}
	}
}

func TestARollbackToAnUnfrozenTemplateGoesPastFreezesOfItsRelease(t *testing.T) {
	fromFrozen := []spec.UnsettledDeploy{{FromDigest: "0"}, {FromDigest: "1"}, {FromDigest: "2"}, {FromDigest: "1", FromFrozen: true}}
	for _, test := range []struct {
		pinned      string
		mayBeFrozen bool
		undone      int
	}{{"1", true, 0}, {"1", false, 3}, {"3", true, 1}, {"3", false, 3}} {
		record := &spec.Record{PinnedDigest: test.pinned, PinIsFrozen: true, Unsettled: fromFrozen}
		if undone, known := deploysSince(record, "1", "", test.mayBeFrozen); len(undone) != test.undone || !known {
			t.Errorf("%+v undoes %+v, known %t", test, undone, known)
		}
	}
}

func TestARollbackGoesByTheFleetThatEarlierAttemptsFound(t *testing.T) {
	whole, half, unmeasured := &spec.Health{Desired: 4, Share: 1}, &spec.Health{Desired: 6, Share: 0.5}, &spec.Health{Desired: 4}
	for _, test := range []struct {
		refreshed            bool
		earlier, later, want *spec.Health
	}{
		{true, whole, half, whole}, {true, half, whole, half},
		{false, whole, half, whole}, {false, half, whole, whole}, {false, half, nil, half}, {false, nil, half, half}, {false, unmeasured, nil, nil},
		{false, half, &spec.Health{Desired: 2, Share: 1}, half},
	} {
		change := spec.Change{Found: test.later, RefreshStarted: !test.refreshed}
		takeUp(&change, attemptsOf(spec.Change{Found: test.earlier, RefreshStarted: test.refreshed}))
		if change.Found != test.want || !change.RefreshStarted {
			t.Errorf("after %+v and %+v, the change is %+v", test.earlier, test.later, change)
		}
	}
}

func TestOnlyTheLatestDeploysAreSetAside(t *testing.T) {
	var list []int
	for n := range maxSetAside + 2 {
		list = appendCapped(list, n, maxSetAside)
	}
	if len(list) != maxSetAside || list[0] != 2 {
		t.Errorf("it holds %v", list)
	}
}

// frozenAfter is a freeze of a release, an hour after a failed attempt at it began.
func frozenAfter(release string, began time.Time) spec.FrozenDeploy {
	return spec.FrozenDeploy{FrozenDigest: release, FrozenAt: began.Add(time.Hour), Attempts: spec.Attempts{Templates: []spec.Template{version(release)}, BeganAt: began}}
}

func TestAFreezeLeftOnlyWhatItsAttemptsLaunched(t *testing.T) {
	change := spec.Change{BeforeFreeze: []spec.FrozenDeploy{frozenAfter("2", start)}}
	for name, test := range map[string]struct {
		fleet.Instance
		want bool
	}{
		"in the attempt":      {host("2", launched(0)), true},
		"before it":           {host("2", launched(-time.Second)), false},
		"after the freeze":    {host("2", launched(time.Hour)), false},
		"of another version":  {host("1", launched(time.Minute)), false},
		"with no launch time": {host("2", unread), false},
	} {
		if leftByAFreeze(change, test.Instance) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestARollbackTakesUpTheAttemptsSinceTheFreezeThatItReturnsTo(t *testing.T) {
	for release, want := range map[string][]spec.Template{"3": nil, "2": {version("3")}, "1": {version("2"), version("3")}} {
		change := spec.Change{BeforeFreeze: []spec.FrozenDeploy{frozenAfter("2", start), frozenAfter("3", start.Add(2*time.Hour))}}
		if goBackToFreeze(&change, release); !slices.Equal(change.Templates, want) || len(change.BeforeFreeze) != 2-len(want) {
			t.Errorf("back to %s, the change is %+v", release, change)
		}
	}
}
