package main

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/examples/internal/rehearse"
)

// Six instances make up the capacity of eight, since some count double.
func TestNewConfigurationReplacesEveryWorkerOnce(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 6 || got.LowestServing < 6 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestWorkersThatCannotLaunchRollBack(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{FailsToLaunch: true})
	if got.Outcome != asgrefreshtest.RolledBack || got.LowestServing < 6 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}
