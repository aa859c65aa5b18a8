package asgrefresh

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// InstanceRefresh is a group's rollout: it replaces stale instances during the deploy, and holds the
// deploy until they serve. Whatever depends on it is ordered after that.
type InstanceRefresh interface {
	constructs.Construct

	// AddAlarm fails the rollout when the alarm fires, like [RefreshOptions.Alarms].
	AddAlarm(alarm interfacesawscloudwatch.IAlarmRef)
	// AddTrigger replaces every instance whenever value changes. The name is up to 100 letters,
	// digits, dots, dashes and underscores. A literal value is hashed, and may have any length.
	// Tokens are stored as they resolve, so they must be short, and never a secret.
	AddTrigger(name, value *string)
	// AddGate appends a gate to the step or checkpoint that ends at percentage.
	// Without either in the options, those are 1 and 100.
	AddGate(percentage *float64, gate Gate)
	// GrantApprove lets grantee approve, reject and abort this group's rollouts, and nothing else.
	GrantApprove(grantee awsiam.IGrantable) awsiam.Grant
	// GrantApproveGate lets grantee approve and reject only at the approval gates with this name. It cannot abort.
	GrantApproveGate(name *string, grantee awsiam.IGrantable) awsiam.Grant
	// GrantOperate lets grantee pause, resume, promote and expedite this group's rollouts, and read their records.
	// Since that can skip any gate, it includes GrantApprove.
	GrantOperate(grantee awsiam.IGrantable) awsiam.Grant
	// OnEvent creates an EventBridge rule for this group's rollouts. Options may be nil.
	OnEvent(id *string, options *OnEventOptions) awsevents.Rule
	// Metric returns one of the metrics of this group's rollouts. Options may be nil.
	Metric(metric RolloutMetric, options *awscloudwatch.MetricOptions) awscloudwatch.Metric
	// HandlerRole is the role that runs all the rollouts of this stack. They wait for what is granted to it.
	HandlerRole() awsiam.IRole
	// HandlerLogGroup receives the log of all the rollouts of this stack.
	HandlerLogGroup() awslogs.ILogGroup

	// Outcome is a token for how the latest rollout ended: Created, Unchanged, Replaced, Frozen, RolledBack,
	// or NotRestored for a rollback that could not restore the fleet.
	Outcome() *string
	// RolloutId is a token for the latest rollout's id.
	RolloutId() *string
	// Replaced is a token for how many instances the latest rollout replaced.
	Replaced() *string
	// Stale is a token for how many stale instances it left, as a freeze does.
	Stale() *string
	// Notes is a token for what it skipped or could not test.
	Notes() *string

	isInstanceRefresh()
}

// InstanceRefreshProps name the group and say how to replace its instances.
type InstanceRefreshProps struct {
	// AutoScalingGroup is defined in the same stack and has a launch template.
	AutoScalingGroup awsautoscaling.IAutoScalingGroup
	// Refresh says how instances are replaced.
	// Default: launch before terminate, a canary and then the rest, within 3 hours.
	Refresh *RefreshOptions
}

// NewInstanceRefresh adds a rollout to a group that another construct made, such as an ECS or EKS
// cluster. It panics on props that cannot work.
func NewInstanceRefresh(scope constructs.Construct, id *string, props *InstanceRefreshProps) InstanceRefresh {
	path := childPath(scope, id)
	switch {
	case props == nil:
		refuse(path, "props", "nil", "give the AutoScalingGroup to refresh")
	case props.AutoScalingGroup == nil:
		refuse(path, "AutoScalingGroup", "nil", "give the group to refresh")
	}
	return newRollout(scope, id, rolloutProps{group: props.AutoScalingGroup, errorPath: path, options: props.Refresh})
}

type rolloutProps struct {
	group awsautoscaling.IAutoScalingGroup
	// errorPath is the construct that the user gave the options to.
	errorPath string
	options   *RefreshOptions
	// The rest is known only for a group of our own making.
	vpc       awsec2.IVpc
	subnets   *awsec2.SubnetSelection
	earlyCode *handlerCode
}

type rollout struct {
	constructs.Construct
	rolloutProps

	// groupPath is the group's as the user wrote it, without our wrapper's segment.
	groupPath string

	stack    awscdk.Stack
	shared   *shared
	cfnGroup awsautoscaling.CfnAutoScalingGroup
	plan     *plan
	legs     []awscdk.CfnResource

	triggers           map[string]string
	triggerOnGroupTags bool
	readinessHook      *awsautoscaling.CfnAutoScalingGroup_LifecycleHookSpecificationProperty
	gatePolicy         awsiam.Policy
	// timedGates are those whose Timeout the user chose.
	timedGates   []spec.Gate
	readsMetrics bool
	launchPolicy awsiam.Policy

	// grantedGates are the names given to GrantApproveGate.
	grantedGates []string

	// launch and lateError are set once the whole stack is known.
	launch    *launch
	lateError error
}

