package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// release converges the fleet on what the template now says, step by step.
type release struct{}

func (release) wishes(record *spec.Record, standard fleet.Standard) fleet.Wishes {
	options := record.Rollout.Options
	return fleet.Wishes{
		Standard: standard, Unwanted: func(_ fleet.Instance, stale bool) bool { return stale },
		Protected: options.ScaleInProtectedInstances, Standby: options.StandbyInstances,
	}
}

func (release) serves(_ spec.Options, instance fleet.Instance) bool { return instance.Serving() }
func (release) answersToPeople() bool                               { return true }
func (release) state(record *spec.Record) State                     { return stepState(record) }
func (release) timeout(options spec.Options) time.Duration          { return options.Timeout.Seconds() }
func (release) wantsSkipMatching(options spec.Options) bool {
	return options.SkipMatching.OnByDefault()
}
func (release) replacesOverdue(*spec.Record) bool        { return true }
func (release) refusesConflict(*spec.Record) bool        { return true }
func (release) stopped(*tick)                            {}
func (release) isRolledBack() bool                       { return true }
func (release) startedRefresh(change *spec.Change)       { change.RefreshStarted = true }
func (release) healthy(t *tick) fleet.HealthyRange       { return t.group.Healthy(t.rollout.Options) }
func (release) reason(*spec.Rollout) (noun, then string) { return "Rollout", "" }

// leastWatch covers the two checks, 30 seconds apart, that a target group takes by default to notice a failure.
func (release) leastWatch(options spec.Options) time.Duration {
	return min(time.Minute+readLag, options.Timeout.Seconds()/2)
}

func (release) alarms(r *spec.Rollout) []string {
	return slices.DeleteFunc(slices.Clone(r.Options.Alarms), func(name string) bool { return r.Expedited || slices.Contains(r.IgnoredAlarms, name) })
}

// proven are the instances from before the change, less those that our refresh is to take.
func (release) proven(t *tick) fleet.Instances {
	bystanders := t.Staying.Where(t.Bystander)
	switch own := taking(t); {
	case own == nil:
		return slices.Concat(t.Outgoing, bystanders)
	case len(own.Victims) > 0:
		isVictim := fleet.Among(own.Victims)
		return slices.Concat(t.Outgoing.Where(func(i fleet.Instance) bool { return !isVictim(i) }), bystanders)
	case !t.rollout.Options.SkipMatching.OnByDefault():
		return nil
	default:
		return bystanders.Where(func(i fleet.Instance) bool { return !own.Preferences.SkipMatching || !t.Standard.Matches(i) })
	}
}

// tracked notes what the fleet has shown of the release so far.
func (release) tracked(t *tick) {
	r := t.rollout
	obey(t)
	if abort := decisionFor(t.seen, spec.AbortTicket(r.ID)); abort != nil {
		r.Decisions = append(r.Decisions, *abort)
	}
	if len(r.Watch.FailedInstances) > 0 {
		t.ledger().fail(r.ReleaseDigest, t.now)
	}
	if t.quota().noRoom() {
		r.UntestedFrom = cmp.Or(r.UntestedFrom, r.StepIndex+1)
	} else if r.UntestedFrom > 0 {
		// A plan that was made with no capacity has neither gates nor a bake.
		r.Steps = stepsOf(r)
		t.becomeStep(r.UntestedFrom - 1)
		r.UntestedFrom = 0
	}
	noteAnomaly(t)
	r.Beyond = t.quota().beyond()
	r.MostBeyond = max(r.MostBeyond, r.Beyond)
}

func (release) succeed(t *tick) {
	if !t.failed(view.unproved) {
		accept(t, spec.Replaced)
	}
}

// unproved keeps an empty group from clearing a release that has failed.
func (v view) unproved() *spec.Failure {
	if v.rollout.UntestedFrom == 0 || (ledger{&v.record}).of(v.rollout.ReleaseDigest).Result != spec.ResultFailed {
		return nil
	}
	return &spec.Failure{
		Code:  spec.CodeUnproved,
		Cause: "this release has failed before, and the group has no capacity now on which it could pass",
		Fix:   "fix the release, or deploy it again when the group has capacity",
	}
}

func (release) weigh(record *spec.Record, failure *spec.Failure) {
	if record.Rollout.Irreversible {
		failure.Fix += ". The stack's previous template pins this same release, so its rollback cannot restore the fleet: deploy the last good release"
	}
}

