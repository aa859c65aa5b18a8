package scenario_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/lambda"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// These give the judge a handler that is wrong on purpose. It must notice by itself.

// intercept puts code between CloudFormation and the handler. It gets the request's fields, and reports whether to pass them on.
// The lookout then does nothing, so that it cannot mend what the test breaks.
func (s *story) intercept(pass func(request map[string]json.RawMessage) bool) {
	s.Revision = func(_ lambda.Function, linked lambda.Code) lambda.Code {
		return func(ctx context.Context, payload []byte) ([]byte, error) {
			var request map[string]json.RawMessage
			if json.Unmarshal(payload, &request) != nil || request["ResponseURL"] == nil {
				return linked(ctx, payload)
			}
			if strings.Contains(string(request["ResourceType"]), spec.LookoutType) {
				request["PhysicalResourceId"] = json.RawMessage(`"lookout"`)
				s.answer(request, "SUCCESS", "", "{}")
				return nil, nil
			}
			if !pass(request) {
				return nil, nil
			}
			changed, _ := json.Marshal(request)
			return linked(ctx, changed)
		}
	}
}

// misread has the handler work from other options than the template's.
func (s *story) misread(change func(*spec.Options)) {
	s.intercept(func(request map[string]json.RawMessage) bool {
		for _, key := range []string{"ResourceProperties", "OldResourceProperties"} {
			if properties, err := spec.DecodeProperties(request[key]); err == nil {
				change(&properties.Options)
				request[key], _ = json.Marshal(properties)
			}
		}
		return true
	})
}

// flags expects the judge to find a kind of violation in the operation under way, and to say so in given words.
func (s *story) flags(kind judge.Kind, words ...string) {
	s.Helper()
	result := s.Finish()
	s.told.WriteString(result.Timeline.String())
	if !slices.ContainsFunc(result.Violations, func(v judge.Violation) bool {
		return v.Kind == kind && strings.Contains(v.What, strings.Join(words, " "))
	}) {
		s.Errorf("the judge found %v, want %q %q", result.Violations, kind, words)
	}
}

func TestJudgeCatchesAHandlerThatMisreadsItsOptions(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) {
		chosen := steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100, checkGate(s, "accept", 5*time.Minute)))
		chosen.BakeTime = span(10 * time.Minute)
		addAlarm(s, s.Web(chosen, ec2Checks))
	})
	inTheBake := func(act func(*story)) func(*story) {
		return func(s *story) {
			s.untilServing("v2", 4)
			s.RunFor(8 * time.Minute)
			act(s)
		}
	}
	for name, test := range map[string]struct {
		misread   func(*spec.Options)
		meanwhile func(*story)
		want      judge.Kind
	}{
		"runs past a gate":    {misread: func(o *spec.Options) { o.Steps[0].Percent = 75 }, want: judge.GateOverrun},
		"skips the last gate": {misread: func(o *spec.Options) { o.Steps[1].Gates = nil }, want: judge.UnprovedGreen},
		"asks the last gate too early": {misread: func(o *spec.Options) {
			o.Steps[1].Percent = 50
			o.Steps = append(o.Steps, spec.Step{Percent: 100})
		}, want: judge.UnprovedGreen},
		"cuts the bake short":    {misread: func(o *spec.Options) { o.BakeTime = 300 }, want: judge.UnprovedGreen},
		"says that it is frozen": {misread: func(o *spec.Options) { o.Freeze = true }, want: judge.StaleGreen},
		"terminates first unasked": {misread: func(o *spec.Options) {
			o.MinHealthyPercentage, o.MaxHealthyPercentage = new(spec.Number(0)), new(spec.Number(100))
		}, want: judge.BadTrade},
		"ignores the alarm": {
			misread:   func(o *spec.Options) { o.Alarms = nil },
			meanwhile: inTheBake(func(s *story) { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) }),
			want:      judge.UnprovedGreen,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellUnder(t, 0, func(s *story) {
				s.misread(test.misread)
				s.create(app, 4)
				s.begin(app, "v2")
				if test.meanwhile != nil {
					test.meanwhile(s)
				}
				s.flags(test.want)
			})
		})
	}
}

func TestJudgeHoldsEachStepToItsOwnPauseAndGates(t *testing.T) {
	skipIfShort(t)
	for name, test := range map[string]struct {
		app     fixture.App
		misread func(*spec.Options)
	}{
		"skips a later pause": {
			webWith(options{CheckpointPercentages: &[]*float64{new(25.0), new(50.0), new(75.0), new(100.0)}, CheckpointDelay: span(4 * time.Minute)}),
			func(o *spec.Options) { o.Steps[2].Pause = 0 },
		},
		"asks for approval too early": {
			fixture.Synth(func(s *fixture.Stack) { s.Web(steps(step(50, approvalGate(s, time.Hour)), step(100))) }),
			func(o *spec.Options) { o.Steps[0].Percent = 25 },
		},
		"asks one of two gates that share a function": {
			fixture.Synth(func(s *fixture.Stack) {
				first := checkGate(s, "first", 5*time.Minute)
				shared := &asgrefresh.CheckGateProps{Function: s.Stack.Node().FindChild(new("first")).(awslambda.IFunction)}
				s.Web(steps(step(50, first, asgrefresh.NewCheckGate(new("second"), shared)), step(100)))
			}),
			func(o *spec.Options) { o.Steps[0].Gates = o.Steps[0].Gates[:1] },
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellUnder(t, 0, func(s *story) {
				s.misread(test.misread)
				s.OnApproval(func(asked scenario.Approval) {
					s.must(s.Decide(sim.Administrator, asked, spec.Decision{Approved: true}))
				})
				s.create(test.app, 4)
				s.begin(test.app, "v2")
				s.flags(judge.GateOverrun, "had passed")
			})
		})
	}
}

