package rollout

import (
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// outOfTime ends a rollout before CloudFormation's own timeout would, without a reason and with the refresh running.
func outOfTime(s *step) *spec.Failure {
	owner, timeout := s.record.Owner, s.rollout.Options.Timeout.Seconds()
	var failure *spec.Failure
	switch used := s.now.Sub(owner.IssuedAt); {
	case !s.isRollback() && s.now.Sub(s.rollout.StartedAt) >= timeout:
		// A rollback gets all the time that its legs have.
		failure = &spec.Failure{
			Code:  spec.CodeTimeout,
			Cause: "not finished within its Timeout of " + spec.Span(timeout),
			Fix:   "raise Timeout, or replace more at a time with MaxHealthyPercentage",
		}
	case owner.Last && used >= stopAt:
		failure = &spec.Failure{
			Code:  spec.CodeOutOfLegs,
			Cause: "the time that CloudFormation gives this attempt is used up",
			Fix:   "the instances replaced so far are kept, so another attempt continues from here",
		}
	case !owner.Last && used >= handOverAt+successorWait:
		return unwatched("the deploy stopped while the rollout was running")
	default:
		return nil
	}
	if s.group != nil {
		failure.Instance, failure.Message = s.obstacle()
	}
	return failure
}

func unwatched(cause string) *spec.Failure {
	return &spec.Failure{Code: spec.CodeUnwatched, Cause: cause, Fix: "deploy again to continue"}
}
