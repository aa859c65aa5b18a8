package rollout

import "github.com/asgrefresh/asgrefresh/internal/spec"

// leftWithoutARecord reports what a rollback by Delete skipped, since its notes go with the table.
func leftWithoutARecord(s *step) *spec.Failure {
	if !s.rollout.ByDelete || len(s.skipped) == 0 {
		return nil
	}
	return &spec.Failure{
		Code:  spec.CodeProtected,
		Cause: "instances of the abandoned release are protected or on standby, and were left running: " + s.skipped.String(),
		Fix:   "terminate them",
	}
}
