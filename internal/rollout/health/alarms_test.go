package health

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestAnAlarmIsExcusedUnlessTheReleaseRanBeforeItFired(t *testing.T) {
	launched := func(after time.Duration) *fleet.Details { return &fleet.Details{LaunchedAt: start.Add(after)} }
	for name, test := range map[string]struct {
		details *fleet.Details
		excused bool
	}{
		"launched before the deploy":   {launched(-time.Second), true},
		"launched by it, then it rang": {launched(0), false},
		"launched after it rang":       {launched(2 * time.Minute), true},
		"not yet listed by EC2":        {nil, true},
	} {
		v := begun()
		v.Alarms, v.Seen.Alarms = []string{"errors"}, map[string]fleet.Alarm{"errors": {State: fleet.AlarmFiring, Since: start.Add(time.Minute)}}
		v.Staying = fleet.Instances{{Details: test.details}}
		if got := v.ExcusableAlarms(start, start); (len(got) == 1) != test.excused {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnAlarmIsNotExcusedIfAnInstanceFromBeforeItHasGivenWayToTheRelease(t *testing.T) {
	successor := fleet.Instances{{ID: "new", Details: &fleet.Details{LaunchedAt: start.Add(2 * time.Minute)}}}
	for name, test := range map[string]struct {
		launch  fleet.Activity
		staying fleet.Instances
		excused bool
	}{
		"it is gone":                   {fleet.Activity{Instance: "gone", At: start}, successor, false},
		"an old one came after it":     {fleet.Activity{Instance: "gone", At: start.Add(-time.Second)}, successor, true},
		"it came after the alarm":      {fleet.Activity{Instance: "gone", At: start.Add(time.Minute)}, successor, true},
		"it is there, and is stale":    {fleet.Activity{Instance: "old", At: start}, successor, true},
		"the release has not run here": {fleet.Activity{Instance: "gone", At: start}, nil, true},
	} {
		v := begun()
		v.Alarms, v.Seen.Alarms = []string{"errors"}, map[string]fleet.Alarm{"errors": {State: fleet.AlarmFiring, Since: start.Add(time.Minute)}}
		v.Outgoing = fleet.Instances{{ID: "old", Details: &fleet.Details{LaunchedAt: start.Add(-time.Second)}}}
		v.Group.Instances, v.Staying, v.Seen.Launches = v.Outgoing, test.staying, []fleet.Activity{test.launch}
		if got := v.ExcusableAlarms(start, start); (len(got) == 1) != test.excused {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnAlarmIsNotExcusedByATriggerThatOutdatesWhatSetItOff(t *testing.T) {
	pinned, other := spec.Template{ID: "lt-1", Version: "2"}, spec.Template{ID: "lt-1", Version: "1"}
	for name, test := range map[string]struct {
		template spec.Template
		launched time.Duration
		excused  bool
	}{
		"launched in this deploy":        {pinned, 0, false},
		"launched by an earlier attempt": {pinned, -time.Second, true},
		"launched before the pin moved":  {other, 0, true},
	} {
		v := begun()
		v.Alarms, v.Seen.Alarms = []string{"errors"}, map[string]fleet.Alarm{"errors": {State: fleet.AlarmFiring, Since: start.Add(time.Minute)}}
		v.Standard = fleet.Standard{Target: fleet.Target{Choices: []fleet.Choice{{Template: pinned}}}, ReplaceBefore: start.Add(time.Hour)}
		v.Standard.Versions = map[string]spec.LaunchData{"lt-1:1": {FieldDigests: map[string]string{"userData": "old"}}}
		v.Outgoing = fleet.Instances{{Template: test.template, Details: &fleet.Details{LaunchedAt: start.Add(test.launched)}}}
		if got := v.ExcusableAlarms(start.Add(-time.Hour), start); (len(got) == 1) != test.excused {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
