package main

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func rehearse(t *testing.T, name string, release asgrefreshtest.Release) asgrefreshtest.Rehearsal {
	t.Helper()
	got, err := asgrefreshtest.Rehearse(newStack(asgrefreshtest.NewApp(nil), "v1"), newStack(asgrefreshtest.NewApp(nil), name), release)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestSlowBootKeepsHalfTheFleet(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{BootTime: 12 * time.Minute})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 4 || got.LowestServing < 2 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}

func TestFailedBootScriptStopsAtTheCanary(t *testing.T) {
	got := rehearse(t, "broken", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 1 || got.LowestServing < 3 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}
