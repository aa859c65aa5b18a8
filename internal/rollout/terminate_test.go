package rollout

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestOnlyALiveInstanceThatDoesNotServeIsTerminated(t *testing.T) {
	now := looking(rolling(), time.Hour, launchingTwo(host("2", booting), host("2", leaving), host("1"), host("2", booting, protected)))
	for _, instance := range now.group.Instances {
		terminate(now, instance)
	}
	if got := now.effects.Terminate.String(); got != "i-1" {
		t.Errorf("it terminates %s", got)
	}
}

func TestACancelWaitsForALookAtASurplusThatItCannotExplain(t *testing.T) {
	launchesFirst, unexplained := spec.Preferences{MinHealthy: 100, MaxHealthy: 125}, host("2", booting, unread)
	for name, test := range map[string]struct {
		spec.Preferences
		waited  time.Duration
		surplus fleet.Instance
		want    bool
	}{
		"its launch time is unknown":     {launchesFirst, secondLook, unexplained, true},
		"it has waited long enough":      {launchesFirst, trimTime, unexplained, false},
		"its launch time is known":       {launchesFirst, secondLook, host("2", booting), false},
		"it serves":                      {launchesFirst, secondLook, host("2", unread), false},
		"it is of the old release":       {launchesFirst, secondLook, host("1", booting, unread), false},
		"one at a time, launching first": {spec.Preferences{MinHealthy: 100, MaxHealthy: 100}, 0, unexplained, true},
		"launching and terminating":      {spec.Preferences{MinHealthy: 50, MaxHealthy: 150}, 0, unexplained, true},
		"terminating first":              {spec.Preferences{MinHealthy: 50, MaxHealthy: 100}, 0, unexplained, false},
	} {
		now := refreshing(looking(rolling(), test.waited, launchingTwo(host("1"), test.surplus, host("2", leaving, unread))))
		now.group.Desired, now.refresh.own.Preferences, now.refresh.own.CancelledAt = 1, test.Preferences, start
		if surplusMayBeUnseen(now) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestACancelWaitsForItsTerminationsOnlyForAWhile(t *testing.T) {
	for waited, want := range map[time.Duration]bool{trimTime - time.Second: true, trimTime: false} {
		now := refreshing(looking(rolling(), waited, launchingTwo(host("1"))))
		now.refresh.own.CancelledAt = start
		if cancelRefresh(now); now.effects.Cancel != "ours" || now.effects.CancelCanWait != want {
			t.Errorf("after %s: %+v", waited, now.effects)
		}
	}
}

func TestACancelThatCannotSeeTheGroupWaitsForAnotherLookOnlyForAWhile(t *testing.T) {
	for waited, want := range map[time.Duration]bool{trimTime - time.Second: true, trimTime: false} {
		now := refreshing(looking(rolling(), waited, fleet.Observation{}))
		if now.refresh.own.CancelledAt = start; surplusMayBeUnseen(now) != want {
			t.Errorf("after %s, it is not %t", waited, want)
		}
	}
}

func TestAnOverdueInstanceThatCarriesTrafficStaysInARolloutWithNothingToReplace(t *testing.T) {
	for _, test := range []struct {
		toReplace, missing     int
		carrying, stays, stops bool
	}{{0, 1, true, true, true}, {0, 2, true, true, false}, {0, 0, true, true, false}, {0, 1, false, false, false}, {1, 1, true, false, false}} {
		now := looking(rolling(), time.Hour, launchingTwo(host("2", registering, func(i *fleet.Instance) { i.Carrying = test.carrying }), host("2")))
		now.rollout.ToReplace, now.rollout.Watch.Booting = test.toReplace, map[string]spec.Boot{"i-1": {Seen: 1, InService: 1}}
		if replaceOverdue(now); (len(now.effects.Terminate) == 0) != test.stays {
			t.Errorf("%+v: it terminates %s", test, now.effects.Terminate)
		}
		if now.group.Desired = 1 + test.missing; waitsInVain(now, fleet.Instance.Serving) != test.stops || (now.rollout.Failure != nil) != test.stops {
			t.Errorf("%+v: its failure is %+v", test, now.rollout.Failure)
		}
	}
}

func TestAWaitForAKeptInstanceIsNotProlongedByABystander(t *testing.T) {
	for name, test := range map[string]struct {
		other fleet.Instance
		stops bool
	}{
		"a bystander that does not serve":     {host("2", registering), true},
		"a bystander that has left its place": {host("2", leaving), false},
		"a new instance that is on its way":   {host("2", registering, launched(time.Minute)), false},
	} {
		kept := host("2", registering, launched(time.Minute), func(i *fleet.Instance) { i.Carrying = true })
		now := looking(rolling(), time.Hour, launchingTwo(kept, test.other))
		now.rollout.ToReplace, now.group.Desired = 0, 2
		now.rollout.Watch.Booting = map[string]spec.Boot{"i-1": {Seen: 1, InService: 1}}
		if test.other.LaunchedBefore(start) {
			now.SetAside([]string{"i-2"})
		}
		if waitsInVain(now, now.servesOrIsBystander) != test.stops {
			t.Errorf("%s: it is not %t", name, test.stops)
		}
	}
}
