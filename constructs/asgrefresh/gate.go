package asgrefresh

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Gate holds a rollout at a step until it passes. A gate that fails, cannot run or times out fails
// the deploy. Rollbacks skip all gates. One gate may serve several steps and groups.
//
// Its name appears in stack events: up to 100 letters, digits, dots, dashes and underscores,
// and unique within its step.
type Gate interface {
	describe() gateSettings
	// bind creates and grants what the gate needs, and returns what the handler needs. field is its path in the properties.
	bind(r *rollout, field string) spec.Gate
}

type gateSettings struct {
	name           string
	timeout        awscdk.Duration
	defaultTimeout time.Duration
}

const (
	defaultCheckTimeout    = 10 * time.Minute
	defaultApprovalTimeout = time.Hour
)

// CheckGateProps configure a gate that a Lambda function decides.
type CheckGateProps struct {
	// Function receives a gate.Event and has a minute to return a gate.Answer.
	Function awslambda.IFunction
	// Timeout is how long the function may keep answering "not yet".
	// Default: 10 minutes.
	Timeout awscdk.Duration
}

// NewCheckGate returns a gate that asks a function about the new instances.
func NewCheckGate(name *string, props *CheckGateProps) Gate {
	return checkGate{valueOr(name, ""), valueOr(props, CheckGateProps{})}
}

type checkGate struct {
	name string
	CheckGateProps
}

func (g checkGate) describe() gateSettings {
	return gateSettings{g.name, g.Timeout, defaultCheckTimeout}
}

func (g checkGate) bind(r *rollout, _ string) spec.Gate {
	if g.Function == nil {
		r.refuse(gateProp(g.name, "Function"), "nil", "give the function that decides")
	}
	r.allowForGate(allow(g.Function.FunctionArn(), "lambda:InvokeFunction"))
	return spec.Gate{Function: *g.Function.FunctionArn()}
}

// ApprovalGateProps configure a gate that a person decides.
type ApprovalGateProps struct {
	// Topic is told the commands that approve and reject. See [InstanceRefresh.GrantApprove].
	Topic awssns.ITopic
	// Timeout is how long to wait for a decision. The wait counts towards the rollout's Timeout.
	// Default: 1 hour.
	Timeout awscdk.Duration
}

// NewApprovalGate returns a gate that waits for `asgrefresh approve`.
func NewApprovalGate(name *string, props *ApprovalGateProps) Gate {
	return approvalGate{valueOr(name, ""), valueOr(props, ApprovalGateProps{})}
}

type approvalGate struct {
	name string
	ApprovalGateProps
}

func (g approvalGate) describe() gateSettings {
	return gateSettings{g.name, g.Timeout, defaultApprovalTimeout}
}

func (g approvalGate) bind(r *rollout, _ string) spec.Gate {
	if g.Topic == nil {
		r.refuse(gateProp(g.name, "Topic"), "nil", "give the topic that reaches the approvers")
	}
	r.allowForGate(allow(g.Topic.TopicArn(), "sns:Publish"))
	if key := g.Topic.MasterKey(); key != nil {
		r.allowForGate(allow(key.KeyArn(), "kms:Decrypt", "kms:GenerateDataKey"))
	}
	return spec.Gate{Topic: *g.Topic.TopicArn()}
}

func gateProp(name, prop string) string { return fmt.Sprintf("%s of gate %q", prop, name) }

// plainName suits construct ids, tag keys and stack events alike.
var plainName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

const usePlainName = "use 1 to 100 letters, digits, dots, dashes and underscores"

func (r *rollout) AddGate(percentage *float64, gate Gate) {
	percentages := r.plan.percentages()
	stepIndex := slices.Index(percentages, valueOr(percentage, math.NaN()))
	if stepIndex < 0 {
		r.refuse("the percentage of AddGate", asText(percentage), fmt.Sprintf("use that of a step, one of %v, or add a step", percentages))
	}
	r.addGate(stepIndex, gate)
}

func asText(number *float64) string {
	if number == nil {
		return "nil"
	}
	return fmt.Sprint(*number)
}

func (r *rollout) addGate(stepIndex int, gate Gate) {
	gatesProp := fmt.Sprintf("Refresh.Steps[%d].Gates", stepIndex)
	if gate == nil {
		r.refuse("a gate of "+gatesProp, "nil", "give a gate, or leave it out")
	}
	step, settings := &r.plan.options.Steps[stepIndex], gate.describe()
	nameProp, quoted := "a gate's name in "+gatesProp, fmt.Sprintf("%q", settings.name)
	if !plainName.MatchString(settings.name) {
		r.refuse(nameProp, quoted, usePlainName)
	}
	if slices.ContainsFunc(step.Gates, func(other spec.Gate) bool { return other.Name == settings.name }) {
		r.refuse(nameProp, quoted+" twice", "give each gate of a step its own name")
	}
	gatesField := stepField(stepIndex) + ".Gates"
	r.plan.props[gatesField] = gatesProp
	field := fmt.Sprintf("%s[%d]", gatesField, len(step.Gates))
	timeout := r.plan.seconds(field+".Timeout", gateProp(settings.name, "Timeout"), settings.timeout, 1)

	bound := gate.bind(r, field)
	bound.Name, bound.Timeout = settings.name, valueOr(timeout, inSeconds(settings.defaultTimeout))
	step.Gates = append(step.Gates, bound)
	if timeout != nil {
		r.timedGates = append(r.timedGates, bound)
	}
	r.plan.check()
}

// allowForGate keeps gates out of the shared policy, where one that waits for another group's rollout would make a cycle.
func (r *rollout) allowForGate(allowed statement) {
	if r.gatePolicy != nil {
		r.gatePolicy.AddStatements(allowed.forCDK())
		return
	}
	r.gatePolicy = attachPolicy(r, "GatePolicy", r.shared.role, allowed)
	treeOf(r.legs[0]).AddDependency(r.gatePolicy)
}
