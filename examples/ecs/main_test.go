package main

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func TestSnapshot(t *testing.T) {
	asgrefreshtest.MatchSnapshot(t, newStack(asgrefreshtest.NewApp(nil), "v1"))
}
