package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// blocked finds what would make a refresh wait for an hour and then fail (A6, A7).
func blocked(s *step) *spec.Failure {
	if len(s.outgoing) == 0 {
		return nil
	}
	needed := []string{"Launch", "Terminate", "InstanceRefresh"}
	if s.group.TargetGroups > 0 {
		needed = append(needed, "AddToLoadBalancer")
	}
	if suspended := slices.DeleteFunc(needed, func(p string) bool { return !slices.Contains(s.group.Suspended, p) }); len(suspended) > 0 {
		return &spec.Failure{
			Code:  spec.CodeSuspended,
			Cause: "the group has suspended " + strings.Join(suspended, " and ") + ", which an instance refresh needs",
			Fix: fmt.Sprintf("run `aws autoscaling resume-processes --auto-scaling-group-name %s --scaling-processes %s`, or set Freeze to replace nothing",
				spec.ShellWord(s.group.Name), strings.Join(suspended, " ")),
		}
	}
	protected, standby := handling(s.record)
	if list := s.outgoing.where(func(i Instance) bool { return i.Protected }); len(list) > 0 && protected == "" {
		return &spec.Failure{
			Code:  spec.CodeProtected,
			Cause: "stale instances are protected from scale-in: " + list.String(),
			Fix:   "set ScaleInProtectedInstances to REFRESH, IGNORE or WAIT, or remove the protection",
		}
	}
	if list := s.outgoing.where(func(i Instance) bool { return i.Stage == Standby }); len(list) > 0 && standby == "" {
		return &spec.Failure{
			Code:  spec.CodeStandby,
			Cause: "stale instances are on standby: " + list.String(),
			Fix:   "set StandbyInstances to TERMINATE, IGNORE or WAIT, or return them to service",
		}
	}
	return nil
}
