package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/health"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// rollback removes what a failed deploy brought in. It is one step, with no alarms, gates or bake.
type rollback struct{}

func (rollback) wishes(record *spec.Record, standard fleet.Standard) fleet.Wishes {
	change, options := record.Change, record.Rollout.Options
	if !change.TriggeredAt.IsZero() {
		standard.ReplaceBefore = change.ReplaceBefore
	}
	return fleet.Wishes{
		Standard:  standard,
		Unwanted:  func(instance fleet.Instance, stale bool) bool { return broughtIn(record, standard, instance, stale) },
		Protected: withoutWaiting(options.ScaleInProtectedInstances, change.Protected),
		Standby:   withoutWaiting(options.StandbyInstances, change.Standby),
	}
}

// broughtIn tells whether the instance runs what a rollback is undoing.
func broughtIn(record *spec.Record, standard fleet.Standard, instance fleet.Instance, stale bool) bool {
	change := record.Change
	if !change.TriggeredAt.IsZero() && instance.LaunchedSince(change.TriggeredAt) && instance.LaunchedBefore(record.ReplaceBefore) {
		return true
	}
	// One that a frozen change of types, subnets or triggers left stale has the abandoned version too.
	proven := standard.HasPinnedData(instance) && predates(change, instance)
	return stale && fleet.Pins(change.Templates, instance.Template) && !proven && !wasThereWhenStable(change, instance)
}

// RunsLatestRelease tells whether the instance runs what the latest deploy brought in, also while that is rolled back.
func RunsLatestRelease(record *spec.Record, standard fleet.Standard, instance fleet.Instance) bool {
	stale := len(standard.Stale(instance)) > 0
	if record.Rollout != nil && record.Rollout.Kind == spec.Rollback {
		return broughtIn(record, standard, instance, stale)
	}
	return !stale
}

// withoutWaiting gives a rollback a choice that cannot block it: its own template's, else the failed deploy's.
func withoutWaiting(choices ...spec.Handling) spec.Handling {
	for _, choice := range choices {
		if choice != "" && choice != spec.Wait {
			return choice
		}
	}
	return spec.Ignore
}

func (rollback) serves(_ spec.Options, instance fleet.Instance) bool { return instance.Serving() }
func (rollback) alarms(*spec.Rollout) []string                       { return nil }
func (rollback) answersToPeople() bool                               { return false }
func (rollback) state(*spec.Record) State                            { return Restoring }
func (rollback) timeout(spec.Options) time.Duration                  { return 0 }
func (rollback) leastWatch(spec.Options) time.Duration               { return 0 }
func (rollback) wantsSkipMatching(spec.Options) bool                 { return true }
func (rollback) replacesOverdue(record *spec.Record) bool            { return !oldReleaseWasBroken(record) }
func (rollback) startedRefresh(*spec.Change)                         {}
func (rollback) passedStep(*tick)                                    {}

// stopped looks again, since the cancel's own scale-in may have taken the last of the abandoned release.
func (rollback) stopped(t *tick) {
	if t.group != nil && len(t.rollout.Steps) > 0 && fleet.Digest(t.group.Target) == t.rollout.TargetDigest && len(t.Outgoing)+len(t.Skipped) == 0 {
		t.count()
		t.rollout.Failure.Tolerated = t.rollout.Failure.Code != spec.CodeNotRestored || whatWasLeft(t) == ""
	}
}

func (rollback) tracked(*tick)      {}
func (rollback) failed(*tick)       {}
func (rollback) isRolledBack() bool { return false }

// proven are the instances from before the deploy, which a refresh may take for outgoing ones.
func (rollback) proven(t *tick) fleet.Instances { return t.Staying.Where(t.Bystander) }

// healthy replaces everything in one batch, unless somebody chose otherwise or the account has no room for it.
// A refresh that cannot skip what the last try did starts over, so a second try takes no smaller batch than it must.
func (rollback) healthy(t *tick) fleet.HealthyRange {
	r, usual := t.rollout, t.group.Healthy(t.rollout.Options)
	chosen := r.Options.MinHealthyPercentage != nil || t.group.Policy != nil
	startsOver := r.Continues && !r.Protects && !canSkipMatching(t) && usual.Max > 100
	if r.ByLookout && len(r.Peers) > 0 && usual.Min < 100 {
		// The lookouts of ordered groups work at the same time, so none may leave its group short.
		return fleet.HealthyRange{Min: 100, Max: usual.Max}
	}
	if r.Watch.Crowded || chosen && !startsOver {
		return usual
	}
	return fleet.HealthyRange{Min: 100, Max: 200}
}

// refusesConflict is false with work to undo, where waiting beats wedging the stack.
func (rollback) refusesConflict(record *spec.Record) bool { return !record.Change.RefreshStarted }

func (rollback) progress(r *spec.Rollout, elapsed time.Duration) string {
	if r.ByDelete && r.Remaining > 0 {
		return replacedSoFar(r, elapsed) + ", so the rollback left the rest"
	}
	return replacedSoFar(r, elapsed)
}

func (rollback) reason(r *spec.Rollout) (noun, then string) {
	if r.ByDelete {
		return "Rollback", ""
	}
	return "Rollback", "run `aws cloudformation continue-update-rollback`"
}

// releaseFaults are the failures that a broken release explains.
var releaseFaults = []spec.Code{spec.CodeLaunchFailed, spec.CodeUnhealthy, spec.CodeAbandoned, spec.CodeStalled, spec.CodeRefreshFailed, spec.CodeOutOfLegs}

// returnsToABrokenFreeze tells whether the rollback has tried in vain to launch what a freeze pinned, and what has never passed.
// Once an instance of it has served, another try may help, as with any release.
func returnsToABrokenFreeze(record *spec.Record, failure *spec.Failure) bool {
	r, verdict := record.Rollout, ledger{record}.of(record.Rollout.ReleaseDigest)
	unproved := verdict.Result == spec.ResultUntested || verdict.Result == spec.ResultFailed ||
		verdict.WaivedShapeDigest != "" && verdict.WaivedShapeDigest == record.PinnedShapeDigest
	failedOnInstances := len(r.Watch.FailedInstances) > 0 && slices.Contains(releaseFaults, failure.Code)
	return bool(r.Options.Freeze) && unproved && len(r.Watch.Served) == 0 && (failure.Code == spec.CodeLaunchFailed || failedOnInstances)
}

// weigh fails a rollback only if instances of the abandoned release remain, and another try could remove them.
// A failed Delete wedges nothing, and its event is the only word that outlives the table.
func (rollback) weigh(record *spec.Record, failure *spec.Failure) {
	switch r := record.Rollout; {
	case r.ByDelete && r.Stale > 0, failure.Code == spec.CodeNotRestored:
	case r.Phase == spec.Preparing:
		failure.Tolerated = !record.Change.RefreshStarted
	default:
		cutShort := failure.Code == spec.CodeRefreshCancelled || failure.Code == spec.CodeOutOfLegs
		failure.Tolerated = r.Remaining == 0 || failure.Unrelated || !record.Change.RefreshStarted && !cutShort ||
			oldReleaseWasBroken(record) && slices.Contains(releaseFaults, failure.Code) || returnsToABrokenFreeze(record, failure)
	}
	failure.Fix = strings.TrimSuffix(failure.Fix, health.OrFreeze)
	if failure.Code == spec.CodeAbandoned {
		failure.Fix = "if the failed deploy added the hook, delete it, since the old release does not complete it; otherwise " + failure.Fix
	}
}
