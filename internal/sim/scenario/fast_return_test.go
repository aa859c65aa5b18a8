package scenario_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestFastReturnOutlastsAFlapOfTheIncidentsAlarm(t *testing.T) {
	app := operatedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.approvesAll()
		s.green(s.deploy(app, "v2"))
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.RunFor(10 * time.Minute)
		s.After(2*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.OK) })
		s.After(4*time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
		result := s.deploy(app, "v1")
		s.outcome(result, spec.Replaced, "has passed before", "alarm errors was firing at the start")
		s.servedAtLeast(result, 4)
		s.runs("v1")
	})
}

func TestFastReturnIsOnlyForWhatPassedAsItIs(t *testing.T) {
	build := func(fast bool, types ...string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := smokeAt(s, 1)
			chosen.FastReturn = &fast
			addAlarm(s, s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(types...)...)))
		})
	}
	app, without, otherType := build(true, "m5.large"), build(false, "m5.large"), build(true, "c5.large")
	tellOnce(t, func(s *story) {
		s.create(app, 1)
		for n := 2; n <= 6; n++ {
			s.green(s.deploy(app, fmt.Sprint("v", n)))
		}
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.rolledBack(s.deploy(app, "v1"), spec.CodeGateFailed)
		s.rolledBack(s.deploy(otherType, "v4"), spec.CodeGateFailed)
		s.rolledBack(s.deploy(without, "v3"), spec.CodeGateFailed)
		s.rolledBack(s.deploy(app, "v3"), spec.CodeGateFailed)

		// An alarm that was quiet at the start still counts.
		s.After(time.Minute, func() { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) })
		s.rolledBack(s.deploy(app, "v5"), spec.CodeAlarm)
		s.CloudWatch.SetState(alarmName, cloudwatch.OK)
		s.outcome(s.deploy(app, "v2"), spec.Replaced, "has passed before")
	})
}

func TestFastReturnIsNotForAReleaseThatLostItsPass(t *testing.T) {
	skipIfShort(t)
	app := operatedWeb()
	for name, lose := range map[string]func(*story){
		"it failed on the way back from an expedited one": func(s *story) {
			s.create(app, 4)
			s.says(spec.VerbExpedite)
			s.green(s.deploy(app, "v2"))
			s.begin(app, "v1")
			s.untilServing("v1", 1)
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			s.status(s.finish(), cfn.UpdateRollbackComplete)
			s.CloudWatch.SetState(alarmName, cloudwatch.OK)
		},
		"it never had an instance": func(s *story) {
			s.create(app, 0)
			s.approvesAll()
			s.size = 4
			s.green(s.deploy(app, "v2"))
		},
		"it was escaped in an incident": func(s *story) {
			s.create(app, 4)
			s.approvesAll()
			s.green(s.deploy(app, "v2"))
			s.green(s.deploy(app, "v1"))
			s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
			s.outcome(s.deploy(app, "v2"), spec.Replaced, "has passed before")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				lose(s)
				s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
				s.rolledBack(s.deploy(app, "v1"), spec.CodeGateFailed)
			})
		})
	}
}

func TestExpeditedChangeOfTypesStillOwesItsProof(t *testing.T) {
	build := func(label, instanceType string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			chosen := smokeAt(s, 1)
			chosen.FastReturn, chosen.Release = new(true), &label
			group := s.Web(chosen, mixed(newTemplate(s, "Template"), ofTypes(instanceType)...))
			addAlarm(s, group)
			sibling := awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("type"), Value: &instanceType}}})
			sibling.Node().AddDependency(group.Rollout())
		})
	}
	first, retyped, renamed := build("a", "m5.large"), build("b", "c5.large"), build("c", "c5.large")
	tellOnce(t, func(s *story) {
		s.create(first, 2)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)

		// The pass on the old types stands.
		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Fail: "no"})
		if data := only(s.deploy(retyped, "v1")).Data; data[spec.AttrOutcome] != string(spec.RolledBack) {
			s.Errorf("the rollback says %v", data)
		}

		s.must(s.Order(sim.Administrator, s.group().Name, spec.VerbExpedite))
		s.green(s.deploy(retyped, "v1"))
		fails := func(code spec.Code) {
			if result := s.deploy(renamed, "v1"); !strings.Contains(result.Reason, string(code)) {
				s.Errorf("want %s, and the deploy is %s: %s", code, result.Status, result.Reason)
			}
		}
		fails(spec.CodeGateFailed)

		// The new types may be what set it off.
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Pass}, nil)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.RunFor(time.Minute)
		fails(spec.CodeAlarm)
	})
}
