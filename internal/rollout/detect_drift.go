package rollout

import (
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// driftLimit gives a rollback's request time to arrive after the group was put back.
const driftLimit = 2 * time.Minute

func keptDrifting(s *step) *spec.Failure {
	if s.now.Sub(s.rollout.Watch.DriftSince) < driftLimit {
		return nil
	}
	return drifted(s)
}

func drifted(s *step) *spec.Failure {
	failure := &spec.Failure{
		Code:  spec.CodeDrift,
		Cause: "the group's launch settings were changed during the rollout",
		Fix:   "undo the change that was made outside CloudFormation, and deploy again",
	}
	switch {
	case s.group == nil:
		failure.Cause = "group " + s.record.Group + " does not exist"
	case !s.group.Target.pinnedTo(s.rollout.Launch):
		failure.Cause = "the group launches " + versions(s.group.Target.Templates()) + ", but the template pins " + versions(s.rollout.Launch.Templates)
	}
	return failure
}

func versions(templates []spec.Template) string {
	if len(templates) == 0 {
		return "a launch configuration"
	}
	var keys []string
	for _, template := range templates {
		keys = append(keys, VersionKey(template))
	}
	return strings.Join(keys, ", ")
}