func newRollout(scope constructs.Construct, id *string, props rolloutProps) *rollout {
	options := valueOr(props.options, RefreshOptions{})
	r := &rollout{
		rolloutProps:       props,
		groupPath:          strings.TrimSuffix(pathOf(props.group), "/Default"),
		stack:              stackOf(scope),
		plan:               newPlan(props.errorPath, options),
		triggers:           map[string]string{},
		triggerOnGroupTags: valueOr(options.TriggerOnGroupTags, false),
	}
	r.shared = sharedOf(r.stack)
	r.cfnGroup = r.claimGroup(scope)
	constructs.NewConstruct_Override(r, scope, id)
	r.shared.register(r)
	r.createLegs()

	for _, alarm := range valueOr(options.Alarms, nil) {
		r.AddAlarm(alarm)
	}
	for name, value := range valueOr(options.Triggers, nil) {
		r.AddTrigger(&name, value)
	}
	for i, step := range valueOr(options.Steps, nil) {
		for _, gate := range valueOr(step.Gates, nil) {
			r.addGate(i, gate)
		}
	}
	if options.Readiness != nil {
		r.addReadiness(*options.Readiness)
	}
	if valueOr(options.GrantLaunchRights, false) {
		r.addLaunchPolicy()
	}
	treeOf(r).AddValidation(&validation{r.validate})
	return r
}

// claimGroup finds the group's resource, and refuses a group that this stack could not roll back.
func (r *rollout) claimGroup(scope constructs.Construct) awsautoscaling.CfnAutoScalingGroup {
	const prop = "AutoScalingGroup"
	groupPath := r.groupPath
	resource, defined := treeOf(r.group).DefaultChild().(awsautoscaling.CfnAutoScalingGroup)
	switch {
	case !defined:
		r.refuse(prop, groupPath+", which is imported",
			"a stack cannot roll back a group that it does not define, so add the rollout in the stack that defines it")
	case pathOf(resource.Stack()) != pathOf(r.stack):
		r.refuse(prop, groupPath+", which is in another stack",
			"a stack cannot roll back a group that it does not define, so add the rollout in "+pathOf(resource.Stack()))
	case within(pathOf(scope), pathOf(r.group)):
		r.refuse("scope", pathOf(scope),
			"create the rollout beside the group: inside it, whatever depends on the group would make a cycle")
	}
	if i := slices.IndexFunc(r.shared.rollouts, func(other *rollout) bool { return other.groupPath == groupPath }); i >= 0 {
		r.refuse(prop, groupPath+", which already has the rollout "+pathOf(r.shared.rollouts[i]),
			"a group runs one refresh at a time, so keep one rollout and give it all the options")
	}
	return resource
}

// createLegs chains the custom resources. Each gets an hour from CloudFormation.
// Their ids are pinned: the last one keeps its id whatever the timeout.
func (r *rollout) createLegs() {
	count := spec.LegsFor(r.plan.options.Timeout.Seconds())
	previous := r.shared.policies
	for number := 1; number <= count; number++ {
		id := fmt.Sprintf("Leg%d", number)
		if number == count {
			id = "Resource"
		}
		leg := awscdk.NewCfnResource(r, &id, &awscdk.CfnResourceProps{
			Type:       jsii.String(spec.ResourceType),
			Properties: &map[string]any{"ServiceToken": r.shared.functionARN},
		})
		waitFor(leg, previous...)
		previous = []awscdk.CfnResource{leg}
		r.legs = append(r.legs, leg)
	}
}

func (r *rollout) refuse(prop string, value any, fix string) { refuse(r.errorPath, prop, value, fix) }

func (r *rollout) AddAlarm(alarm interfacesawscloudwatch.IAlarmRef) {
	if alarm == nil {
		r.refuse("an alarm of Refresh.Alarms", "nil", "give an alarm, or leave it out")
	}
	r.plan.addAlarm(*alarm.AlarmRef().AlarmName)
}

func (r *rollout) HandlerRole() awsiam.IRole          { return r.shared.role }
func (r *rollout) HandlerLogGroup() awslogs.ILogGroup { return r.shared.logs }

func (r *rollout) attribute(name string) *string {
	return r.legs[len(r.legs)-1].GetAtt(&name, awscdk.ResolutionTypeHint_STRING).ToString()
}

func (r *rollout) Outcome() *string   { return r.attribute(spec.AttrOutcome) }
func (r *rollout) RolloutId() *string { return r.attribute(spec.AttrRolloutID) }
func (r *rollout) Replaced() *string  { return r.attribute(spec.AttrReplaced) }
func (r *rollout) Stale() *string     { return r.attribute(spec.AttrStale) }
func (r *rollout) Notes() *string     { return r.attribute(spec.AttrNotes) }
func (r *rollout) isInstanceRefresh() {}
