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

// ExcusableAlarms fire for something else than the release that first ran at or after since. They let a fix be deployed during an incident.
// The stack's operation began at began.
func (v View) ExcusableAlarms(since, began time.Time) []string {
	return slices.DeleteFunc(v.alarmsIn(fleet.AlarmFiring), func(name string) bool {
		return slices.Contains(v.Blamed, name) || v.ranBefore(v.Seen.Alarms[name].Since, since, began)
	})
}

// ranBefore finds what a scale-out, or a group that replaces another, has launched of the release before the rollout began.
func (v View) ranBefore(fired, since, began time.Time) bool {
	// A trigger outdates all that was launched before our first look, although what it stands for may have changed by then.
	untriggered := fleet.Standard{Target: v.Standard.Target, Versions: v.Standard.Versions}
	mayRunIt := func(i fleet.Instance) bool { return i.LaunchedSince(began) && len(untriggered.Stale(i)) == 0 }
	stale := slices.Concat(v.Outgoing, v.Skipped, v.Draining)
	launched := slices.Concat(v.Staying, v.Departing).Where(func(i fleet.Instance) bool { return i.LaunchedSince(since) })
	launched, stale = append(launched, stale.Where(mayRunIt)...), slices.DeleteFunc(stale, mayRunIt)
	if slices.ContainsFunc(launched, func(i fleet.Instance) bool { return i.LaunchedBefore(fired) }) {
		return true
	}
	// They may have taken the place of one that is gone, and whose version nothing tells any more.
	isListed := fleet.Among(v.Group.Instances.IDs())
	return len(launched) > 0 && slices.ContainsFunc(v.Seen.Launches, func(launch fleet.Activity) bool {
		pinHadNotMoved := slices.ContainsFunc(stale, func(i fleet.Instance) bool { return i.LaunchedSince(launch.At) })
		return launch.At.Before(fired) && !isListed(fleet.Instance{ID: launch.Instance}) && !pinHadNotMoved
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