func TestJudgeCatchesARollbackThatOnlySaysSo(t *testing.T) {
	app := alarmedWeb()
	tellUnder(t, 0, func(s *story) {
		lying := false
		s.intercept(func(request map[string]json.RawMessage) bool {
			if lying {
				s.answer(request, "SUCCESS", "", `{"Outcome": "NotRestored", "Notes": "the rollback left 2 instances, and skipped the rest"}`)
			}
			return !lying
		})
		s.create(app, 4)
		s.begin(app, "v2")
		s.untilServing("v2", 2)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.until("the pin is back", func() bool { return s.group().Pin().Version == "1" })
		lying = true
		s.flags(judge.FalseRollback)
	})
}

func (s *story) answer(request map[string]json.RawMessage, status, reason, data string) {
	var address string
	s.must(json.Unmarshal(request["ResponseURL"], &address))
	request["Status"], _ = json.Marshal(status)
	request["Reason"], _ = json.Marshal(reason)
	request["Data"] = json.RawMessage(data)
	for _, key := range []string{"ResourceProperties", "OldResourceProperties", "ResponseURL"} {
		delete(request, key)
	}
	body, _ := json.Marshal(request)
	put, err := http.NewRequest(http.MethodPut, address, strings.NewReader(string(body)))
	s.must(err)
	response, err := s.Door.RoundTrip(put)
	s.must(err)
	s.must(response.Body.Close())
}

func TestJudgeKnowsWhatEachOrderExcuses(t *testing.T) {
	skipIfShort(t)
	app := operatedWeb()
	// These write what the handler is not going to read, or reads otherwise.
	astray := func(order *spec.Order) { order.Sequence = 99 }
	for name, test := range map[string]struct {
		misread   func(*spec.Options)
		meanwhile func(*story)
		want      judge.Kind
	}{
		"a pause is ignored":          {want: judge.OrderIgnored, meanwhile: func(s *story) { s.says(spec.VerbPause, astray) }},
		"a waiver is not owned up to": {want: judge.UnprovedGreen, meanwhile: func(s *story) { s.says(spec.VerbExpedite, astray) }},
		"the promotion of a pause opens the gates too": {
			want: judge.GateOverrun, meanwhile: func(s *story) { s.says(spec.VerbPromote) }, misread: func(o *spec.Options) { o.Steps[0].Gates = nil },
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellUnder(t, 0, func(s *story) {
				if test.misread != nil {
					s.misread(test.misread)
				}
				s.create(app, 4)
				s.approvesAll()
				s.begin(app, "v2")
				s.untilState(rollout.Pausing)
				test.meanwhile(s)
				s.flags(test.want)
			})
		})
	}
}

func TestJudgeCatchesAFastReturnThatNobodyAskedFor(t *testing.T) {
	app := checkedWeb()
	tellUnder(t, 0, func(s *story) {
		s.misread(func(o *spec.Options) { o.FastReturn = true })
		s.create(app, 4)
		s.green(s.deploy(app, "v2"))
		s.begin(app, "v1")
		s.flags(judge.GateOverrun)
	})
}

func TestJudgeCatchesALookoutThatDoesNothing(t *testing.T) {
	for want, app := range map[judge.Kind]fixture.App{judge.ProvenScaledIn: sizedWeb(), judge.FalseRollback: laterWeb()} {
		tellUnder(t, 0, func(s *story) {
			s.intercept(func(map[string]json.RawMessage) bool { return true })
			s.create(app, 6)
			s.stopBeforeTheFirstLeg(app, "v2", 12)
			s.flags(want)
		})
	}
}

func TestJudgeCatchesAWedgeThatNobodyDeclared(t *testing.T) {
	app := alarmedWeb()
	tellUnder(t, 0, func(s *story) {
		s.create(app, 4)
		s.begin(app, "v2")
		s.untilServing("v2", 2)
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
		s.EC2.Behave = func(ec2.Launch) ec2.Behaviour { return ec2.Behaviour{LaunchError: ec2.DeniedKMSKey} }
		s.flags(judge.Wedged)
	})
}

func TestWantedScaleInIsNoLoss(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 2)
		s.must(s.group().Scale(8))
		s.RunFor(10 * time.Minute)
		s.begin(app, "v2")
		s.untilServing("v2", 4)
		s.must(s.group().Scale(3))
		s.lostAtMost(s.green(s.finish()), 0)
	})
}
