package main

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/examples/internal/rehearse"
)

func TestGoodReleaseReplacesEveryInstance(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 4 || got.LowestServing < 4 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestBrokenReleaseCostsNoCapacityAndIsGoneInFifteenMinutes(t *testing.T) {
	got := rehearse.Change(t, newStack, "broken", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.RolledBack || got.LowestServing < 4 || got.Duration > 15*time.Minute {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestErrorsRollBack(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{FiresAlarms: true})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced > 1 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}
