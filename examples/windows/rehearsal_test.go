package main

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/examples/internal/rehearse"
)

func TestSlowBootKeepsHalfTheFleet(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{BootTime: 12 * time.Minute})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 4 || got.LowestServing < 2 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestFailedBootScriptStopsAtTheCanary(t *testing.T) {
	got := rehearse.Change(t, newStack, "broken", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 1 || got.LowestServing < 3 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}
