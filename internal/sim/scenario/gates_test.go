package scenario_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/aws/store"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func checkGate(s *fixture.Stack, name string, timeout time.Duration) asgrefresh.Gate {
	function := awslambda.NewFunction(s.Stack, &name, &awslambda.FunctionProps{
		Runtime: awslambda.Runtime_PYTHON_3_14(), Handler: new("index.handler"), Code: awslambda.Code_FromInline(new("pass")),
	})
	return asgrefresh.NewCheckGate(&name, &asgrefresh.CheckGateProps{Function: function, Timeout: span(timeout)})
}

func approvalGate(s *fixture.Stack, timeout time.Duration) asgrefresh.Gate {
	return asgrefresh.NewApprovalGate(new("sign-off"), &asgrefresh.ApprovalGateProps{Topic: awssns.NewTopic(s.Stack, new("Releases"), nil), Timeout: span(timeout)})
}

func step(percentage float64, gates ...asgrefresh.Gate) *asgrefresh.Step {
	return &asgrefresh.Step{Percentage: &percentage, Gates: &gates}
}

func steps(list ...*asgrefresh.Step) options { return options{Steps: &list} }

var checkedWeb = sync.OnceValue(func() fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		s.Web(steps(step(25, checkGate(s, "smoke", 5*time.Minute)), step(100, checkGate(s, "accept", 5*time.Minute))))
	})
})

func (s *story) checkAnswers(name string, answer gate.Answer, err error) {
	s.Check = func(asked string, _ gate.Event) (gate.Answer, error) {
		if asked == name {
			return answer, err
		}
		return gate.Answer{Verdict: gate.Pass}, nil
	}
}

// reached expects how many instances of the release were ever launched.
func (s *story) reached(result scenario.Result, release string, want int) {
	s.Helper()
	got := 0
	for _, instance := range only(result).Launched {
		if releaseOf(instance) == release {
			got++
		}
	}
	if got != want {
		s.Errorf("%s reached %d instances, want %d", release, got, want)
	}
}

func TestCheckGatePassesAndIsToldAboutTheFleet(t *testing.T) {
	app := checkedWeb()
	tell(t, func(s *story) {
		s.create(app, 8)
		var asked []string
		s.Check = func(name string, event gate.Event) (gate.Answer, error) {
			asked = append(asked, fmt.Sprintf("%s %+v #%d: %d new, %d old", name, event.Step, event.Attempt, len(event.New), len(event.Old)))
			for _, told := range slices.Concat(event.New, event.Old) {
				instance := s.AutoScaling.Instance(told.ID)
				want := gate.Instance{ID: told.ID, PrivateAddress: instance.Machine().PrivateIP, Zone: instance.Launch.Zone, Version: fmt.Sprint(instance.Launch.Version)}
				if told != want {
					s.Errorf("the check was told %+v, want %+v", told, want)
				}
			}
			if name == "smoke" && event.Attempt == 1 {
				return gate.Answer{Verdict: gate.NotYet}, nil
			}
			return gate.Answer{Verdict: gate.Pass}, nil
		}
		s.green(s.deploy(app, "v2"))
		want := []string{"smoke {Number:1 Percent:25} #1: 2 new, 6 old", "smoke {Number:1 Percent:25} #2: 2 new, 6 old", "accept {Number:2 Percent:100} #1: 8 new, 0 old"}
		if !slices.Equal(asked, want) {
			s.Errorf("the checks were asked %q", asked)
		}
	})
}

