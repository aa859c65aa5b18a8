package asgrefresh

import (
	"embed"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The scripts become user data: any edit to them replaces every fleet that uses Readiness.
//
//go:embed readiness.sh readiness.ps1
var readinessScripts embed.FS

const (
	readinessHookName       = "asgrefresh-readiness"
	defaultReadinessTimeout = 15 * time.Minute
	minHookTimeout          = 30 * time.Second
	maxHookTimeout          = 2 * time.Hour
	readinessProp           = "Refresh.Readiness"
)

func (r *rollout) addReadiness(options ReadinessOptions) {
	numbers := newNumbers(r.errorPath)
	const timeoutProp = readinessProp + ".Timeout"
	fallback := inSeconds(defaultReadinessTimeout)
	timeout := valueOr(numbers.seconds("Timeout", timeoutProp, options.Timeout, fallback), fallback).Seconds()
	if timeout < minHookTimeout || timeout > maxHookTimeout {
		r.refuse(timeoutProp, spec.Span(timeout), "use a time from "+spec.Span(minHookTimeout)+" to "+spec.Span(maxHookTimeout))
	}
	heartbeat, isToken := numbers.tokens["Timeout"]
	if !isToken {
		heartbeat = timeout.Seconds()
	}
	r.readinessHook = &awsautoscaling.CfnAutoScalingGroup_LifecycleHookSpecificationProperty{
		LifecycleHookName:   jsii.String(readinessHookName),
		LifecycleTransition: jsii.String("autoscaling:EC2_INSTANCE_LAUNCHING"),
		DefaultResult:       jsii.String("ABANDON"),
		HeartbeatTimeout:    &heartbeat,
	}

	var role awsiam.IRole
	var userData awsec2.UserData
	if attempt(func() {
		group := r.group.(awsautoscaling.AutoScalingGroup)
		role, userData = group.Role(), group.UserData()
	}) != nil {
		r.refuse(readinessProp, "set, but the launch template does not expose its role and user data", "define the template in this app, with a Role and UserData")
	}
	script := r.readinessScript()
	if attempt(func() { userData.AddOnExitCommands(&script) }) != nil {
		r.refuse(readinessProp, "set, but UserData is not a script",
			"use UserData_ForLinux, UserData_ForWindows, or multipart user data with one of them as its default part")
	}
	r.allowReadinessReport(role)
}

func (r *rollout) readinessScript() string {
	var file string
	switch r.group.OsType() {
	case awsec2.OperatingSystemType_LINUX:
		file = "readiness.sh"
	case awsec2.OperatingSystemType_WINDOWS:
		file = "readiness.ps1"
	default:
		r.refuse(readinessProp, "set, but the operating system is unknown", "use a MachineImage that says whether it is Linux or Windows")
	}
	script, err := readinessScripts.ReadFile(file)
	if err != nil {
		panic(err)
	}
	// A checkout with Windows line endings must give the same user data.
	return strings.NewReplacer("@REGION@", *awscdk.Aws_REGION(), "@HOOK@", readinessHookName, "\r", "").Replace(strings.TrimSpace(string(script)))
}

// allowReadinessReport picks the group by its tags: the first instances need the right before the group has a name.
func (r *rollout) allowReadinessReport(role awsiam.IRole) {
	complete := allow(anyGroupARN(r.stack), "autoscaling:CompleteLifecycleAction")
	complete.Condition = map[string]map[string]any{"StringEquals": {
		"autoscaling:" + stackIDTag:   awscdk.Aws_STACK_ID(),
		"autoscaling:" + logicalIDTag: r.cfnGroup.LogicalId(),
	}}
	policy := attachPolicy(r.group.(constructs.Construct), "ReadinessPolicy", role, complete, allow(jsii.String("*"), "autoscaling:DescribeAutoScalingInstances"))
	setSuppressions(resourceOf(policy), suppression{nagWildcard,
		"DescribeAutoScalingInstances takes no resource. Completing the hook is limited to this group by its tags."})
	treeOf(r.cfnGroup).AddDependency(policy)
}

// attachReadinessHook lists the hook on the group itself. A hook resource would come after the first instances.
func (r *rollout) attachReadinessHook() {
	if r.readinessHook == nil {
		return
	}
	if len(r.launch.Templates) > 1 {
		r.refuse(readinessProp, "set, but overrides have launch templates of their own", "their instances would never report, so use one template")
	}
	var hooks []any
	if listed := r.cfnGroup.LifecycleHookSpecificationList(); listed != nil {
		hooks = plain[[]any](r, "LifecycleHookSpecificationList", listed)
	}
	if !slices.ContainsFunc(hooks, func(hook any) bool { return strings.Contains(asJSON(r.stack.Resolve(hook)), `"`+readinessHookName+`"`) }) {
		r.cfnGroup.SetLifecycleHookSpecificationList(append(hooks, r.readinessHook))
	}
}
