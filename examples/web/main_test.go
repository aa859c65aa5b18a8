package main

import (
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func TestSnapshot(t *testing.T) {
	strict := map[string]any{"@aws-cdk/core:validateAgainstDefaultRules": true}
	asgrefreshtest.MatchSnapshot(t, newStack(asgrefreshtest.NewApp(&awscdk.AppProps{Context: &strict}), "v1"))
}

func TestOnlyTheBrokenReleaseLosesItsHealthPage(t *testing.T) {
	for name, broken := range map[string]bool{"v1": false, "broken": true, "$(rm health)\n# localcloud: never-healthy": false} {
		script := *webServer(name).Render()
		if strings.Contains(script, "rm health") != broken || strings.Contains(script, "# localcloud: never-healthy") != broken {
			t.Errorf("release %q has the script:\n%s", name, script)
		}
	}
}
