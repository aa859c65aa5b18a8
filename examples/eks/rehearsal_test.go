package main

import (
	"testing"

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

func TestWorkersAreReplacedThroughTheirHook(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 3 || got.LowestServing < 3 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}

func TestMissingImageCostsNoWorker(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{FailsToLaunch: true})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 0 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}
