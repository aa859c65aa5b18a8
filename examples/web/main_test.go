package main

import (
	"strings"
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func TestSnapshot(t *testing.T) {
	asgrefreshtest.MatchSnapshot(t, newStack(asgrefreshtest.NewApp(nil), "v1"))
}

func TestOnlyTheBrokenReleaseLosesItsHealthPage(t *testing.T) {
	for name, broken := range map[string]bool{"v1": false, "broken": true, "$(rm health)\n# localcloud: never-healthy": false} {
		script := *webServer(name).Render()
		if strings.Contains(script, "rm health") != broken || strings.Contains(script, "# localcloud: never-healthy") != broken {
			t.Errorf("release %q has the script:\n%s", name, script)
		}
	}
}
