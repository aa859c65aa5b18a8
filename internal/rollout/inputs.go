package rollout

import (
	"cmp"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/health"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Woke begins each tick of a request's loop.
type Woke struct {
	Request legs.Request
	Seat    legs.Seat
	// HasAnswer is set once the request has handed over.
	HasAnswer bool
	// GaveUp is what has kept the handler from its work for too long, if anything has.
	GaveUp string
}

func (w Woke) apply(t *tick) {
	switch owner := t.record.Owner; {
	case owner.Request == w.Request.ID:
		t.effects.Seat = &legs.Seat{Rollout: t.rollout.ID, Leg: owner.Leg}
		if w.GaveUp != "" {
			t.becomeStopping(unreachable(w.GaveUp))
		}
		t.effects.Read = nextRead(t.record, t.now)
	case w.HasAnswer:
		t.effects.Released = true
	case w.Seat.Rollout == "":
		t.effects.ReadStack = true
	default:
		t.effects.Answer = legs.Follow(*t.record, w.Request, w.Seat, reasonOf(t.rollout), t.now)
		t.effects.Released = t.effects.Answer != nil
	}
}

// lossOverlap makes each tick read again the activities that the last may have seen too early.
const lossOverlap = time.Minute

func nextRead(record *spec.Record, now time.Time) *fleet.Query {
	r := record.Rollout
	known := r.Watch.Versions
	if known == nil {
		known = record.Superseded
	}
	query := &fleet.Query{Group: record.Group, Known: known, Details: r.Watch.NeedsDetails, Alarms: kindOf(r).alarms(r)}
	// Only their launch time tells a cancelled refresh's surplus once the stack has put the group back.
	query.Details = query.Details || record.Refresh != nil && record.Refresh.Cancelled() && !r.Watch.DriftSince.IsZero()
	query.IgnoredTargetGroups, query.Stack = r.Options.IgnoredTargetGroups, now.Sub(record.Owner.IssuedAt) >= legs.WatchUntil
	if len(r.Peers) > 0 && (r.Phase == spec.Preparing || r.Phase == spec.Rolling) {
		query.StackID, query.Peers = r.StackID, r.Peers
	}
	if kindOf(r).answersToPeople() && (r.Phase == spec.Preparing || r.Phase == spec.Rolling) {
		query.OrdersOf = r.Sequence
	}
	if approval, ticket := AwaitedApproval(r); approval.OwnGrant {
		query.Gate, query.Ticket = approval.Name, ticket
	}
	switch r.Phase {
	case spec.Preparing:
		query.Details, query.Stack = true, query.Stack || r.ByLookout
		query.LaunchesSince = r.Operation
	case spec.Rolling:
		query.FailedLaunchesSince = r.Watch.LaunchesFrom
		query.LossesSince = cmp.Or(r.Watch.ObservedAt, r.StartedAt).Add(-lossOverlap)
		query.MayHaveLost = func(group *fleet.Group) bool { return health.MayHaveLost(r.Watch, group) }
		if kindOf(r).answersToPeople() {
			query.DecisionsOf = r.ID
		}
	case spec.Stopping:
		query.RefreshesSuffice, query.Stack = true, false
	case spec.Ended:
		if len(record.Holds.Held) == 0 && !lookoutGuards(record) {
			return nil
		}
		query.RefreshesSuffice, query.Details, query.Alarms = true, true, nil
		query.Stack = awaitsStack(record, now)
	}
	return query
}

// StackSeen admits a request, or turns it away.
type StackSeen struct {
	Request legs.Request
	Stack   legs.Stack
	// Waited is how long the request's loop has run.
	Waited time.Duration
	// History is the group's rollouts, newest first, where NeedsHistory asks for them.
	History []spec.Rollout
}

// stackLag is how long the stack's status may take to fit a request.
const stackLag = 2 * time.Minute

func (s StackSeen) apply(t *tick) {
	if !legs.Fits(t.record, s.Request, s.Stack) && s.Waited < stackLag && !s.Request.IssuedAt.Before(t.record.Owner.IssuedAt) {
		t.effects.Wait = hurried
		return
	}
	noted := noteUnreached(t.record, s)
	admission := legs.Admit(t.record, s.Request, s.Stack, t.now)
	t.effects.Save = noted || !admission.Unchanged
	switch admission.Purpose {
	case legs.Nothing:
		t.effects.Answer, t.effects.Released = admission.Answer, true
		return
	case legs.Guard:
		// The rollout stays as it ended. Its new owner is what makes it protect again.
	case legs.Join:
		if !s.Request.Delete {
			t.rollout.Operation = s.Stack.Operation
		}
	case legs.Release:
		t.becomePreparing(s.Request, s.Stack)
		beginRelease(t.record, s, admission.Adopting, t.effects.Archive)
	case legs.Reverse, legs.Undo:
		t.becomePreparing(s.Request, s.Stack)
		beginRollback(t.record, s.Request, t.effects.Archive)
	case legs.Stop:
		t.becomeStopping(unwatched(whyStopped(s.Request)))
		if s.Request.IsLookout() {
			t.record.Change.Templates = withTemplates(t.record.Change.Templates, s.Request.Properties.Launch.Templates)
		}
	}
	t.effects.Seat = &legs.Seat{Rollout: t.rollout.ID, Leg: t.record.Owner.Leg}
}

func whyStopped(request legs.Request) string {
	if request.Delete {
		return "the rollout's resource was deleted"
	}
	return "another deploy began"
}

// Observed is the answer to Effects.Read.
type Observed fleet.Observation

func (o Observed) apply(t *tick) {
	t.look(fleet.Observation(o))
	t.run()
	t.saveAndWait()
}

// CancelHitAnother reports the race that Cancel's lack of an id leaves open.
type CancelHitAnother struct{ Ours, Theirs string }

func (c CancelHitAnother) apply(t *tick) {
	t.note("cancelled someone else's instance refresh, %s, which began just as %s ended", c.Theirs, c.Ours)
	t.saveAndWait()
}

// EvidenceGathered is the answer to Effects.Collect.
type EvidenceGathered struct{ Evidence *spec.Evidence }

func (e EvidenceGathered) apply(t *tick) {
	failure := t.rollout.Failure
	failure.Evidence = e.Evidence
	if hooks := e.Evidence.Hooks; failure.AwaitsHook && len(hooks) > 0 {
		failure.Message = spec.Plain(strings.TrimRight(failure.Message, ". ")+"; the group's hooks: "+strings.Join(hooks, ", "), 1000)
	}
	t.saveAndWait()
}

// StartAnswered is the answer to Effects.Start. Its zero value means that the refresh may or may not have started.
type StartAnswered struct {
	ID string
	// Refused means that it certainly did not start, and Invalid is AWS's message if it never will.
	Refused bool
	Invalid string
	// MayNotLaunch is AWS's message if it asked for the rights to launch an instance, which the handler lacks.
	MayNotLaunch string
}

func (s StartAnswered) apply(t *tick) {
	if s.Refused {
		t.record.Refresh = nil
	} else {
		t.record.Refresh.ID = s.ID
		t.stopBeingDenied()
	}
	if s.MayNotLaunch != "" {
		mayNotLaunch(t, s.MayNotLaunch)
	}
	if s.Invalid != "" {
		t.becomeStopping(&spec.Failure{
			Code:    spec.CodeRefreshFailed,
			Cause:   "Auto Scaling refused to start the instance refresh",
			Message: s.Invalid,
			Fix:     "correct the setting that the message names",
		})
	}
	t.saveAndWait()
}

// GateAsked is the answer to Effects.Ask. Its zero value means that the question was never put.
type GateAsked struct {
	Gate *spec.Gate
	// Answer is a check's. Error is why it gave none, or why the approvers were not told.
	Answer gate.Answer
	Error  string
	// Waking means that the error is Lambda's, which is still readying the function.
	Waking bool
	// Data answers Metrics.
	Metrics fleet.MetricQuery
	Data    fleet.MetricData
}

func (g GateAsked) apply(t *tick) {
	passed := g.Gate != nil && t.hearGate(g)
	if t.saveAndWait(); passed {
		t.effects.Wait = hurried
	}
}

// AnswerDue ends each tick of the owner's loop.
type AnswerDue struct {
	// Unsaved means that the record may differ from the stored one, so an outcome must not be told yet.
	Unsaved bool
}

func (a AnswerDue) apply(t *tick) {
	ended, delivered := t.rollout.Phase == spec.Ended, t.rollout.FailureDelivered
	// Protection is lifted before the answer, unless it is for the rollback that the answer will bring.
	holding := len(t.record.Holds.Held) > 0
	if t.rollout.ByLookout && !t.record.Owner.OnlyStops || lookoutGuards(t.record) {
		// The group's own rollback waits for this answer, so it comes as soon as the proven instances are protected.
		if !a.Unsaved {
			t.effects.Answer, t.effects.Released = &legs.Answer{}, ended && !holding
		}
		return
	}
	if ended && (a.Unsaved || holding && !guards(t)) {
		return
	}
	t.effects.Answer, t.effects.Released = legs.Conclude(t.record, reasonOf(t.rollout), t.now), ended && !holding
	t.effects.Save = t.rollout.FailureDelivered != delivered
}
