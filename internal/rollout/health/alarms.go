package health

import (
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func (v View) alarmsIn(state string) []string {
	var names []string
	for _, name := range v.Alarms {
		if v.Seen.Alarms[name].State == state {
			names = append(names, name)
		}
	}
	return names
}

// MissingAlarms lists those that do not exist.
func (v View) MissingAlarms() []string { return v.alarmsIn("") }

// FiringAlarms lists those that count against the release.
func (v View) FiringAlarms() []string {
	return slices.DeleteFunc(v.alarmsIn(fleet.AlarmFiring), func(name string) bool { return slices.Contains(v.Memory.AlreadyFiring, name) })
}

// quickestExit is how long an instance takes at least to leave the group. Once its successor is older, it may be gone without a trace.
const quickestExit = time.Minute

// ExcusableAlarms fire for something else than the release that first ran at or after since. They let a fix be deployed during an incident.
func (v View) ExcusableAlarms(since, deployBegan time.Time) []string {
	return slices.DeleteFunc(v.alarmsIn(fleet.AlarmFiring), func(name string) bool {
		// A scale-out, or a group that replaces another, launches the release before the rollout begins.
		fired := v.Seen.Alarms[name].Since
		return slices.Contains(v.Blamed, name) || slices.ContainsFunc(slices.Concat(v.Staying, v.Departing), func(i fleet.Instance) bool {
			if i.Details == nil || i.Details.LaunchedAt.Before(since) {
				return false
			}
			mayBeASuccessor := fired.After(deployBegan) && v.Now.Sub(i.Details.LaunchedAt) > quickestExit
			return i.Details.LaunchedAt.Before(fired) || mayBeASuccessor
		})
	})
}

// trackAlarms ends an alarm's excuse at its first OK.
func (v *View) trackAlarms() {
	v.Memory.AlreadyFiring = slices.DeleteFunc(slices.Clone(v.Memory.AlreadyFiring), func(name string) bool { return v.Seen.Alarms[name].State == fleet.AlarmOK })
}

// AlarmFired finds an alarm that counts against the release.
func (v View) AlarmFired() *spec.Failure {
	firing := v.FiringAlarms()
	if len(firing) == 0 {
		return nil
	}
	failure := &spec.Failure{
		Code:    spec.CodeAlarm,
		Cause:   "alarm " + firing[0] + " fired",
		Message: v.Seen.Alarms[firing[0]].Reason,
		Fix:     "fix the release, or take the alarm out of Alarms if it is unrelated",
	}
	if slices.Contains(v.Blamed, firing[0]) {
		failure.Cause = "alarm " + firing[0] + " is firing, and it failed this same release before"
	}
	return failure
}

// AlarmMissing finds an alarm that could never fire.
func (v View) AlarmMissing() *spec.Failure {
	missing := v.MissingAlarms()
	if len(missing) == 0 {
		return nil
	}
	return &spec.Failure{
		Code:  spec.CodeAlarmMissing,
		Cause: "no alarm in this account and region is named " + strings.Join(missing, " or "),
		Fix:   "create it, or take it out of Alarms",
	}
}
