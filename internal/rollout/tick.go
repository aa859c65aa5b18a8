package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/health"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// tick is one decision in the making.
type tick struct {
	record  *spec.Record
	rollout *spec.Rollout
	now     time.Time
	effects Effects

	// The rest is set only for an observation. group is nil if it does not exist, or could not be read while stopping.
	fleet.Survey
	seen        fleet.Observation
	group       *fleet.Group
	refresh     refreshes
	terminating map[string]bool
	// wasIn is the state in which the time since the last tick was spent.
	wasIn State
	// readsAsHeld tells which instances show our protection. In group, Protected is only their owner's.
	readsAsHeld func(fleet.Instance) bool
}

// maxCachedVersions keeps a fleet of many versions from filling the record.
const maxCachedVersions = 30

func (t *tick) look(seen fleet.Observation) {
	t.seen, t.group, t.terminating = seen, seen.Group, map[string]bool{}
	t.wasIn, t.rollout.UpdatedAt = StateOf(t.record), t.now
	t.refresh = recognize(t.record, seen.Refreshes, t.now)
	if holds := &t.record.Holds; t.now.Sub(holds.ChangedAt) > readLag+usual {
		holds.Lifted = nil
	}
	if t.group == nil {
		return
	}
	t.group, t.readsAsHeld = withoutOurProtection(t.group, t.record.Holds)
	t.rollout.Watch.Versions = nil
	if len(seen.Versions) <= maxCachedVersions && t.rollout.Phase != spec.Ended {
		t.rollout.Watch.Versions = seen.Versions
	}
	t.Survey = fleet.SurveyOf(t.group, t.wishes())
	t.SetAside(t.rollout.Watch.Bystanders)
	t.rememberSuperseded()
}

// rememberSuperseded keeps instances from turning stale when CloudFormation deletes a template that an equal one has replaced.
func (t *tick) rememberSuperseded() {
	superseded, pinned := map[string]spec.LaunchData{}, t.group.Target.Templates()
	for _, instance := range t.group.Instances {
		key := fleet.VersionKey(instance.Template)
		ownTemplate := slices.ContainsFunc(pinned, func(pin spec.Template) bool { return pin.ID == instance.Template.ID })
		if _, known := t.record.Superseded[key]; (known || !ownTemplate && t.Standard.HasPinnedData(instance)) && len(superseded) < maxCachedVersions {
			superseded[key] = t.seen.Versions[key]
		}
	}
	if t.record.Superseded = nil; len(superseded) > 0 {
		t.record.Superseded = superseded
	}
}

// track brings the record up to date with the fleet, before any state acts on it.
func (t *tick) track() {
	t.stopYielding()
	if foreign := t.refresh.foreign; foreign != nil && !foreign.StartedAt.IsZero() && foreign.StartedAt.Before(t.rollout.StartedAt) {
		// It may still be launching an earlier release, whose failures are not this one's.
		t.rollout.Watch.LaunchesFrom, t.seen.FailedLaunches = t.now.Add(usual), nil
	}
	if t.refresh.ended != nil && t.refresh.own.Rollout == t.rollout.ID {
		t.becomeSettling(t.refresh.own)
	}
	if t.group == nil || fleet.Digest(t.group.Target) != t.rollout.TargetDigest {
		t.becomeDrifted()
		return
	}
	t.stopDrifting()
	t.count()
	countCollateral(t)
	var lost []spec.Boot
	t.rollout.Watch, lost = health.Track(t.view().View)
	if slices.ContainsFunc(lost, t.awaits) {
		t.restartAwaiting()
	}
	t.kind().tracked(t)
}

func (t *tick) count() {
	t.rollout.Remaining, t.rollout.Stale = len(t.Outgoing), t.Stale
	t.rollout.ToReplace = max(t.rollout.ToReplace, len(t.Outgoing))
}

func (t *tick) kind() kind { return kindOf(t.rollout) }

func (t *tick) ledger() ledger { return ledger{t.record} }

func (t *tick) wishes() fleet.Wishes {
	return t.kind().wishes(t.record, fleet.Standard{Target: t.group.Target, Versions: t.seen.Versions, ReplaceBefore: t.record.ReplaceBefore})
}

func (t *tick) serves(instance fleet.Instance) bool {
	return t.kind().serves(t.rollout.Options, instance)
}

func (t *tick) step() spec.Step { return t.rollout.Steps[t.rollout.StepIndex] }

func (t *tick) waitFor(format string, args ...any) {
	t.rollout.Waiting = spec.Plain(fmt.Sprintf(format, args...), 300)
}

// maxNotes keeps notes within an answer.
const maxNotes = 12

// noteWaiver ignores maxNotes, since no number of other notes may crowd this one out. unprovedNote must match it.
func noteWaiver(r *spec.Rollout, why string) {
	r.Notes = append(r.Notes, spec.Plain("untested: "+why, 400))
}

// note reports something that was skipped or could not be tested.
func (t *tick) note(format string, args ...any) {
	note := spec.Plain(fmt.Sprintf(format, args...), 300)
	if notes := t.rollout.Notes; len(notes) < maxNotes && !slices.Contains(notes, note) {
		t.rollout.Notes = append(notes, note)
	}
}
