package upgrade

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These are the edits and deploys from which the longer histories are made.

const slower = " # localcloud: worse=CPUUtilization:60"

var frozen = option("Freeze", true)

// missingAlarm fails a release before it has replaced anything.
var missingAlarm = option("Alarms", []string{"missing"})

// failingLater adds a resource that fails once the rollout has succeeded.
func (a *account) failingLater(body template) template {
	var parsed object
	must(a.T, json.Unmarshal(body, &parsed))
	resources := parsed["Resources"].(object)
	resources["Late"] = object{
		"Type": "AWS::AutoScaling::AutoScalingGroup", "DependsOn": slices.Sorted(maps.Keys(resources)),
		"Properties": object{"MinSize": "0", "MaxSize": "0", "LaunchTemplate": object{"LaunchTemplateId": "lt-00000000000000000", "Version": "1"}},
	}
	body, err := json.Marshal(parsed)
	must(a.T, err)
	return body
}

func triggered(kind string, properties object) {
	if kind == spec.ResourceType {
		properties["Triggers"] = object{"config": "b"}
	}
}

// turnOver has the group replace every instance by itself.
func (a *account) turnOver() {
	for _, instance := range a.instances() {
		instance.Interrupt()
		a.RunFor(10 * time.Minute)
	}
}

// deployFalselyGreen sets up with a fault of the released handler, which calls an unproved release unchanged.
func (a *account) deployFalselyGreen(body template) {
	a.Helper()
	a.begin(body)
	if result := a.Finish(); result.Status != cfn.UpdateComplete || len(result.Violations) != 1 || result.Violations[0].Kind != judge.UnprovedGreen {
		a.Fatalf("the stack is %q, with the broken promises %v", result.Status, result.Violations)
	}
}

// failAnotherRelease has the released handler roll back to the stack's template, and so accept its release.
func (a *account) failAnotherRelease() {
	a.Helper()
	a.deploy(a.released(running("v3"), missingAlarm), cfn.UpdateRollbackComplete)
}

func (a *account) expectFailure(body template, code spec.Code) {
	a.Helper()
	if reason := a.deploy(body, cfn.UpdateRollbackComplete).Reason; !strings.Contains(reason, string(code)) {
		a.Errorf("the deploy failed with %q, want %s", reason, code)
	}
}