func (release) failed(t *tick) {
	r := t.rollout
	noteBeyond(t)
	switch r.Failure.Code {
	case spec.CodeAlarm:
		t.ledger().fail(r.ReleaseDigest, t.now)
		t.ledger().blame(r.ReleaseDigest, t.Standard.Target, t.view().FiringAlarms(), t.now)
	case spec.CodeLaunchFailed, spec.CodeGateFailed, spec.CodeRejected, spec.CodeAnomalous:
		t.ledger().fail(r.ReleaseDigest, t.now)
	case spec.CodeOutOfLegs:
		t.record.Change.Resume = resumeOf(r)
	}
	if change := t.record.Change; t.ledger().of(r.ReleaseDigest).Result == spec.ResultFailed && !change.KeepsVersion {
		t.ledger().blameVersions(r.ReleaseDigest, slices.Concat(change.EqualTemplates, r.Launch.Templates))
	}
}

func resumeOf(r *spec.Rollout) *spec.Resume {
	if len(r.Steps) == 0 || r.OneRefresh || r.UntestedFrom > 0 || r.Waived || r.Returning {
		return nil
	}
	resume := &spec.Resume{PropertiesDigest: r.PropertiesDigest, StepIndex: r.StepIndex, Watched: r.Progress.Watched, GatesPassed: r.Progress.Gate.Index}
	if reached := r.Progress.ReachedAt; !reached.IsZero() {
		resume.Watched = min(int(r.Failure.At.Sub(reached)/time.Second), int(r.Steps[r.StepIndex].LeastWait()/time.Second))
	}
	return resume
}

func (release) passedStep(t *tick) {
	if !PositionOf(t.rollout).InBake {
		announce(t, spec.EventStepCompleted, "")
	}
}

func (release) progress(r *spec.Rollout, elapsed time.Duration) string {
	switch at := PositionOf(r); {
	case at.InBake:
		return replacedSoFar(r, elapsed) + ", in the bake"
	case r.OneRefresh:
		return replacedSoFar(r, elapsed)
	default:
		return fmt.Sprintf("%s, in step %d of %d", replacedSoFar(r, elapsed), at.Step, at.Steps)
	}
}

// accept ends a rollout whose release is now the fleet's.
func accept(t *tick, outcome spec.Outcome) {
	record, r, known := t.record, t.rollout, t.ledger()
	if outcome == spec.Unchanged && r.UntestedFrom == 0 && (t.group.Desired > 0 || r.ReleaseDigest == cmp.Or(record.PinnedDigest, r.ReleaseDigest)) {
		noteSkipped(t)
	} else {
		noteLeftovers(t)
		noteUntested(t)
		noteBeyond(t)
	}
	if short := shortOfServing(t); short != "" && outcome == spec.Unchanged {
		t.note("%s, and this deploy had nothing to replace", short)
	}
	switch {
	case r.Returning && r.UntestedFrom == 0:
		if len(r.IgnoredAlarms) > 0 && record.PinnedDigest != r.ReleaseDigest {
			// What was escaped in an incident must not come back as fast.
			known.revoke(record.PinnedDigest, t.now)
		}
		known.pass(r.ReleaseDigest, known.of(r.ReleaseDigest).At)
		known.proveDrops(r.ReleaseDigest, t.group.Target)
	case r.Waived:
		if r.UntestedFrom == 0 {
			known.forgive(r.ReleaseDigest, r.StartedAt)
		}
		known.reshape(r.ReleaseDigest, t.group.Target, t.now)
	case r.UntestedFrom > 0:
		known.doubt(r.ReleaseDigest, t.now)
	case outcome != spec.Unchanged || !known.accepted(r.ReleaseDigest):
		known.pass(r.ReleaseDigest, t.now)
		known.proveDrops(r.ReleaseDigest, t.group.Target)
	case known.of(r.ReleaseDigest).At.IsZero():
		// It was accepted before there was a ledger. What another release is blamed for stands.
		known.write(known.of(r.ReleaseDigest), t.now)
	}
	known.name(r.ReleaseDigest, r.Options.Release)
	known.describe(r.ReleaseDigest, t.Standard, r.Returning || !r.Waived && r.UntestedFrom == 0 && t.group.Desired > 0)
	if pin(t); record.PinIsFrozen {
		record.FrozenOver = &spec.FrozenOver{ReleaseDigest: r.ReleaseDigest, TriggerDigests: record.TriggerDigests}
	}
	record.Change.Open, record.Change.Creating = false, false
	if t.becomeEnded(outcome); outcome != spec.Unchanged {
		announce(t, spec.EventSucceeded, "")
	}
}
