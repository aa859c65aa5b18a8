package legs

import (
	"reflect"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const lookoutKey = "/lookout"

// IsLookout tells whether the request is to the resource that the group waits for, and not to a leg.
func (r Request) IsLookout() bool { return r.Properties.GroupID != "" }

// admitLookout begins the rollback of a deploy that was stopped before a leg had made its plan.
// Going forward it stops what is left of such a rollback, whose refresh would otherwise launch the next release.
func admitLookout(record *spec.Record, request Request, stack Stack) Admission {
	purpose := Reverse
	switch current := record.Rollout; {
	case stack.Status == "UPDATE_ROLLBACK_IN_PROGRESS" && unattended(record, request):
	case stack.Status == "UPDATE_ROLLBACK_IN_PROGRESS" && leftUnguarded(record):
		purpose, stack.RollbackDisabled = Guard, false
	case stack.Status == "UPDATE_IN_PROGRESS" && current != nil && current.ByLookout && current.Phase != spec.Ended:
		purpose = Stop
	default:
		return Admission{Answer: &Answer{}, Unchanged: true}
	}
	own(record, request, stack, true)
	record.Owner.Leg, record.Owner.OnlyStops = request.Properties.Name+lookoutKey, purpose == Stop
	return Admission{Purpose: purpose}
}

// leftUnguarded tells whether the latest release has left proven instances beside unproven ones, with no protection.
func leftUnguarded(record *spec.Record) bool {
	current := record.Rollout
	return current != nil && current.Kind == spec.Release && current.Protects && len(record.Holds.Held) == 0 &&
		(current.Outcome == spec.Frozen || current.Outcome == spec.Failed && record.Owner.RollbackDisabled)
}

// IsForwardLookout tells whether the group is about to get the request's launch settings, in a deploy.
func IsForwardLookout(request Request, stack Stack) bool {
	return request.IsLookout() && stack.Status == "UPDATE_IN_PROGRESS"
}

// OwnedByLookout tells whether the record's owner is a lookout's request.
func OwnedByLookout(owner spec.Owner) bool { return strings.HasSuffix(owner.Leg, lookoutKey) }

// unattended tells whether the request leaves launch settings for which no rollout has made a plan.
// A forward request leaves those of the latest rollout, and so never is.
func unattended(record *spec.Record, request Request) bool {
	current := record.Rollout
	return current != nil && (!reflect.DeepEqual(current.Launch, request.Old.Launch) || current.Kind == spec.Release && current.Phase == spec.Preparing)
}
