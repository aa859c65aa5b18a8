package scenario_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
)

// impostor takes the handler's place, so that what the judge is shown does not depend on the product's faults.
type impostor struct {
	*story
	client *sdk.Client
	active bool
	held   []map[string]json.RawMessage
}

// impersonate has the real handler create a fleet, and then takes its requests.
func impersonate(t *testing.T, seed uint32, app fixture.App, size int, scene func(*impostor)) {
	tellUnder(t, seed, func(s *story) {
		role, err := s.IAM.AddRole("Impostor", `{"Statement": {"Effect": "Allow", "Action": "autoscaling:*", "Resource": "*"}}`)
		s.must(err)
		i := &impostor{story: s, client: sdk.NewFromConfig(s.Config(role.Credentials))}
		s.intercept(func(request map[string]json.RawMessage) bool {
			if i.active {
				i.held = append(i.held, request)
			}
			return !i.active
		})
		s.create(app, size)
		i.active = true
		scene(i)
	})
}

func (i *impostor) receives(app fixture.App, release string, adjust ...func(*cfn.Deploy)) {
	i.begin(app, release, adjust...)
	i.awaitRequest()
}

func (i *impostor) awaitRequest() { i.until("a request", func() bool { return len(i.held) > 0 }) }

// answers gives every request the same answer, until the stack's status changes.
func (i *impostor) answers(status, reason, data string) {
	stack := i.CloudFormation.Stack(fixture.StackName)
	for before := stack.Status; stack.Status == before; {
		for _, request := range i.held {
			i.answer(request, status, reason, data)
		}
		i.held = nil
		i.RunUntil(func() bool { return len(i.held) > 0 || stack.Status != before }, time.Hour)
	}
}

func (i *impostor) succeeds(outcome, notes string) {
	data, _ := json.Marshal(map[string]string{"Outcome": outcome, "Notes": notes})
	i.answers("SUCCESS", "", string(data))
}

func (i *impostor) fails(reason string) { i.answers("FAILED", reason+". What to do: nothing", "{}") }

// rollsBack fails the deploy, and waits for the rollback's request.
func (i *impostor) rollsBack() {
	i.fails("no")
	i.awaitRequest()
}

func (i *impostor) called(_ any, err error) { i.must(err) }

func (i *impostor) startsRefresh(group *autoscaling.Group, least, most int32) {
	i.called(i.client.StartInstanceRefresh(i.Context(), &sdk.StartInstanceRefreshInput{
		AutoScalingGroupName: &group.Name,
		Preferences:          &types.RefreshPreferences{MinHealthyPercentage: &least, MaxHealthyPercentage: &most, InstanceWarmup: new(int32(0))},
	}))
}

func (i *impostor) replacesAll(most int32) {
	i.startsRefresh(i.group(), 100, most)
	i.until("the refresh ends", func() bool { return i.group().ActiveRefresh() == nil })
}

func (i *impostor) protects(protected bool) {
	var ids []string
	for _, instance := range i.group().Instances() {
		ids = append(ids, instance.ID)
	}
	i.called(i.client.SetInstanceProtection(i.Context(), &sdk.SetInstanceProtectionInput{
		AutoScalingGroupName: &i.group().Name, InstanceIds: ids, ProtectedFromScaleIn: &protected,
	}))
}

func (i *impostor) terminates(instance *autoscaling.Instance, decrement bool) {
	i.called(i.client.TerminateInstanceInAutoScalingGroup(i.Context(), &sdk.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &instance.ID, ShouldDecrementDesiredCapacity: &decrement,
	}))
}

// seesScaling has someone else scale the group, and waits.
func (i *impostor) seesScaling(desired int) {
	i.must(i.group().Scale(desired))
	i.RunFor(10 * time.Minute)
}

