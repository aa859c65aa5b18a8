package rollout

import "github.com/asgrefresh/asgrefresh/internal/spec"

func aborted(s *step) *spec.Failure {
	decision := s.decision(spec.AbortTicket(s.rollout.ID))
	if decision == nil {
		return nil
	}
	return &spec.Failure{
		Code:    spec.CodeAborted,
		Cause:   "aborted by " + decision.By + " (name as claimed)",
		Message: decision.Reason,
		Fix:     "deploy again when it is safe to",
	}
}
