package health

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
)

func TestAnAlarmIsExcusedUnlessTheReleaseRanBeforeItFired(t *testing.T) {
	launched := func(after time.Duration) *fleet.Details { return &fleet.Details{LaunchedAt: start.Add(after)} }
	for name, test := range map[string]struct {
		details *fleet.Details
		// deploy is when the latest attempt began.
		deploy  time.Duration
		excused bool
	}{
		"launched before the deploy":   {launched(-time.Second), 0, true},
		"launched by it, then it rang": {launched(0), time.Minute, false},
		"launched after it rang":       {launched(2 * time.Minute), time.Minute, true},
		"perhaps in another's place":   {launched(2 * time.Minute), 0, false},
		"too young for that":           {launched(3 * time.Minute), 0, true},
		"not yet listed by EC2":        {nil, 0, true},
	} {
		v := begun()
		v.Now = start.Add(4 * time.Minute)
		v.Alarms, v.Seen.Alarms = []string{"errors"}, map[string]fleet.Alarm{"errors": {State: fleet.AlarmFiring, Since: start.Add(time.Minute)}}
		v.Staying = fleet.Instances{{Details: test.details}}
		if got := v.ExcusableAlarms(start, start.Add(test.deploy)); (len(got) == 1) != test.excused {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
