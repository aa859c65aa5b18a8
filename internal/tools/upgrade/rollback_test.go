package upgrade

import (
	"cmp"
	"strings"
	"testing"
	"time"

	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// failedUpgrades are deploys that bring this checkout's template together with an application, v2, that does not pass.
var failedUpgrades = []struct {
	name, example string
	// application is v2 with the local cloud's directives, and edits are further changes to the template.
	application string
	edits       []edit
	// during runs once the deploy has begun. It may run the clock.
	during func(*account)
	// reason is part of the failure's, and brought is how many instances of v2 must have served for the case to mean anything.
	reason  spec.Code
	brought int
}{
	{name: "never healthy", example: "web", application: "v2 # localcloud: never-healthy", reason: spec.CodeUnhealthy},
	{name: "never healthy, in the first of two groups", example: "compose", application: "v2 # localcloud: never-healthy", reason: spec.CodeUnhealthy},
	{name: "a failed boot script among protected hosts", example: "ecs", application: "v2 # localcloud: abandon", reason: spec.CodeAbandoned},
	{name: "a failed boot script, terminating first", example: "windows", application: "v2 # localcloud: abandon", reason: spec.CodeAbandoned},
	{name: "workers that cannot launch", example: "spot", application: "v2 # localcloud: launch-error=kms", reason: spec.CodeLaunchFailed},
	{name: "an alarm after the canary", example: "web", during: alarmAt(2), reason: spec.CodeAlarm, brought: 2},
	{name: "an alarm in the bake", example: "web", edits: []edit{option("BakeTime", 1200)}, during: alarmAt(4), reason: spec.CodeAlarm, brought: 4},
	{name: "rejected at half the fleet", example: "canary", during: func(a *account) { a.decide = reject }, reason: spec.CodeRejected, brought: 3},
	{name: "slower on its first metric gate", example: "canary", application: "v2 # localcloud: worse=CPUUtilization:60", reason: spec.CodeGateFailed, brought: 1},
	{name: "cancelled in a step", example: "web", during: cancelAt(2), brought: 2},
	{name: "cancelled while nodes drain", example: "eks", during: cancelAt(2), brought: 2},
}

// alarmAt makes the alarms fire while that many instances of v2 serve.
func alarmAt(count int) func(*account) {
	return func(a *account) {
		a.CloudWatch.Evaluate = func(string) cloudwatch.State {
			if a.serving("v2") >= count {
				return cloudwatch.Firing
			}
			return cloudwatch.OK
		}
	}
}

// cancelAt cancels the deploy once that many instances of v2 serve.
func cancelAt(count int) func(*account) {
	return func(a *account) {
		a.until(func() bool { return a.serving("v2") >= count })
		a.Do(func() { must(a.T, a.CloudFormation.CancelUpdate(stackName)) })
	}
}

// until runs the clock to a point in a deploy.
func (a *account) until(reached func() bool) {
	a.Helper()
	if !a.RunUntil(reached, 3*time.Hour) {
		a.Fatalf("the deploy never came to the point that the case is about:\n%v", a.Finish().Timeline)
	}
}

// CloudFormation puts the old function and its old rights back before it sends the reverse Update,
// so the released handler must undo what today's began, from today's record.
func TestFailedUpgradeIsRolledBackByTheReleasedHandler(t *testing.T) {
	needReleasedHandler(t)
	for _, failed := range failedUpgrades {
		bothWays(t, failed.name, failed.example, func(a *account) {
			earlier, released := len(a.Legs()), a.handlerResources()
			a.OnRequest = func(leg *scenario.Leg) {
				if isReverseUpdate(leg) {
					a.expectHandlerResources(released)
				}
			}
			a.begin(a.current(append([]edit{running(cmp.Or(failed.application, "v2"))}, failed.edits...)...))
			if failed.during != nil {
				failed.during(a)
			}
			a.until(func() bool { return a.serving("v2") >= failed.brought })
			result := a.finish(cfn.UpdateRollbackComplete)
			if !strings.Contains(result.Reason, string(failed.reason)) {
				a.Errorf("the deploy failed with %q, want %s", result.Reason, failed.reason)
			}
			a.expectOnly("v1")

			// The upgrade can be tried again, on the record that both handlers have now written.
			a.OnRequest, a.CloudWatch.Evaluate, a.decide = nil, nil, approve
			a.deploy(a.current(running("v3")), cfn.UpdateComplete)
			a.expectOnly("v3")

			a.expectReverseUpdatesAnsweredByTheRelease(a.Legs()[earlier:])
		})
	}
}

func isReverseUpdate(leg *scenario.Leg) bool { return leg.Rollback && leg.Type == cfn.Update }

func (a *account) expectReverseUpdatesAnsweredByTheRelease(legs []*scenario.Leg) {
	a.Helper()
	reversed := 0
	for _, leg := range legs {
		switch byRelease := a.answeredByTheRelease(leg); {
		case isReverseUpdate(leg):
			reversed++
			if !byRelease || leg.Outcome != cfn.Succeeded {
				a.Errorf("the reverse Update of %s %s; answered by the released handler: %t", leg.LogicalID, leg.Outcome, byRelease)
			}
		case !leg.Rollback && byRelease && leg.Outcome != cfn.Abandoned:
			// An abandoned request's loop outlives the function that began it.
			a.Errorf("the released handler answered the upgrade's %s of %s", leg.Type, leg.LogicalID)
		}
	}
	if reversed == 0 {
		a.Error("no leg got a reverse Update")
	}
}

// handlerResources are the properties of the handler's function, state machine and rights, by logical id.
func (a *account) handlerResources() map[string]string {
	found := map[string]string{}
	for _, resource := range a.CloudFormation.Stack(stackName).Resources() {
		if strings.HasPrefix(resource.LogicalID, "AsgRefresh") {
			found[resource.LogicalID] = string(resource.Properties)
		}
	}
	return found
}

func (a *account) expectHandlerResources(want map[string]string) {
	now := a.handlerResources()
	for logicalID, properties := range want {
		if now[logicalID] != properties {
			a.Errorf("a reverse Update was sent before %s was put back", logicalID)
		}
	}
}
