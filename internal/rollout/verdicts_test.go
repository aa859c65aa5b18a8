package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func knowing(accepted, pinned string, verdicts ...spec.Verdict) ledger {
	return ledger{&spec.Record{AcceptedDigest: accepted, PinnedDigest: pinned, Releases: verdicts}}
}

func verdictOn(release string, result spec.Result) spec.Verdict {
	return spec.Verdict{ReleaseDigest: release, Result: result, ShapeDigest: "shape"}
}

func TestOnlyTheLatestPassIsAccepted(t *testing.T) {
	known := knowing("b", "b", verdictOn("a", spec.ResultPassed), verdictOn("b", spec.ResultPassed))
	if known.accepted("a") || !known.accepted("b") {
		t.Errorf("a is accepted: %t, and b: %t", known.accepted("a"), known.accepted("b"))
	}
	if known.revoke("b", start); known.accepted("b") {
		t.Error("a pass that was revoked is still accepted")
	}
}

func TestRevokingClearsNoFailure(t *testing.T) {
	known := knowing("", "", verdictOn("a", spec.ResultFailed))
	if known.revoke("a", start); known.of("a").Result != spec.ResultFailed {
		t.Errorf("it is %s", known.of("a").Result)
	}
}

func TestAFailureCountsAgainstTheAcceptedReleaseOnlyOnceTheStackHasLeftIt(t *testing.T) {
	for pinned, want := range map[string]spec.Result{"a": spec.ResultPassed, "frozen": spec.ResultFailed} {
		known := knowing("a", pinned, verdictOn("a", spec.ResultPassed))
		if known.fail("a", start); known.of("a").Result != want {
			t.Errorf("with %s pinned, it is %s", pinned, known.of("a").Result)
		}
	}
}

func TestARollbackProvesNothing(t *testing.T) {
	pinnedBeside := func(accepted string) ledger {
		known := knowing(accepted, "b", verdictOn("a", spec.ResultPassed))
		known.notePin("a")
		known.AcceptedDigest = "b"
		return known
	}
	for name, test := range map[string]struct {
		ledger
		accepted bool
	}{
		"it had passed":                {knowing("b", "b", verdictOn("a", spec.ResultPassed)), true},
		"it is from before the ledger": {knowing("b", "b"), true},
		"it was never tested":          {knowing("b", "b", verdictOn("a", spec.ResultUntested)), false},
		"it was only ever pinned":      {knowing("b", "a"), false},
		"it was pinned as accepted":    {pinnedBeside("a"), true},
		"it came back unproved":        {pinnedBeside("c"), false},
	} {
		if test.returnTo("a"); (test.AcceptedDigest == "a") != test.accepted || test.PinnedDigest != "a" {
			t.Errorf("%s: %s is accepted, and %s pinned", name, test.AcceptedDigest, test.PinnedDigest)
		}
	}
}

func TestFastReturnReachesOnlyPassesThatRanAndStand(t *testing.T) {
	neverRan, blamed := verdictOn("never ran", spec.ResultPassed), verdictOn("blamed", spec.ResultPassed)
	neverRan.ShapeDigest, blamed.Alarms = "", []string{"errors"}
	known := knowing("", "", verdictOn("older", spec.ResultPassed), neverRan, blamed, verdictOn("failed", spec.ResultFailed), verdictOn("newer", spec.ResultPassed))
	var got []string
	for _, verdict := range RecentlyPassed(known.Record) {
		got = append(got, verdict.ReleaseDigest)
	}
	if !slices.Equal(got, []string{"newer", "older"}) {
		t.Errorf("got %q", got)
	}
}

func TestARollbackRenumbersOnlyWhatIsBlamed(t *testing.T) {
	blamed := verdictOn("blamed", spec.ResultFailed)
	blamed.FailedAs = []spec.Template{version("2")}
	known := knowing("", "", blamed, verdictOn("shares a version", spec.ResultFailed))
	known.renumber("blamed", []spec.Template{version("4")})
	known.renumber("shares a version", []spec.Template{version("5")})
	for number, want := range map[string]bool{"2": true, "4": true, "5": false} {
		if known.ranOnlyFailures(version(number)) != want {
			t.Errorf("version %s is blamed: %t", number, !want)
		}
	}
}

func TestAFreezeBlamesAFailedReleaseUnlessTheStackHadItUnblamed(t *testing.T) {
	blamed := verdictOn("a", spec.ResultUntested)
	blamed.FailedAs = []spec.Template{version("2")}
	for name, test := range map[string]struct {
		ledger
		want bool
	}{
		"it comes in":          {knowing("b", "b", verdictOn("a", spec.ResultFailed)), true},
		"it never failed":      {knowing("b", "b", verdictOn("a", spec.ResultUntested)), false},
		"it was expedited":     {knowing("b", "a", verdictOn("a", spec.ResultFailed)), false},
		"it is blamed already": {knowing("b", "a", blamed), true},
	} {
		if test.blameFreeze("a", []spec.Template{version("4")}); test.ranOnlyFailures(version("4")) != test.want {
			t.Errorf("%s: it knows %+v", name, test.of("a"))
		}
	}
}

func TestAGroupThatIsShortWillLaunchWhatItPins(t *testing.T) {
	leaving := func(i *fleet.Instance) { i.Stage = fleet.Leaving }
	for desired, want := range map[int]bool{1: false, 2: true} {
		seen := launchingTwo(host("1"), host("1", leaving))
		seen.Group.Desired = desired
		if mustLaunchThePin(looking(rolling(), 0, seen)) != want {
			t.Errorf("with a desired capacity of %d, it is not %t", desired, want)
		}
		if seen.Group.Suspended = []string{"Launch"}; mustLaunchThePin(looking(rolling(), 0, seen)) {
			t.Errorf("with a desired capacity of %d, it launches while that is suspended", desired)
		}
	}
}

func TestOnlyARolloutsOwnFailureIsForgiven(t *testing.T) {
	for name, test := range map[string]struct {
		spec.Verdict
		want spec.Result
	}{
		"its own failure": {spec.Verdict{Result: spec.ResultFailed, At: start}, spec.ResultUntested},
		"an earlier one":  {spec.Verdict{Result: spec.ResultFailed, At: start.Add(-time.Second)}, spec.ResultFailed},
		"a pass":          {spec.Verdict{Result: spec.ResultPassed, At: start}, spec.ResultPassed},
	} {
		test.ReleaseDigest = "a"
		known := knowing("", "", test.Verdict)
		if known.forgive("a", start); known.of("a").Result != test.want {
			t.Errorf("%s: it is %s", name, known.of("a").Result)
		}
	}
}

func TestAHistoryThatEndsUnfrozenHasNoRolloutSince(t *testing.T) {
	if since, release := (history{{ReleaseDigest: "a", Outcome: spec.Replaced}}).sinceUnfrozen(); len(since) != 0 || release != "a" {
		t.Errorf("it has %d since %q", len(since), release)
	}
}
