package legs

import (
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Request is a custom resource request, decoded.
type Request struct {
	// ID is a hash of the answer URL, since CloudFormation's own ids repeat.
	ID       string
	IssuedAt time.Time
	StackID  string
	// Create and Delete are both false for an Update.
	Create, Delete bool
	// Old holds what could be read of the old properties.
	Properties, Old spec.Properties
	// Digest and OldDigest leave out what differs between legs.
	Digest, OldDigest string
}

// ReplacesGroup tells whether the old properties name another group.
func (r Request) ReplacesGroup() bool { return r.Old.Group != "" && r.Old.Group != r.Properties.Group }

// Stack is the state of the stack that sent a request.
type Stack struct {
	Status string
	// RollbackDisabled means only "perhaps" for a Nested stack, which may report it whatever its root was told.
	// An express deploy that may or may not roll back counts as Nested for the same reason.
	RollbackDisabled, Nested bool
	// HandlerIsSettled means that a rollback would not put other code in the handler. It is read only for a Create.
	HandlerIsSettled bool
	// Operation is when the current create or update began.
	Operation time.Time
}

// Busy tells whether CloudFormation can be waiting for an answer.
func (s Stack) Busy() bool { return strings.HasSuffix(s.Status, "_IN_PROGRESS") }

// RollsBack tells whether a rollback has begun, and is not complete.
func (s Stack) RollsBack() bool {
	return strings.Contains(s.Status, "ROLLBACK") && !strings.HasSuffix(s.Status, "_COMPLETE")
}

// Purpose is what a request asks of the rollout.
type Purpose int

// The purposes.
const (
	// Nothing is needed but the answer.
	Nothing Purpose = iota
	// Join carries on the record's rollout.
	Join
	// Release, or the first request for a group, begins a rollout.
	Release
	// Reverse is the Update that undoes a failed deploy.
	Reverse
	// Undo is the Delete of a leg that the failed deploy created, which gets no reverse Update.
	Undo
	// Stop is the Delete of the leg that runs the rollout, or of any while instances are protected or a lookout restores.
	Stop
	// Guard protects the proven instances for a rollback that a freeze, or a failure with rollback disabled, did not expect.
	Guard
)

// Admission is what became of a request.
type Admission struct {
	Purpose Purpose
	// Answer is set if the purpose is Nothing.
	Answer *Answer
	// Adopting means that no leg had had a request before.
	Adopting bool
	// Unchanged means that the record need not be written.
	Unchanged bool
}

const (
	// abandonedAfter is how long an open rollout may go without a step and still be joined.
	abandonedAfter = 15 * time.Minute
	// legGap is longer than CloudFormation takes from one leg's request to the next, when they have nothing to do.
	legGap = 2 * time.Minute
	// clockSkew is how far two of AWS's clocks may differ.
	clockSkew = 10 * time.Second
)

// Fits tells whether the stack's state is one that sends such a request. If not,
// the state was read too early or the request came late, and a short wait tells which.
func Fits(record *spec.Record, request Request, stack Stack) bool {
	updating := stack.Status == "UPDATE_IN_PROGRESS" || stack.Status == "CREATE_IN_PROGRESS"
	rollingBack := stack.Status == "UPDATE_ROLLBACK_IN_PROGRESS"
	if request.IsLookout() {
		return rollingBack || updating && !unattended(record, request)
	}
	if request.Delete {
		return stack.Busy() && !updating && !rollingBack
	}
	// A forward Update that arrives after the rollback began must not pass for the reverse one.
	if current := record.Rollout; rollingBack && current != nil && !current.Operation.Equal(stack.Operation) &&
		current.PropertiesDigest == request.OldDigest && current.OldPropertiesDigest != request.Digest {
		return false
	}
	return updating || rollingBack
}

// IsLate tells whether a later request or operation has come before this one.
func IsLate(record *spec.Record, request Request, stack Stack) bool {
	return request.IssuedAt.Before(record.Owner.IssuedAt) || request.IssuedAt.Add(clockSkew).Before(stack.Operation)
}

// Admit makes a request the record's owner, unless it is only to be answered. It writes Owner and Legs, and nothing else.
func Admit(record *spec.Record, request Request, stack Stack, now time.Time) Admission {
	if IsLate(record, request, stack) {
		return Admission{Answer: Superseded(request.Delete), Unchanged: true}
	}
	if request.IsLookout() {
		return admitLookout(record, request, stack)
	}
	if record.Legs == nil {
		record.Legs = map[string]spec.Leg{}
	}
	if request.Delete {
		return admitDelete(record, request, stack)
	}

	current := record.Rollout
	forwardInThisOperation := current != nil && current.Operation.Equal(stack.Operation) && current.Kind != spec.Rollback
	// After several failures with rollback disabled, a leg may return to older properties than the first leg had.
	leg := record.Legs[legKey(request.Properties, request.Properties.Leg)]
	reverses := forwardInThisOperation && request.OldDigest == current.PropertiesDigest &&
		(request.Digest == current.OldPropertiesDigest || leg.PropertiesDigest == request.OldDigest && leg.OldPropertiesDigest == request.Digest)
	rollingBack := stack.Status == "UPDATE_ROLLBACK_IN_PROGRESS" || reverses && (!stack.RollbackDisabled || stack.Nested)
	if reverses && !rollingBack {
		// With rollback disabled, CloudFormation may put back only this resource. The group keeps the new release, so there is nothing to restore.
		if min(request.Properties.Legs, request.Old.Legs) <= 1 && current.Outcome == spec.Failed {
			// A lone leg that counts as put back would get no request from a later rollback of the stack.
			return Admission{Answer: &Answer{Failure: stillFailed}, Unchanged: true}
		}
		noteLeg(record, request)
		return Admission{Answer: &Answer{Outcome: spec.Unchanged, Stale: current.Stale, Notes: []string{"rollback is disabled, so the fleet was left as it is"}}}
	}
	// A later leg's forward request may be read only after the rollback has begun. One that changes nothing is the rollback's own, after a skipped resource.
	overtaken := forwardInThisOperation && !current.FailureDelivered && request.Digest == current.PropertiesDigest && request.Digest != request.OldDigest || request.Create
	if !stack.Busy() || overtaken && strings.Contains(stack.Status, "ROLLBACK") {
		return Admission{Answer: Superseded(false), Unchanged: true}
	}

	if request.ReplacesGroup() && !rollingBack && request.Properties.Leg == 1 {
		// While the stack had another group, its requests went to that one's record.
		clear(record.Legs)
	}
	admission := Admission{Purpose: Release, Adopting: len(record.Legs) == 0}
	if joins(current, request, stack, rollingBack, now) && !continuesRollback(record, request) {
		admission.Purpose = Join
	} else if rollingBack {
		admission.Purpose = Reverse
	}
	own(record, request, stack, !laterLegUpdated(record, request, stack, rollingBack))
	record.Owner.CleanupFollows = rollingBack && record.Owner.Last && createdLegRemains(record, request.OldDigest)
	noteLeg(record, request)
	return admission
}

func joins(current *spec.Rollout, request Request, stack Stack, rollingBack bool, now time.Time) bool {
	if current == nil || current.FailureDelivered || current.PropertiesDigest != request.Digest || rollingBack != (current.Kind == spec.Rollback) {
		return false
	}
	if current.Phase == spec.Ended {
		return current.Operation.Equal(stack.Operation)
	}
	return now.Sub(current.UpdatedAt) < abandonedAfter
}

// continuesRollback finds the request of a new try, when another resource's failure kept the last one's from being told.
// The legs of one try follow each other within seconds.
func continuesRollback(record *spec.Record, request Request) bool {
	current, owner := record.Rollout, record.Owner
	return current.Kind == spec.Rollback && current.Outcome == spec.Failed && request.ID != owner.Request &&
		(owner.Leg == legKey(request.Properties, request.Properties.Leg) ||
			request.IssuedAt.Sub(current.EndedAt) > legGap && request.IssuedAt.Sub(owner.IssuedAt) > legGap)
}

func admitDelete(record *spec.Record, request Request, stack Stack) Admission {
	current, leg := record.Rollout, legKey(request.Properties, request.Properties.Leg)
	delete(record.Legs, leg)
	cleaningUp := stack.Status == "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
	if cleaningUp && current != nil && current.Kind == spec.Rollback && !current.Outcome.Succeeded() && !current.FailureDelivered &&
		(current.OldPropertiesDigest == request.Digest || current.Phase != spec.Ended && !current.ByLookout) {
		// The last reverse Update has handed the rollback over, or the legs of several attempts are deleted side by side.
		own(record, request, stack, !earlierLegDeleted(record, request))
		return Admission{Purpose: Join}
	}
	if cleaningUp &&
		(current == nil || current.ByLookout || current.PropertiesDigest == request.Digest && (current.Kind != spec.Rollback || current.ByDelete)) {
		own(record, request, stack, !earlierLegDeleted(record, request))
		if current == nil || !current.ByDelete || current.FailureDelivered {
			return Admission{Purpose: Undo}
		}
		return Admission{Purpose: Join}
	}
	if current == nil || (current.Phase == spec.Ended || record.Owner.Leg != leg && !current.ByLookout) && len(record.Holds.Held) == 0 {
		return Admission{Answer: &Answer{}, Unchanged: current == nil}
	}
	own(record, request, stack, true)
	record.Owner.OnlyStops = true
	return Admission{Purpose: Stop}
}

func own(record *spec.Record, request Request, stack Stack, last bool) {
	record.Owner = spec.Owner{
		Request:          request.ID,
		IssuedAt:         request.IssuedAt,
		Leg:              legKey(request.Properties, request.Properties.Leg),
		Last:             last,
		RollbackDisabled: stack.RollbackDisabled,
		Nested:           stack.Nested,
	}
}
