package rollout

import (
	"slices"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestARollbackWaitsForSuspendedProcessesFromItsLastProgress(t *testing.T) {
	for waited, want := range map[time.Duration]bool{2*time.Minute - time.Second: true, 2 * time.Minute: false} {
		now := undoing(host("3", launched(0)))
		now.group.Suspended, now.rollout.Watch.ProgressAt = []string{"Launch"}, start.Add(time.Hour)
		if now.now = start.Add(time.Hour + waited); awaitsResume(now) != want {
			t.Errorf("after %s, it is not %t", waited, want)
		}
	}
}

func TestARollbackGivesUpOnlyOnAFreezeThatNeverWorked(t *testing.T) {
	failed := []spec.FailedInstance{{Instance: "i-2"}}
	for name, test := range map[string]struct {
		freeze    spec.Flag
		verdict   spec.Verdict
		instances []spec.FailedInstance
		code      spec.Code
		want      bool
	}{
		"it was never tested":             {true, spec.Verdict{Result: spec.ResultUntested}, failed, spec.CodeUnhealthy, true},
		"it has failed":                   {true, spec.Verdict{Result: spec.ResultFailed}, nil, spec.CodeLaunchFailed, true},
		"it has passed":                   {true, spec.Verdict{Result: spec.ResultPassed}, failed, spec.CodeUnhealthy, false},
		"but not on the pinned types":     {true, spec.Verdict{Result: spec.ResultPassed, WaivedShapeDigest: "pinned"}, failed, spec.CodeUnhealthy, true},
		"other types were waived":         {true, spec.Verdict{Result: spec.ResultPassed, WaivedShapeDigest: "other"}, failed, spec.CodeUnhealthy, false},
		"it is not frozen":                {false, spec.Verdict{Result: spec.ResultUntested}, failed, spec.CodeUnhealthy, false},
		"no instance has failed":          {true, spec.Verdict{Result: spec.ResultUntested}, nil, spec.CodeStalled, false},
		"something else stood in the way": {true, spec.Verdict{Result: spec.ResultUntested}, failed, spec.CodeSuspended, false},
	} {
		record := undoing().record
		r := record.Rollout
		r.ReleaseDigest, test.verdict.ReleaseDigest, record.PinnedShapeDigest = "2", "2", "pinned"
		r.Options.Freeze, r.Watch.FailedInstances, record.Releases = test.freeze, test.instances, []spec.Verdict{test.verdict}
		if returnsToABrokenFreeze(record, &spec.Failure{Code: test.code}) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestARollbackOfADeployThatRefreshedNothingFailsOnlyIfItIsCutShort(t *testing.T) {
	for code, tolerated := range map[spec.Code]bool{spec.CodeRefreshCancelled: false, spec.CodeOutOfLegs: false, spec.CodeStalled: true} {
		now := undoing(host("3", launched(0)))
		now.count()
		if now.becomeStopping(&spec.Failure{Code: code}); now.rollout.Failure.Tolerated != tolerated {
			t.Errorf("%s: tolerated is not %t", code, tolerated)
		}
	}
}

func TestARollbackToAReleaseThatPassedInTheStoppedDeployRestoresNothing(t *testing.T) {
	for _, test := range []struct{ irreversible, unprovedPin, refreshed, left bool }{
		{true, false, false, true}, {false, true, true, true}, {false, true, false, false}, {false, false, true, false},
	} {
		now := undoing(host("2"))
		change := &now.record.Change
		now.rollout.ReleaseDigest, now.record.PinnedDigest, change.ReleaseDigest = "2", "2", "2"
		change.Irreversible, change.PinWasUnproved, change.RefreshStarted = test.irreversible, test.unprovedPin, test.refreshed
		now.ledger().pass("2", start)
		if left := whatWasLeft(now); (left != "") != test.left {
			t.Errorf("%+v: it says %q", test, left)
		}
	}
}

func TestARollbackToOtherTypesClosesTheChangeUnlessSomeOfItStands(t *testing.T) {
	for name, test := range map[string]struct {
		instances fleet.Instances
		open      bool
	}{
		"the group is whole":    {fleet.Instances{host("2"), host("2")}, false},
		"it has nothing at all": {nil, false},
		"one is to be replaced": {fleet.Instances{host("2"), host("3", launched(0))}, true},
	} {
		now := undoing(test.instances...)
		r, change := now.rollout, &now.record.Change
		r.ReleaseDigest, r.Failure, change.ReleaseDigest, change.TargetDigest = "2", &spec.Failure{}, "2", "other types"
		now.group.Desired, change.Found = 2, &spec.Health{Desired: 2, Share: 1}
		now.ledger().pass("2", start)
		now.count()
		if (rollback{}).succeed(now); change.Open != test.open {
			t.Errorf("%s: open is not %t", name, test.open)
		}
	}
}

func TestARollbackToAFleetThatWasDownNotesWhatChurnDoesNotExplain(t *testing.T) {
	for missing, notes := range map[int]int{1: 0, 2: 1} {
		now := undoing(slices.Repeat([]fleet.Instance{host("2")}, 20)...)
		now.group.Desired, now.record.Change.Found = 20+missing, &spec.Health{Desired: 20}
		if (rollback{}).succeed(now); len(now.rollout.Notes) != notes {
			t.Errorf("with %d missing, the notes are %q", missing, now.rollout.Notes)
		}
	}
}
