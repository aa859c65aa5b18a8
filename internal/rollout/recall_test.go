package rollout

import (
	"slices"
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestARecordWithNoLedgerStillTellsWhatItKnew(t *testing.T) {
	known := knowing("good", "")
	known.Blamed = spec.Blame{ReleaseDigest: "bad", Alarms: []string{"errors"}}
	if !known.accepted("good") || len(known.of("good").Alarms) != 0 || len(known.of("bad").Alarms) != 1 {
		t.Errorf("it knows %+v and %+v", known.of("good"), known.of("bad"))
	}
	frozen := &spec.Rollout{Outcome: spec.Frozen, ReleaseDigest: "frozen"}
	pinned := knowing("", "pinned")
	known.recall(frozen, nil)
	pinned.recall(frozen, nil)
	if known.PinnedDigest != "frozen" || !known.PinIsFrozen || pinned.PinnedDigest != "pinned" || pinned.PinIsFrozen {
		t.Errorf("it recalls %+v without a pin, and %+v with one", known.Record, pinned.Record)
	}
}

func TestARollbackToAFreezeInARecordWithNoLedgerVouchesForNothing(t *testing.T) {
	launch := spec.Launch{Templates: []spec.Template{version("2")}}
	for name, test := range map[string]struct {
		latest            spec.Rollout
		accepted, remains string
		doubted           bool
	}{
		"it was accepted":     {spec.Rollout{Kind: spec.Rollback, Options: spec.Options{Freeze: true}}, "2", "", true},
		"another was":         {spec.Rollout{Kind: spec.Rollback, Options: spec.Options{Freeze: true}}, "1", "1", true},
		"nothing is frozen":   {spec.Rollout{Kind: spec.Rollback}, "2", "2", false},
		"a freeze was undone": {spec.Rollout{Kind: spec.Rollback, Options: spec.Options{Freeze: true}, ByDelete: true}, "2", "2", false},
		"it is no rollback":   {spec.Rollout{Kind: spec.Release, Options: spec.Options{Freeze: true}}, "2", "2", false},
	} {
		known := knowing(test.accepted, "")
		test.latest.ReleaseDigest, test.latest.Launch = "2", launch
		if known.recall(&test.latest, nil); known.AcceptedDigest != test.remains || known.PinIsFrozen != test.doubted || known.ranOnlyFailures(version("2")) != test.doubted {
			t.Errorf("%s: it recalls %+v", name, known.Record)
		}
	}
}

func TestAFreezeAfterAFailureInARecordWithNoLedgerVouchesOnlyForTheAcceptedRelease(t *testing.T) {
	for _, test := range []struct {
		accepted      string
		open, doubted bool
	}{{"1", true, true}, {"1", false, false}, {"2", true, false}} {
		known := knowing(test.accepted, "")
		known.Change.Open = test.open
		known.recall(new(ended(spec.Frozen, "2", true)), history{ended(spec.Created, test.accepted, false)})
		if known.AcceptedDigest != test.accepted || known.ranOnlyFailures(version("2")) != test.doubted {
			t.Errorf("%+v: it recalls %+v", test, known.Record)
		}
	}
}

// ended is a rollout of the release whose version has the same number.
func ended(outcome spec.Outcome, release string, freeze spec.Flag) spec.Rollout {
	r := spec.Rollout{
		Kind: spec.Release, Outcome: outcome, ReleaseDigest: release,
		Options: spec.Options{Freeze: freeze}, Launch: spec.Launch{Templates: []spec.Template{version(release)}},
	}
	switch outcome {
	case spec.RolledBack:
		r.Kind = spec.Rollback
	case spec.Failed:
		r.Failure = &spec.Failure{Code: spec.CodeGateFailed}
	default:
	}
	return r
}

func TestAnEarlierRollbackToAFreezeVouchesForNothing(t *testing.T) {
	created, froze, back := ended(spec.Created, "1", false), ended(spec.Frozen, "2", true), ended(spec.RolledBack, "2", true)
	failed, another, same := ended(spec.Failed, "3", false), ended(spec.Frozen, "3", true), ended(spec.Unchanged, "2", true)
	passed, thawed := ended(spec.Replaced, "2", false), ended(spec.Unchanged, "2", false)
	byDelete := ended(spec.RolledBack, "2", false)
	byDelete.ByDelete = true
	expedited, empty := passed, passed
	expedited.Waived, empty.UntestedFrom = true, 1
	archived, archivedEmpty, noted := passed, passed, passed
	noteWaiver(&archived, "expedited")
	archivedEmpty.Notes, noted.Notes = []string{"the group has no capacity, so nothing was tested"}, []string{"untested: alarm errors is in INSUFFICIENT_DATA"}
	ownFailure, unfrozenBack, failedBack := ended(spec.Failed, "2", false), ended(spec.RolledBack, "2", false), ended(spec.Failed, "2", false)
	failedBack.Kind = spec.Rollback
	refused := ownFailure
	refused.Failure = &spec.Failure{Code: spec.CodeAlarmMissing}
	for name, test := range map[string]struct {
		history []spec.Rollout
		trusted bool
		pinned  string
	}{
		"it was frozen again":              {[]spec.Rollout{froze, back, failed, froze, created}, false, "2"},
		"that found nothing stale":         {[]spec.Rollout{same, back, failed, froze, created}, false, "2"},
		"another was frozen":               {[]spec.Rollout{another, back, failed, froze, created}, false, "3"},
		"another failed":                   {[]spec.Rollout{failed, back, failed, froze, created}, false, ""},
		"a Delete undid another":           {[]spec.Rollout{byDelete, failed, back, failed, froze}, false, ""},
		"what passed was undone":           {[]spec.Rollout{another, back, ended(spec.Replaced, "3", false), froze, created}, false, "3"},
		"its thaw was expedited":           {[]spec.Rollout{froze, back, expedited, froze, created}, false, "2"},
		"its thaw had no capacity":         {[]spec.Rollout{froze, back, empty, froze, created}, false, "2"},
		"the waiver is only a note":        {[]spec.Rollout{same, back, archived, froze, created}, false, "2"},
		"so is the lack of capacity":       {[]spec.Rollout{same, back, archivedEmpty, froze, created}, false, "2"},
		"it was kept after a waiver":       {[]spec.Rollout{same, back, thawed, expedited, created}, false, "2"},
		"the rollback's item is lost":      {[]spec.Rollout{another, froze, created}, false, "3"},
		"the freeze's item is lost":        {[]spec.Rollout{same, back, failed, created}, false, "2"},
		"it has failed since it passed":    {[]spec.Rollout{same, back, ownFailure, froze, passed}, false, "2"},
		"only a change of subnets failed":  {[]spec.Rollout{another, back, unfrozenBack, ownFailure, passed}, true, "3"},
		"its thaw was interrupted":         {[]spec.Rollout{same, back, ended(spec.Interrupted, "2", false), froze, passed}, false, "2"},
		"it was only refused":              {[]spec.Rollout{another, back, refused, passed}, true, "3"},
		"only a rollback to it failed":     {[]spec.Rollout{another, back, failedBack, passed}, true, "3"},
		"its pass has another note":        {[]spec.Rollout{another, back, noted, froze}, true, "3"},
		"it was created, and frozen later": {[]spec.Rollout{froze, back, failed, froze, another, ended(spec.Created, "2", false)}, true, "2"},
		"it was adopted":                   {[]spec.Rollout{another, back, failed, same, thawed}, true, "3"},
		"that was an earlier freeze":       {[]spec.Rollout{another, thawed, back, failed, froze}, true, "3"},
		"it has passed since":              {[]spec.Rollout{same, passed, back, failed, froze, created}, true, ""},
		"it has been thawed since":         {[]spec.Rollout{thawed, back, failed, froze, created}, true, ""},
		"it passed before the freeze":      {[]spec.Rollout{another, back, another, same, passed, froze}, true, "3"},
		"nothing was rolled back":          {[]spec.Rollout{froze, another, passed}, true, "2"},
	} {
		known := knowing("2", "")
		known.recall(&test.history[0], test.history)
		if known.accepted("2") != test.trusted || known.ranOnlyFailures(version("2")) == test.trusted || known.PinnedDigest != test.pinned {
			t.Errorf("%s: it recalls %+v", name, known.Record)
		}
		if !known.asksForProof("4") {
			t.Errorf("%s: a new release needs no proof", name)
		}
	}
}

func TestOnlyAReleaseOnARecordWithNoPinNeedsTheHistory(t *testing.T) {
	for name, change := range map[string]func(*StackSeen, *spec.Record){
		"":                  func(*StackSeen, *spec.Record) {},
		"a Delete":          func(s *StackSeen, _ *spec.Record) { s.Request.Delete = true },
		"a lookout":         func(s *StackSeen, _ *spec.Record) { s.Request.Properties.GroupID = "Group" },
		"a rollback":        func(s *StackSeen, _ *spec.Record) { s.Stack.Status = "UPDATE_ROLLBACK_IN_PROGRESS" },
		"a pin":             func(_ *StackSeen, r *spec.Record) { r.PinnedDigest = "2" },
		"the first rollout": func(_ *StackSeen, r *spec.Record) { r.Rollout.Sequence = 1 },
		"no rollout":        func(_ *StackSeen, r *spec.Record) { r.Rollout = nil },
	} {
		seen, record := StackSeen{Stack: legs.Stack{Status: "UPDATE_IN_PROGRESS"}}, spec.Record{Rollout: new(ended(spec.Unchanged, "2", true))}
		record.Rollout.Sequence = 2
		if change(&seen, &record); seen.NeedsHistory(&record) != (name == "") {
			t.Errorf("with %q, it needs the history: %t", name, name != "")
		}
	}
}

func TestAPreviewRecallsWhatTheHandlerWould(t *testing.T) {
	seen := launchingTwo(host("2"))
	release := looking(rolling(), 0, seen).Standard.ReleaseDigest(nil)
	history := []spec.Rollout{ended(spec.Frozen, release, true), ended(spec.RolledBack, release, true), ended(spec.Created, release, false)}
	for rollouts, want := range map[int]spec.Phase{3: spec.Ended, 2: spec.Rolling} {
		proposal := Proposal{Options: admitted().Rollout.Options, History: history[:rollouts]}
		if planned := Preview(spec.Record{AcceptedDigest: release, Rollout: &history[0]}, proposal, seen, start); planned.Phase != want {
			t.Errorf("after %d rollouts, the thaw is %s", rollouts, planned.Phase)
		}
	}
}

func TestADistrustedReleaseIsBlamedAsEveryVersionThatIsItsOwn(t *testing.T) {
	as := func(r spec.Rollout, number string) spec.Rollout {
		r.Launch.Templates = []spec.Template{version(number)}
		return r
	}
	froze, undone := ended(spec.Frozen, "2", true), as(ended(spec.RolledBack, "2", false), "6")
	undone.ByDelete = true
	abandoned := as(ended(spec.RolledBack, "1", false), "2")
	abandoned.ByDelete = true
	past := history{
		as(ended(spec.RolledBack, "2", true), "5"), undone, abandoned, as(froze, "3"), ended(spec.Frozen, "3", true),
		ended(spec.Frozen, "4", true), froze, as(froze, "1"), ended(spec.Created, "1", false),
	}
	known := knowing("2", "")
	known.recall(&past[0], past)
	for number, want := range map[string]bool{"1": false, "2": true, "3": true, "4": false, "5": true, "6": false} {
		if known.ranOnlyFailures(version(number)) != want {
			t.Errorf("version %s is blamed: %t", number, !want)
		}
	}
}

func TestTheReleaseBeforeAFreezeIsAcceptedAgainIfItPassed(t *testing.T) {
	created, froze, back := ended(spec.Created, "1", false), ended(spec.Frozen, "2", true), ended(spec.RolledBack, "2", true)
	waived, unplanned := ended(spec.Replaced, "1", false), ended(spec.RolledBack, "", true)
	waived.Waived = true
	for name, test := range map[string]struct {
		past history
		want string
	}{
		"it passed":             {history{ended(spec.Frozen, "1", true), back, unplanned, froze, created}, "1"},
		"it was waived":         {history{back, froze, waived}, ""},
		"it is itself in doubt": {history{back, ended(spec.Created, "2", false)}, ""},
		"the freeze came first": {history{back, froze}, ""},
	} {
		known := knowing("2", "")
		if known.recall(&test.past[0], test.past); known.AcceptedDigest != test.want || len(known.Releases) != 1 {
			t.Errorf("%s: it recalls %+v", name, known.Record)
		}
	}
}

func TestAReleaseThatWasFrozenBackInIsJudgedByItsPast(t *testing.T) {
	created, froze, back := ended(spec.Created, "1", false), ended(spec.Frozen, "2", true), ended(spec.RolledBack, "2", true)
	passed, failed, undone := ended(spec.Replaced, "2", false), ended(spec.Failed, "2", false), ended(spec.RolledBack, "1", false)
	stalled := failed
	stalled.Failure = &spec.Failure{Code: spec.CodeStalled}
	for name, test := range map[string]struct {
		accepted string
		past     history
		blamed   bool
	}{
		"another has passed since":   {"2", history{froze, back, froze, ended(spec.Replaced, "1", false), passed}, false},
		"it had failed":              {"1", history{froze, undone, failed, created}, true},
		"another had failed":         {"1", history{froze, undone, ended(spec.Failed, "3", false), created}, false},
		"it has only stalled":        {"1", history{ended(spec.Frozen, "3", true), stalled, created}, false},
		"it stalled, and was frozen": {"1", history{froze, undone, stalled, created}, true},
	} {
		known := knowing(test.accepted, "")
		if known.recall(&test.past[0], test.past); !known.accepted("1") || known.ranOnlyFailures(version("2")) != test.blamed {
			t.Errorf("%s: it recalls %+v", name, known.Record)
		}
	}
}

func TestFailuresFromBeforeTheLedgerAreRecalled(t *testing.T) {
	stalled, failedBack := ended(spec.Failed, "5", false), ended(spec.Failed, "6", false)
	stalled.Failure.Code, failedBack.Kind = spec.CodeStalled, spec.Rollback
	past := history{
		ended(spec.Replaced, "1", false), ended(spec.Failed, "3", false), ended(spec.Replaced, "4", false), ended(spec.Failed, "4", false),
		stalled, failedBack, ended(spec.Failed, "2", false), ended(spec.Failed, "3", false),
	}
	for room, want := range map[int][]string{0: nil, 1: {"3"}, maxVerdicts: {"2", "3"}} {
		known := knowing("1", "", make([]spec.Verdict, maxVerdicts-room)...)
		known.recall(&past[0], past)
		var failed []string
		for _, verdict := range known.Releases {
			if verdict.Result == spec.ResultFailed {
				failed = append(failed, verdict.ReleaseDigest)
			}
		}
		if !slices.Equal(failed, want) || known.ranOnlyFailures(version("3")) != (room > 0) || !known.accepted("1") || known.PinnedDigest != "" {
			t.Errorf("with room for %d, it recalls %v in %+v", room, failed, known.Record)
		}
	}
}

func TestAReleaseThatFailedAndWasFrozenInIsRecalledAsFailed(t *testing.T) {
	past := history{ended(spec.RolledBack, "2", true), ended(spec.Frozen, "2", true), ended(spec.Failed, "2", false), ended(spec.Created, "1", false)}
	known := knowing("2", "")
	if known.recall(&past[0], past); known.of("2").Result != spec.ResultFailed || len(known.Releases) != 1 {
		t.Errorf("it recalls %+v", known.Releases)
	}
}

func TestARecalledFailureSparesTheVersionThatPassed(t *testing.T) {
	revert := ended(spec.Failed, "2", false)
	revert.Launch.Templates = []spec.Template{version("4")}
	past := history{ended(spec.Frozen, "3", true), revert, ended(spec.Frozen, "3", true), ended(spec.Replaced, "2", false)}
	known := knowing("3", "")
	if known.recall(&past[0], past); known.ranOnlyFailures(version("2")) || !known.ranOnlyFailures(version("4")) {
		t.Errorf("it recalls %+v", known.Releases)
	}
}
