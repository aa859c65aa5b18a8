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

// Six instances make up the capacity of eight, since some count double.
func TestNewConfigurationReplacesEveryWorkerOnce(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 6 || got.LowestServing < 6 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}

func TestWorkersThatCannotLaunchRollBack(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{FailsToLaunch: true})
	if got.Outcome != asgrefreshtest.RolledBack || got.LowestServing < 6 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}
