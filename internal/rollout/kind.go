package rollout

import (
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// kind is all that differs between a release, a creation and a rollback. Each has a file of its own.
type kind interface {
	// What it looks at.
	wishes(*spec.Record, fleet.Standard) fleet.Wishes
	serves(spec.Options, fleet.Instance) bool
	alarms(*spec.Rollout) []string
	answersToPeople() bool

	// prepare plans the rollout, ends it or waits, and reports whether the state has changed.
	prepare(*tick) bool
	// state is the one that it is in while it is under way.
	state(*spec.Record) State
	// timeout is its own limit, or zero if it may take all the time that its legs have.
	timeout(spec.Options) time.Duration
	// leastWatch is how long it must watch a fleet in which it replaces nothing.
	leastWatch(spec.Options) time.Duration
	wantsSkipMatching(spec.Options) bool
	replacesOverdue(*spec.Record) bool
	refusesConflict(*spec.Record) bool
	startedRefresh(*spec.Change)
	passedStep(*tick)
	// tracked follows each tick's count of the fleet.
	tracked(*tick)
	// healthy is the range of its next refresh, before any narrowing to a step.
	healthy(*tick) fleet.HealthyRange
	// proven are the instances to protect now.
	proven(*tick) fleet.Instances
	// isRolledBack tells whether its failure brings a rollback.
	isRolledBack() bool

	// stopped comes before a failure is acted on, once our refresh has ended.
	stopped(*tick)
	// succeed ends it after its last step, or after a failure that weigh tolerated.
	succeed(*tick)
	// failed is told of a failure that stands.
	failed(*tick)
	// weigh adapts a failure.
	weigh(*spec.Record, *spec.Failure)
	progress(r *spec.Rollout, elapsed time.Duration) string
	// reason frames a failure's sentences for the stack event.
	reason(*spec.Rollout) (noun, then string)
}

func kindOf(r *spec.Rollout) kind {
	switch r.Kind {
	case spec.Rollback:
		return rollback{}
	case spec.Creation:
		return creation{}
	default:
		return release{}
	}
}
