package main

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/examples/internal/rehearse"
)

func TestWorkersAreReplacedThroughTheirHook(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 3 || got.LowestServing < 3 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestMissingImageCostsNoWorker(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{FailsToLaunch: true})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 0 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}
