package main

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/examples/internal/rehearse"
)

func TestBothServicesAreReplaced(t *testing.T) {
	got := rehearse.Change(t, newStack, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || len(got.Groups) != 2 || got.Replaced != got.LowestServing {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}

func TestBrokenBackEndLeavesTheFrontEndAlone(t *testing.T) {
	got := rehearse.Change(t, newStack, "broken", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 0 {
		t.Errorf("%s with %+v", got.Outcome, got.Groups)
	}
}