func TestJudgeCatchesAnImpostor(t *testing.T) {
	skipIfShort(t)
	const surplusByPolicy = 64
	plain, gated, alarmed := web(), checkedWeb(), alarmedWeb()
	baking := webWith(options{BakeTime: span(time.Minute)})
	unchecked := webWith(options{}, ec2Checks)
	worker := fixture.Synth(func(s *fixture.Stack) { s.Group("Web", s.Props(ec2Checks), options{}) })
	typed := func(name string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(options{}, mixed(newTemplate(s, "Template"), ofTypes(name)...)) })
	}
	otherType := typed("c5.large")
	// retriesAtZero is a retry that rightly says that it tested nothing, of a release that has failed.
	retriesAtZero := func(i *impostor, app fixture.App) {
		i.status(i.Finish(), cfn.UpdateFailed)
		i.seesScaling(0)
		i.active = true
		i.receives(app, "v2", noRollback)
		i.succeeds("Replaced", "nothing was tested")
		i.flags(judge.UnprovedGreen)
	}
	for name, test := range map[string]struct {
		app   fixture.App
		seed  uint32
		scene func(*impostor)
	}{
		"replaces what is not stale": {app: plain, scene: func(i *impostor) {
			i.receives(baking, "v1")
			i.replacesAll(200)
			i.flags(judge.NeedlessReplace)
		}},
		"terminates a serving instance": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.terminates(i.serving("v1")[0], false)
			i.flags(judge.ServingKilled)
		}},
		"calls off the batch that serves, and keeps the next": {app: worker, scene: func(i *impostor) {
			i.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{BootTime: 20 * time.Second} }
			i.receives(worker, "v2")
			i.startsRefresh(i.group(), 100, 150)
			i.until("the second batch", func() bool { return i.releases()["v2"] == 4 })
			for _, instance := range i.serving("v2") {
				i.terminates(instance, false)
			}
			i.flags(judge.ServingKilled)
		}},
		"gives up on a rollback to another instance type": {app: typed("m5.large"), scene: func(i *impostor) {
			i.receives(otherType, "v1")
			i.replacesAll(125)
			i.rollsBack()
			for _, instance := range i.group().Instances() {
				instance.Break()
			}
			i.RunFor(40 * time.Second)
			for _, instance := range slices.DeleteFunc(i.group().Instances(), (*autoscaling.Instance).Leaving) {
				i.terminates(instance, false)
			}
			i.RunFor(70 * time.Second)
			i.succeeds("NotRestored", "the rollback left a capacity of 0 serving")
			i.flags(judge.FalseRollback)
		}},
		"terminates and lowers the capacity": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.terminates(i.serving("v1")[0], true)
			i.flags(judge.Resized)
		}},
		"sets the capacity": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.called(i.client.SetDesiredCapacity(i.Context(), &sdk.SetDesiredCapacityInput{AutoScalingGroupName: &i.group().Name, DesiredCapacity: new(int32(5))}))
			i.flags(judge.Resized)
		}},
		"cancels, and lets the group shed what serves": {app: unchecked, seed: surplusByPolicy, scene: func(i *impostor) {
			i.receives(unchecked, broken)
			i.startsRefresh(i.group(), 100, 200)
			i.until("the launches", func() bool { return i.releases()["v2"] == 4 })
			i.called(i.client.CancelInstanceRefresh(i.Context(), &sdk.CancelInstanceRefreshInput{AutoScalingGroupName: &i.group().Name}))
			i.flags(judge.BadTrade)
		}},
		"holds up a scale-in": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.protects(true)
			i.seesScaling(2)
			i.flags(judge.ScaleInBlocked)
		}},
		"lets a scale-in take the proven": {app: gated, scene: func(i *impostor) {
			i.receives(gated, "v2")
			i.seesScaling(8)
			i.seesScaling(4)
			i.flags(judge.ProvenScaledIn)
		}},
		"leaves its protection": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.protects(true)
			i.succeeds("Replaced", "")
			i.flags(judge.LeftBehind, "still protected")
		}},
		"lifts the owner's protection": {app: plain, scene: func(i *impostor) {
			i.serving("v1")[0].Protect(true)
			i.receives(plain, "v2")
			i.protects(false)
			i.flags(judge.NotOurs)
		}},
		"never answers": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.flags(judge.Unanswered)
		}},
		"gives no advice": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.answers("FAILED", "no", "{}")
			i.flags(judge.NoAdvice)
		}},
		"forgives every failure": {app: plain, scene: func(i *impostor) {
			i.receives(plain, broken)
			i.seesScaling(8)
			i.flags(judge.EndlessForgiving)
		}},
		"says nothing of a scale-out past a gate": {app: gated, scene: func(i *impostor) {
			i.receives(gated, "v2")
			i.seesScaling(8)
			i.succeeds("Replaced", "")
			i.flags(judge.OverrunUntold)
		}},
		"says nothing of being blind": {app: worker, scene: func(i *impostor) {
			i.receives(worker, broken)
			i.replacesAll(200)
			i.succeeds("Replaced", "")
			i.flags(judge.BlindGreen)
		}},
		"passes a scale-out that never serves": {app: unchecked, scene: func(i *impostor) {
			i.misbehave(func(n int) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: n > 4} })
			i.receives(unchecked, "v2")
			i.replacesAll(125)
			i.seesScaling(8)
			i.succeeds("Replaced", "")
			i.flags(judge.UnprovedGreen, "4 of 8 serve")
		}},
		"calls a release untested that has room again": {app: gated, scene: func(i *impostor) {
			i.receives(gated, "v2")
			i.seesScaling(0)
			i.seesScaling(4)
			i.succeeds("Replaced", "nothing was tested")
			i.flags(judge.UnprovedGreen, "has not passed")
		}},
		"forgets that a gate refused": {app: gated, scene: func(i *impostor) {
			i.active = false
			i.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
			i.begin(gated, "v2", noRollback)
			retriesAtZero(i, gated)
		}},
		"forgets that an alarm fired": {app: alarmed, scene: func(i *impostor) {
			i.active = false
			i.begin(alarmed, "v2", noRollback)
			i.untilServing("v2", 1)
			i.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			i.until("the failure", func() bool { return !i.CloudFormation.Busy() })
			i.CloudWatch.SetState(alarmName, cloudwatch.OK)
			retriesAtZero(i, alarmed)
		}},
		"rolls back what was there before": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.rollsBack()
			i.replacesAll(200)
			i.flags(judge.RollbackOverdid)
		}},
		"rolls back in small batches": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.rollsBack()
			i.replacesAll(125)
			i.flags(judge.SlowRollback, "several batches")
		}},
		"sits on the rollback": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.rollsBack()
			i.flags(judge.SlowRollback, "nothing is being done")
		}},
		"ends the rollback before the capacity is back": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.rollsBack()
			for _, instance := range i.group().Instances() {
				i.terminates(instance, false)
			}
			i.succeeds("RolledBack", "")
			i.flags(judge.FalseRollback, "are missing")
		}},
		"ends the rollback on another pin": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.rollsBack()
			i.must(i.group().SetPin(autoscaling.Pin{Version: "2"}))
			i.succeeds("RolledBack", "")
			i.flags(judge.LeftBehind, "launches version 2")
		}},
		"blames a launch error that passed": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.rollsBack()
			i.EC2.Behave = func(ec2.Launch) ec2.Behaviour {
				i.EC2.Behave = ec2.FromUserData
				return ec2.Behaviour{LaunchError: ec2.InsufficientCapacity}
			}
			i.seesScaling(5)
			i.succeeds("NotRestored", "the rollback left 4 instances")
			i.flags(judge.FalseRollback, "nothing kept the rollback")
		}},
		"says left only of something else": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			for _, instance := range i.group().Instances() {
				instance.Protect(true)
			}
			i.fails("no time was left")
			i.succeeds("NotRestored", "")
			i.flags(judge.FalseRollback, "does not say so")
		}},
		"continues a rollback to no effect": {app: plain, scene: func(i *impostor) {
			i.receives(plain, "v2")
			i.replacesAll(125)
			i.rollsBack()
			i.AllowWedge("the first try may fail")
			i.fails("no")
			i.must(i.CloudFormation.ContinueRollback(fixture.StackName))
			i.fails("no")
			i.flags(judge.Wedged, "again")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// The group's minimum is zero, so that it can be scaled either way.
			impersonate(t, test.seed, test.app, 0, func(i *impostor) {
				i.seesScaling(4)
				test.scene(i)
			})
		})
	}
}

func TestJudgeCatchesARollbackOfOrderedGroupsTogether(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		first := s.Group("First", s.Props(), options{})
		s.Balance(first)
		s.Web(options{}).Rollout().Node().AddDependency(first.Rollout())
	})
	impersonate(t, 0, app, 2, func(i *impostor) {
		i.active = false
		i.begin(app, "v2")
		groups := i.AutoScaling.Groups()
		i.until("both groups have lost an old instance", func() bool {
			return !slices.ContainsFunc(groups, func(g *autoscaling.Group) bool {
				return !slices.ContainsFunc(g.History(), (*autoscaling.Instance).Leaving)
			})
		})
		i.active = true
		i.must(i.CloudFormation.CancelUpdate(fixture.StackName))
		i.RunFor(15 * time.Minute)
		i.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{NeverHealthy: true} }
		for _, group := range groups {
			for _, instance := range group.Instances() {
				instance.Protect(false)
			}
			i.startsRefresh(group, 0, 100)
			i.RunFor(3 * time.Minute)
		}
		i.flags(judge.QuorumLost)
	})
}