func TestCheckGateThatDoesNotPass(t *testing.T) {
	app := checkedWeb()
	hostile := "slow\x1b[2J\r\n" + strings.Repeat("x", 9000)
	for name, test := range map[string]struct {
		answer gate.Answer
		err    error
		code   spec.Code
		says   string
	}{
		"fails":            {gate.Answer{Verdict: gate.Fail, Reason: hostile}, nil, spec.CodeGateFailed, "Message: slow [2J xxx"},
		"throws":           {gate.Answer{}, errors.New("no database"), spec.CodeGateError, "no database"},
		"makes no sense":   {gate.Answer{Verdict: "PASS"}, nil, spec.CodeGateError, `its verdict is "PASS"`},
		"says nothing":     {gate.Answer{}, nil, spec.CodeGateError, "could not run"},
		"is never settled": {gate.Answer{Verdict: gate.NotYet, Reason: "warming"}, nil, spec.CodeGateTimeout, "warming"},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.create(app, 4)
				s.checkAnswers("smoke", test.answer, test.err)
				result := s.rolledBack(s.deploy(app, "v2"), test.code, "gate smoke", test.says)
				s.reached(result, "v2", 1)
				s.runs("v1")
				if len(result.Reason) > 1200 {
					s.Errorf("the reason has %d bytes", len(result.Reason))
				}
			})
		})
	}
}

func TestCheckIsNeverAskedAboutNoInstances(t *testing.T) {
	app := checkedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.Check = func(name string, event gate.Event) (gate.Answer, error) {
			if len(event.New) == 0 {
				s.Errorf("gate %s was asked about no instances", name)
			}
			if name == "smoke" && event.Attempt == 1 {
				s.serving("v2")[0].Interrupt()
				return gate.Answer{Verdict: gate.NotYet}, nil
			}
			return gate.Answer{Verdict: gate.Pass}, nil
		}
		s.green(s.deploy(app, "v2"))
	})
}

func TestAcceptanceGateRunsAgainOnARetryAndNeverOnARollback(t *testing.T) {
	app := checkedWeb()
	tell(t, func(s *story) {
		s.create(app, 4)
		s.checkAnswers("accept", gate.Answer{Verdict: gate.Fail}, nil)
		for range 2 {
			s.mentions(s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed).Reason, "gate accept failed")
		}
		s.Check = func(name string, _ gate.Event) (gate.Answer, error) {
			s.Errorf("the rollback asked gate %s", name)
			return gate.Answer{}, nil
		}
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
		s.runs("v1")
	})
}

func TestGateHoldsThroughCrashesHandOversScaleOutAndARetry(t *testing.T) {
	skipIfShort(t)
	app := fixture.Synth(func(s *fixture.Stack) { s.Web(steps(step(25, checkGate(s, "smoke", 2*time.Hour)), step(100))) })
	tell(t, func(s *story) {
		s.create(app, 8)
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.NotYet}, nil)
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 2)
		s.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
			return frontdoor.Fault{Kind: map[bool]frontdoor.FaultKind{true: frontdoor.CrashAfter}[call.Service != "states" && s.World.Rand.IntN(30) == 0]}
		}
		s.RunFor(5 * time.Minute)
		s.must(s.group().Scale(12))
		s.RunFor(55 * time.Minute)
		s.Door.Faults = nil
		s.checkAnswers("smoke", gate.Answer{Verdict: gate.Fail}, nil)
		s.replaced(s.status(s.finish(), cfn.UpdateFailed), 2)
		s.replaced(s.status(s.deploy(app, "v2", noRollback), cfn.UpdateFailed), 0)

		s.Check = nil
		s.replaced(s.green(s.deploy(app, "v2", noRollback)), 6)
	})
}

func TestGatesBeforeTheEndNeedProtectionOrSkipMatching(t *testing.T) {
	build := func(subnets int, keep bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			gated := steps(step(25, checkGate(s, "smoke", time.Minute)), step(100))
			gated.KeepProvenInstances = &keep
			s.Web(gated, inSubnets(s, subnets))
		})
	}
	wide, narrow, narrowAndKept := build(3, false), build(2, false), build(2, true)
	tell(t, func(s *story) {
		s.create(wide, 6)
		s.untouched(s.rolledBack(s.deploy(narrow, "v1"), spec.CodeGatesNeedSkipMatching))
		s.green(s.deploy(narrowAndKept, "v1"))
	})
}

