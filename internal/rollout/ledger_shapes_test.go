package rollout

import (
	"fmt"
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These are about the types and subnets on which a release has passed.

var (
	onM5   = fleet.Target{Choices: []fleet.Choice{{InstanceType: "m5"}}}
	onC5   = fleet.Target{Choices: []fleet.Choice{{InstanceType: "c5"}}}
	m5, c5 = shapeOf(onM5), shapeOf(onC5)
)

// passedOn has accepted and pinned v1.
func passedOn(proved, waived, pinned string) ledger {
	return ledger{&spec.Record{
		AcceptedDigest: "v1", PinnedDigest: "v1", PinnedShapeDigest: pinned,
		Releases: []spec.Verdict{{ReleaseDigest: "v1", Result: spec.ResultPassed, ShapeDigest: proved, WaivedShapeDigest: waived}},
	}}
}

func TestAPassStandsInForAComparisonOnlyOnItsOwnTypes(t *testing.T) {
	known, gate := passedOn(m5, "", m5), spec.MetricGate{}
	if !known.passedComparison("v1", gate, onM5) || known.passedComparison("v1", gate, onC5) {
		t.Error("v1 has passed on m5 alone")
	}
	known.Releases[0].Result = spec.ResultFailed
	if known.passedComparison("v1", gate, onM5) {
		t.Error("v1 has failed since")
	}
}

func TestOldPassesOfAComparisonAreDroppedButNoFailure(t *testing.T) {
	known := passedOn(m5, "", m5)
	for n := range maxCompared {
		known.noteComparison("v1", fmt.Sprint(n), n > 0)
	}
	if got := len(known.of("v1").Compared); got != maxCompared {
		t.Errorf("%d comparisons are kept, want all %d", got, maxCompared)
	}
	known.noteComparison("v1", "latest", true)
	if got := known.of("v1").Compared; len(got) != 2 || !known.failedComparison("v1") {
		t.Errorf("it keeps %v", got)
	}
}

func TestAWaivedTypeIsOwedItsProofUntilTheStackGoesBack(t *testing.T) {
	frozen := passedOn(m5, c5, m5)
	frozen.PinIsFrozen = true
	moved := passedOn(m5, c5, m5)
	moved.PinnedDigest = "v2"
	for name, test := range map[string]struct {
		known                  ledger
		owesProof, pinUnproved bool
	}{
		"nothing was waived":     {passedOn(m5, "", c5), false, false},
		"the waived type stays":  {passedOn(m5, c5, c5), true, true},
		"it was withdrawn":       {passedOn(m5, c5, m5), false, false},
		"withdrawn while frozen": {frozen, true, false},
		"another release came":   {moved, true, false},
	} {
		if owes, unproved := test.known.owesProofOn("v1", onC5), test.known.pinsUnproved("v1", onC5); owes != test.owesProof || unproved != test.pinUnproved {
			t.Errorf("%s: it owes proof %t, and pins what is unproved %t", name, owes, unproved)
		}
	}
}

func TestARollbackMovesAPassOnlyIfNoTypeWasWaived(t *testing.T) {
	for _, test := range []struct{ proved, waived, want string }{{c5, "", m5}, {c5, m5, c5}, {"", "", ""}} {
		known := passedOn(test.proved, test.waived, c5)
		if known.returnToShape("v1", onM5); known.of("v1").ShapeDigest != test.want {
			t.Errorf("%+v became %+v", test, known.of("v1"))
		}
	}
}

func TestARollbackByDeleteKeepsOrAssumesAFreeze(t *testing.T) {
	for _, test := range []struct{ frozen, unsettled, want bool }{{false, false, false}, {true, false, true}, {false, true, true}} {
		record := &spec.Record{PinIsFrozen: test.frozen, PinMayBeUnsettled: test.unsettled, Rollout: &spec.Rollout{ByDelete: true}}
		if returnsToAFreeze(record) != test.want {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}

func TestAnAlarmIsBlamedOnTheTypesOnlyWhileTheReleasesPassStands(t *testing.T) {
	for result, excused := range map[spec.Result]bool{spec.ResultPassed: true, spec.ResultFailed: false} {
		known := passedOn(m5, "", m5)
		known.Releases[0].Result = result
		if known.blame("v1", onC5, []string{"errors"}, start); (known.alarmsAgainst("v1", onM5) == nil) != excused {
			t.Errorf("%s: back on m5, the verdict is %+v", result, known.of("v1"))
		}
	}
}
