package rollout

import (
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func alarmMissing(s *step) *spec.Failure {
	missing := s.missingAlarms()
	if len(missing) == 0 || s.rollout.Kind != spec.Release {
		return nil
	}
	return &spec.Failure{
		Code:  spec.CodeAlarmMissing,
		Cause: "no alarm in this account and region is named " + strings.Join(missing, " or "),
		Fix:   "create it, or take it out of Alarms",
	}
}