func TestHTTPGate(t *testing.T) {
	app := fixture.Synth(func(s *fixture.Stack) {
		s.Web(options{}).Rollout().AddGate(new(1.0), asgrefresh.NewHttpGate(new("smoke"), &asgrefresh.HttpGateProps{
			Path: new("/checkout"), ExpectedText: new("order placed"), Timeout: span(3 * time.Minute),
		}))
	})
	answers := func(s *story, status int, body string) {
		s.Site = func(_ *ec2.Instance, w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, r.URL.Path, " ", body)
		}
	}
	t.Run("a release that is healthy but wrong reaches one instance of a hundred", func(t *testing.T) {
		tell(t, func(s *story) {
			s.create(app, 100)
			answers(s, http.StatusOK, "payment failed")
			result := s.rolledBack(s.deploy(app, "v2"), spec.CodeGateFailed, "GET /checkout on i-", `did not contain "order placed"`)
			s.reached(result, "v2", 1)
			s.servedAtLeast(result, 100)
			s.runs("v1")
		})
	})
	t.Run("timeout, error and pass", func(t *testing.T) {
		tell(t, func(s *story) {
			s.create(app, 2)
			answers(s, http.StatusServiceUnavailable, "")
			s.rolledBack(s.deploy(app, "v2"), spec.CodeGateTimeout, "answered 503")
			answers(s, http.StatusOK, "order placed")
			s.sabotage("Invoke", frontdoor.AccessDenied)
			s.rolledBack(s.deploy(app, "v2"), spec.CodeGateError, "not authorized")
			s.Door.Faults = nil
			s.green(s.deploy(app, "v2"))
		})
	})
}

var approvedWeb = sync.OnceValue(func() fixture.App {
	return fixture.Synth(func(s *fixture.Stack) {
		rollout := s.Web(steps(step(50, approvalGate(s, 10*time.Minute)), step(100))).Rollout()
		rollout.GrantApprove(awsiam.NewRole(s.Stack, new("Approver"), &awsiam.RoleProps{RoleName: new("approver"), AssumedBy: awsiam.NewAccountRootPrincipal()}))
		rollout.OnEvent(new("All"), nil)
		rollout.OnEvent(new("Trouble"), &asgrefresh.OnEventOptions{Events: &[]asgrefresh.RolloutEvent{asgrefresh.RolloutEvent_FAILED}})
	})
})

func (s *story) approver() sim.Credentials { return s.IAM.Role("approver").Credentials }

func TestApprovalGate(t *testing.T) {
	app := approvedWeb()
	tell(t, func(s *story) {
		s.create(app, 2)
		var decision *spec.Decision
		var requests []scenario.Approval
		s.OnApproval(func(approval scenario.Approval) {
			if requests = append(requests, approval); decision != nil {
				s.must(s.Decide(s.approver(), approval, *decision))
			}
		})

		decision = &spec.Decision{Approved: true, By: "release-bot"}
		s.green(s.deploy(app, "v3"))
		if decided := s.Record(s.group().Name).Rollout.Decisions; len(decided) != 1 || decided[0].By != "release-bot" {
			s.Errorf("the record has the decisions %+v", decided)
		}
		s.mentions(s.SNS.Messages()[0].Body, "asgrefresh approve Shop --region us-east-1 --group "+s.group().Name, "asgrefresh reject Shop")

		// The first approval is still in the table, and opens nothing.
		decision = nil
		s.reached(s.rolledBack(s.deploy(app, "v2"), spec.CodeGateTimeout, "neither approved nor rejected"), "v2", 1)
		s.must(s.Decide(s.approver(), requests[1], spec.Decision{Approved: true}))

		decision = &spec.Decision{By: "ops\x1b]0;x\a", Reason: "not on a Friday"}
		s.rolledBack(s.deploy(app, "v2"), spec.CodeRejected, "by ops ]0;x (name as claimed)", "not on a Friday")
		if err := s.Decide(s.approver(), requests[2], spec.Decision{Approved: true}); !errors.Is(err, store.ErrConflict) {
			s.Errorf("a second decision got %v", err)
		}

		s.sabotage("Publish", frontdoor.ServerError)
		s.rolledBack(s.deploy(app, "v2"), spec.CodeGateError, "gate sign-off could not run")
		if len(requests) != 3 {
			s.Errorf("the approver was asked %d times", len(requests))
		}
	})
}

