package rollout

import (
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// creation waits for a new group's first instances. It begins as a release, whose plan finds that the group is new.
type creation struct{ release }

// serves asks less than a release does, since a new group's application or listener may come later.
func (creation) serves(options spec.Options, instance fleet.Instance) bool {
	if options.WaitForTargetsOnCreate {
		return instance.Serving()
	}
	return instance.Stage == fleet.InService
}

func (creation) alarms(*spec.Rollout) []string         { return nil }
func (creation) answersToPeople() bool                 { return false }
func (creation) replacesOverdue(*spec.Record) bool     { return false }
func (creation) leastWatch(spec.Options) time.Duration { return 0 }
func (creation) tracked(*tick)                         {}
func (creation) failed(*tick)                          {}
func (creation) passedStep(*tick)                      {}

func (creation) succeed(t *tick) {
	if accept(t, spec.Created); t.group != nil && t.group.Desired == 0 {
		t.ledger().amend(t.rollout.ReleaseDigest, func(v *spec.Verdict) { v.EmptyShapeDigest = shapeOf(t.group.Target) })
	}
}

func (creation) progress(_ *spec.Rollout, elapsed time.Duration) string {
	return "waited " + spec.Span(elapsed) + " for the new group"
}

func isNewGroup(t *tick) bool {
	r := t.rollout
	return t.record.Change.Creating ||
		r.Adopting && !r.GroupReplaced && (!t.group.CreatedAt.Before(r.Operation.Truncate(time.Second)) || bool(r.Options.WaitForTargetsOnCreate))
}

func planCreation(t *tick) {
	r := t.rollout
	r.Kind, r.Steps, t.record.Change.Creating = spec.Creation, []spec.Step{{Percent: 100}}, true
	// The group may be taking over from one that CloudFormation deletes as soon as we answer.
	r.Options.WaitForTargetsOnCreate = r.Options.WaitForTargetsOnCreate || spec.Flag(t.group.SharesTraffic)
	if t.group.TargetGroups > 0 && !r.Options.WaitForTargetsOnCreate {
		t.note("target health was not awaited for the new group; WaitForTargetsOnCreate does that")
	}
	t.becomeRolling()
}
