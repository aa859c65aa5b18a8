package rollout

import "github.com/asgrefresh/asgrefresh/internal/spec"

// refreshEnded finds a refresh of ours that ended without success and without our asking.
func refreshEnded(s *step) *spec.Failure {
	refresh, own := s.refresh.ended, s.refresh.own
	if running := s.refresh.running; running != nil && running.Status == "Cancelling" {
		refresh = running
	}
	if refresh == nil || refresh.Status == "Successful" || own.Cancelled() || own.Rollout != s.rollout.ID {
		return nil
	}
	if refresh.Status == "Cancelled" || refresh.Status == "Cancelling" {
		return &spec.Failure{
			Code:  spec.CodeRefreshCancelled,
			Cause: "someone cancelled instance refresh " + refresh.ID,
			Fix:   "find out why (CloudTrail shows who), and deploy again",
		}
	}
	return &spec.Failure{
		Code:    spec.CodeRefreshFailed,
		Cause:   "instance refresh " + refresh.ID + " ended " + refresh.Status,
		Message: refresh.Reason,
		Fix:     "remove the obstacle that the message names, and deploy again",
	}
}