func TestApproverMayWriteDecisionsForOneGroupAndNothingElse(t *testing.T) {
	app := approvedWeb()
	tellOnce(t, func(s *story) {
		s.create(app, 2)
		own := store.Store{Client: dynamodb.NewFromConfig(s.Config(s.approver())), Table: s.DynamoDB.Tables()[0], Group: s.group().Name}
		other := own
		other.Group = "another"
		_, reading := own.Load(s.Context())
		for what, err := range map[string]error{
			"writing the record":         own.Save(s.Context(), s.Record(own.Group)),
			"reading the record":         reading,
			"deciding for another group": other.Decide(s.Context(), spec.Decision{Ticket: "t"}),
		} {
			if err == nil || !strings.Contains(err.Error(), "AccessDenied") {
				s.Errorf("%s got %v", what, err)
			}
		}
	})
}

func TestAbortRollsBack(t *testing.T) {
	app := web()
	tell(t, func(s *story) {
		s.create(app, 8)
		s.begin(app, "v2")
		s.untilServing("v2", 3)
		abort := scenario.Approval{Group: s.group().Name, Table: s.DynamoDB.Tables()[0], Ticket: spec.AbortTicket(s.Record(s.group().Name).Rollout.ID)}
		s.must(s.Decide(sim.Administrator, abort, spec.Decision{By: "ops", Reason: "wrong branch"}))
		s.rolledBack(s.finish(), spec.CodeAborted, "wrong branch")
		s.runs("v1")
	})
}

func TestEventsAndMetrics(t *testing.T) {
	app := approvedWeb()
	tell(t, func(s *story) {
		s.create(app, 2)
		var log strings.Builder
		s.Log = &log
		s.OnApproval(func(approval scenario.Approval) {
			s.must(s.Decide(s.approver(), approval, spec.Decision{Approved: true}))
		})
		s.green(s.deploy(app, "v3"))
		s.rolledBack(s.deploy(app, unlaunchable), spec.CodeLaunchFailed)

		var got []string
		for _, event := range s.Events.Events()[1:] {
			var detail spec.Event
			s.must(json.Unmarshal(event.Detail, &detail))
			got = append(got, fmt.Sprintf("%s, step %d, %d rules: %.30s", event.DetailType, detail.Step, len(event.Rules), detail.Cause))
		}
		want := []string{
			"Rollout Started, step 1, 1 rules: user data",
			"Rollout Step Completed, step 1, 1 rules: user data",
			"Rollout Step Completed, step 2, 1 rules: user data",
			"Rollout Succeeded, step 2, 1 rules: user data",
			"Rollout Started, step 1, 1 rules: user data",
			"Rollout Failed, step 1, 2 rules: Rollout of Web failed (LaunchF",
			"Rollout Rolled Back, step 1, 1 rules: new instances cannot be launch",
		}
		if !slices.Equal(got, want) {
			s.Errorf("the events are\n%s", strings.Join(got, "\n"))
		}
		s.mentions(log.String(), `"Progress":50,`, `"Progress":100,`, `"Failures":0,`, `"Failures":1,`, `"Namespace":"AsgRefresh"`, `{"Name":"Duration","Unit":"Seconds"}`)

		s.sabotage("PutEvents", frontdoor.AccessDenied)
		s.green(s.deploy(app, "v4"))
	})
}
