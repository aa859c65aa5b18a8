package asgrefresh_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
)

type (
	steps = []*asgrefresh.Step
	gates = []asgrefresh.Gate
)

func TestOptionsThatCannotWork(t *testing.T) {
	other := newSite(t, nil)
	token := other.parameter("N", "Number").ValueAsNumber()
	check := other.check("smoke")
	last := func(list ...asgrefresh.Gate) options {
		return options{Steps: &steps{{Percentage: num(100), Gates: &list}}}
	}
	http := func(props asgrefresh.HttpGateProps) options {
		return last(asgrefresh.NewHttpGate(str("smoke"), &props))
	}
	var eleven gates
	for i := range 11 {
		eleven = append(eleven, other.check(fmt.Sprint("gate", i)))
	}

	for want, refresh := range map[string]options{
		"Refresh.MinHealthyPercentage is 101; use a whole number from 0 to 100":     {MinHealthyPercentage: num(101)},
		"Refresh.MinHealthyPercentage is -1; use a whole number from 0 to 100":      {MinHealthyPercentage: num(-1)},
		"Refresh.MinHealthyPercentage is 0.9; use a whole number":                   {MinHealthyPercentage: num(0.9)},
		"Refresh.MinHealthyPercentage is NaN; use a whole number":                   {MinHealthyPercentage: num(math.NaN())},
		"Refresh.FailureBudget is +Inf; use a whole number":                         {FailureBudget: num(math.Inf(1))},
		"Refresh.FailureBudget is 1e+30; use a smaller number":                      {FailureBudget: num(1e30)},
		"Refresh.FailureBudget is 1001; use a whole number from 0 to 1000":          {FailureBudget: num(1001)},
		"Refresh.MaxHealthyPercentage is 99; use a whole number from 100 to 200":    {MinHealthyPercentage: num(50), MaxHealthyPercentage: num(99)},
		"Refresh.MaxHealthyPercentage is 150; set MinHealthyPercentage too":         {MaxHealthyPercentage: num(150)},
		"Refresh.MaxHealthyPercentage is 151; keep it within 100 of MinHealthy":     {MinHealthyPercentage: num(50), MaxHealthyPercentage: num(151)},
		"Refresh.InstanceWarmup is 1.5s; use whole seconds":                         {InstanceWarmup: awscdk.Duration_Millis(num(1500))},
		"Refresh.InstanceWarmup is a token in minutes; CloudFormation cannot":       {InstanceWarmup: awscdk.Duration_Minutes(token)},
		"Refresh.BakeTime is 49h; use a time from 0s to 48h":                        {BakeTime: minutes(49 * 60)},
		"Refresh.Timeout is 30s; use a time from 1m to 36h":                         {Timeout: seconds(30)},
		"Refresh.Timeout is 37h; use a time from 1m to 36h":                         {Timeout: minutes(37 * 60)},
		"Refresh.Timeout is a token; use a fixed duration":                          {Timeout: awscdk.Duration_Seconds(token)},
		"Refresh.Timeout is 3h; the pauses, metric gates and bake alone take 3h20m": {CheckpointPercentages: percentages(10, 50, 100), CheckpointDelay: minutes(70), BakeTime: minutes(60)},
		"Refresh.StallTimeout is 10s; use a time from 1m to 36h":                    {StallTimeout: seconds(10)},
		`Refresh.OnConflict is "later"; use one of OnConflict_WAIT, OnConflict_CAN`: {OnConflict: "later"},
		`Refresh.StandbyInstances is "REFRESH"; use one of StandbyInstances_TERM`:   {StandbyInstances: "REFRESH"},
		"Refresh.CheckpointPercentages is empty; list at least one":                 {CheckpointPercentages: percentages()},
		"Refresh.CheckpointPercentages[0] is 0; use a whole number from 1 to 100":   {CheckpointPercentages: percentages(0, 100)},
		"Refresh.CheckpointPercentages[1] is 50; percentages must rise":             {CheckpointPercentages: percentages(50, 50, 100)},
		"Refresh.CheckpointPercentages[1] is 90; end at 100":                        {CheckpointPercentages: percentages(10, 90)},
		"Refresh.CheckpointDelay is 5 minutes; set CheckpointPercentages too":       {CheckpointDelay: minutes(5)},
		"Refresh.CheckpointDelay is 49h; use a time from 0s to 48h":                 {CheckpointPercentages: percentages(10, 100), CheckpointDelay: minutes(49 * 60)},
		"Refresh.Steps is set together with CheckpointPercentages":                  {Steps: &steps{{Percentage: num(100)}}, CheckpointPercentages: percentages(100)},
		"Refresh.Steps is empty; list at least one":                                 {Steps: &steps{}},
		"Refresh.Steps[0] is nil; give a step":                                      {Steps: &steps{nil}},
		"Refresh.Steps[0].Percentage is nil; use a whole number":                    {Steps: &steps{{}}},
		"Refresh.Steps[0].Percentage is 50; end at 100":                             {Steps: &steps{{Percentage: num(50)}}},
		`a trigger's name is "a b"; use 1 to 100 letters`:                           {Triggers: &map[string]*string{"a b": str("1")}},
		`Refresh.Triggers["config"] is nil; give a value`:                           {Triggers: &map[string]*string{"config": nil}},
		"Refresh.Readiness.Timeout is 3h; use a time from 30s to 2h":                {Readiness: &asgrefresh.ReadinessOptions{Timeout: minutes(180)}},

		"a gate of Refresh.Steps[0].Gates is nil":                     last(nil),
		"Refresh.Steps[0].Gates is 11 gates; use at most 10":          last(eleven...),
		`a gate's name in Refresh.Steps[0].Gates is "smoke" twice`:    last(check, check),
		`a gate's name in Refresh.Steps[0].Gates is ""; use 1 to 100`: last(asgrefresh.NewHttpGate(nil, nil)),
		`Function of gate "smoke" is nil`:                             last(asgrefresh.NewCheckGate(str("smoke"), nil)),
		`Topic of gate "sign-off" is nil`:                             last(asgrefresh.NewApprovalGate(str("sign-off"), nil)),
		`Timeout of gate "smoke" is 0s; use a time from 1s to 36h`:    http(asgrefresh.HttpGateProps{Timeout: seconds(0)}),
		`Port of gate "smoke" is 70000; use a port from 1 to 65535`:   http(asgrefresh.HttpGateProps{Port: num(70000)}),
		`ExpectedStatus of gate "smoke" is 20; use a status from 200`: http(asgrefresh.HttpGateProps{ExpectedStatus: num(20)}),
		`Path of gate "smoke" is "health"; start it with a slash`:     http(asgrefresh.HttpGateProps{Path: str("health")}),
	} {
		t.Run(want, func(t *testing.T) {
			// Without the flag the group sits in a wrapper, which must not show in the path.
			s := newSite(t, context{templateFlag: false})
			wantText(t, panicOf(func() { s.web(refresh) }), "Stack/Web: "+want)
		})
	}
}

func TestMistakesInUse(t *testing.T) {
	nativePolicy := awsautoscaling.UpdatePolicy_InstanceRefresh(&awsautoscaling.InstanceRefreshOptions{Strategy: awsautoscaling.InstanceRefreshStrategy_ROLLING})
	readiness := options{Readiness: &asgrefresh.ReadinessOptions{}}
	stockWith := func(policy awsautoscaling.UpdatePolicy) func(site) {
		return func(s site) { s.roll(s.stock("Web", groupProps{UpdatePolicy: policy}), options{}) }
	}
	onVersion := func(version *string) func(site) {
		return func(s site) { s.group("Web", groupProps{LaunchTemplate: s.importedTemplate(version)}, options{}) }
	}

	for want, mistake := range map[string]func(site){
		"Stack/Web: props is nil":  func(s site) { asgrefresh.NewRefreshingAutoScalingGroup(s.Stack, str("Web"), nil) },
		"Stack/Roll: props is nil": func(s site) { asgrefresh.NewInstanceRefresh(s.Stack, str("Roll"), nil) },
		"Stack/Web: Vpc is nil": func(s site) {
			asgrefresh.NewRefreshingAutoScalingGroup(s.Stack, str("Web"), &asgrefresh.RefreshingAutoScalingGroupProps{})
		},
		"Stack/Roll: AutoScalingGroup is nil": func(s site) { s.roll(nil, options{}) },
		"Stack/Roll: AutoScalingGroup is Stack/Old, which is imported; a stack cannot roll back": func(s site) {
			s.roll(awsautoscaling.AutoScalingGroup_FromAutoScalingGroupName(s.Stack, str("Old"), str("old")), options{})
		},
		"Stack/Roll: AutoScalingGroup is Other/Web, which is in another stack; a stack cannot roll back": func(s site) {
			s.roll(siteIn(awscdk.NewStack(awscdk.Stage_Of(s.Stack), str("Other"), nil)).stock("Web", groupProps{}), options{})
		},
		"Stack/Roll: AutoScalingGroup is Stack/Web, which already has the rollout Stack/WebRollout": func(s site) { s.roll(s.web(options{}), options{}) },
		"Stack/Web/Roll: scope is Stack/Web; create the rollout beside the group": func(s site) {
			group := s.stock("Web", groupProps{})
			asgrefresh.NewInstanceRefresh(group, str("Roll"), &asgrefresh.InstanceRefreshProps{AutoScalingGroup: group})
		},
		"Stack/Roll: AutoScalingGroup is Stack/Old/Web, which has a launch configuration; an instance refresh needs a launch template": func(s site) {
			old := constructs.NewConstruct(s.Stack, str("Old"))
			old.Node().SetContext(str(templateFlag), false)
			s.roll(awsautoscaling.NewAutoScalingGroup(old, str("Web"), s.props(groupProps{})), options{})
		},

		"Stack/Web: UpdatePolicy is set; CloudFormation would replace": func(s site) { s.group("Web", groupProps{UpdatePolicy: nativePolicy}, options{}) },
		"Stack/Roll: UpdatePolicy is an instance refresh":              stockWith(nativePolicy),
		"Stack/Roll: UpdatePolicy is a rolling update":                 stockWith(awsautoscaling.UpdatePolicy_RollingUpdate(nil)),
		"Stack/Roll: UpdatePolicy is a replacing update":               stockWith(awsautoscaling.UpdatePolicy_ReplacingUpdate()),

		`Stack/Web: the version of LaunchTemplate is "$Latest"; a deploy cannot tell`: onVersion(str("$Latest")),
		`Stack/Web: the version of LaunchTemplate is "$Default"`:                      onVersion(nil),
		"Stack/Web: the version of LaunchTemplate is DefaultVersionNumber":            func(s site) { onVersion(s.template("Own").DefaultVersionNumber())(s) },
		"Stack/Web: LaunchTemplate is a token; the rollout must read it": func(s site) {
			cfnGroup(s.web(options{})).SetLaunchTemplate(awscdk.Token_AsAny(awscdk.Aws_NO_VALUE()))
		},

		"Stack/Web: Refresh.Alarms is 11 alarms; use at most 10": func(s site) {
			rollout := s.web(options{}).Rollout()
			for i := range 11 {
				rollout.AddAlarm(s.alarm(fmt.Sprint("alarm", i)))
			}
		},
		"Stack/Web: an alarm of Refresh.Alarms is nil":  func(s site) { s.web(options{}).Rollout().AddAlarm(nil) },
		"Stack/Web: the grantee of GrantApprove is nil": func(s site) { s.web(options{}).Rollout().GrantApprove(nil) },
		`Stack/Web: the metric is "SPEED"`:              func(s site) { s.web(options{}).Rollout().Metric("SPEED", nil) },
		`Stack/Web: an event of OnEvent is "PAUSED"`: func(s site) {
			s.web(options{}).Rollout().OnEvent(str("Rule"), &asgrefresh.OnEventOptions{Events: &[]asgrefresh.RolloutEvent{"PAUSED"}})
		},
		"Stack/Web: Events of OnEvent is empty": func(s site) {
			s.web(options{}).Rollout().OnEvent(str("Rule"), &asgrefresh.OnEventOptions{Events: &[]asgrefresh.RolloutEvent{}})
		},
		`Stack/Web: Refresh.Triggers["config"] is given twice`: func(s site) {
			s.web(options{Triggers: &map[string]*string{"config": str("1")}}).Rollout().AddTrigger(str("config"), str("2"))
		},
		`Stack/Web: Refresh.Triggers["password"] is a secret; triggers are stored in the clear`: func(s site) {
			s.web(options{}).Rollout().AddTrigger(str("password"), awscdk.SecretValue_SecretsManager(str("db"), nil).UnsafeUnwrap())
		},

		"Stack/Web: the percentage of AddGate is 50; use that of a step, one of [1 100]": func(s site) { s.web(options{}).Rollout().AddGate(num(50), s.check("smoke")) },
		`Stack/Web: the name of two HTTP gates is "smoke"`: func(s site) {
			rollout := s.web(options{}).Rollout()
			rollout.AddGate(num(1), asgrefresh.NewHttpGate(str("smoke"), nil))
			rollout.AddGate(num(100), asgrefresh.NewHttpGate(str("smoke"), nil))
		},
		`Stack/Roll: Vpc of gate "smoke" is nil`: func(s site) {
			s.roll(s.stock("Web", groupProps{}), options{}).AddGate(num(1), asgrefresh.NewHttpGate(str("smoke"), nil))
		},
		`Stack/Web: InstanceSecurityGroup of gate "smoke" is nil`: func(s site) {
			s.group("Web", groupProps{LaunchTemplate: s.importedTemplate(str("3"))}, options{}).Rollout().AddGate(num(1), asgrefresh.NewHttpGate(str("smoke"), nil))
		},

		"Stack/Web: Refresh.Readiness is set, but the launch template does not expose its role": func(s site) {
			s.group("Web", groupProps{LaunchTemplate: s.importedTemplate(str("3"))}, readiness)
		},
		"Stack/Web: Refresh.Readiness is set, but UserData is not a script": func(s site) {
			s.group("Web", groupProps{UserData: awsec2.UserData_Custom(str("[settings]"))}, readiness)
		},
		"Stack/Web: Refresh.Readiness is set, but overrides have launch templates of their own": func(s site) {
			main := awsec2.NewLaunchTemplate(s.Stack, str("Main"), &awsec2.LaunchTemplateProps{MachineImage: linux(testImage), Role: s.role("Role", "ec2")})
			s.group("Web", groupProps{MixedInstancesPolicy: &awsautoscaling.MixedInstancesPolicy{
				LaunchTemplate:          main,
				LaunchTemplateOverrides: &[]*awsautoscaling.LaunchTemplateOverrides{{InstanceType: instanceType("m7g.large"), LaunchTemplate: s.template("Arm")}},
			}}, readiness)
		},

		"Stack/Web: Refresh.KeepProvenInstances is true; the group protects its new instances": func(s site) {
			s.group("Web", groupProps{NewInstancesProtectedFromScaleIn: yes}, options{KeepProvenInstances: yes})
		},
		"Stack/Web: Refresh.KeepProvenInstances is true; it needs a refresh that passes over protected instances": func(s site) {
			s.web(options{KeepProvenInstances: yes, ScaleInProtectedInstances: awsautoscaling.ScaleInProtectedInstances_WAIT})
		},

		"Stack: HandlerOptions is nil": func(s site) { asgrefresh.ConfigureHandler(s.Stack, nil) },
		"Stack: ConfigureHandler is called too late": func(s site) {
			s.web(options{})
			asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{})
		},
		"Stack/AsgRefresh: HandlerOptions.Code is inline code or an image": func(s site) {
			asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Code: awslambda.Code_FromInline(str("exit"))})
			s.web(options{})
		},
		"Stack/AsgRefresh: the id is AsgRefresh; rename this construct": func(s site) {
			constructs.NewConstruct(s.Stack, str("AsgRefresh"))
			s.web(options{})
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSite(t, nil)
			wantText(t, panicOf(func() { mistake(s); synth(t, s.Stack) }), want)
		})
	}
}

func TestPropertiesMustFitAnUpdate(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long; `make test-full` runs it")
	}
	// Each step adds nearly 2 KB: ten gates, with a name and a function each.
	for count, want := range map[int]string{
		30:  noPanic,
		100: "KB as resource properties; an update could not carry more than 120 KB, so use fewer steps",
	} {
		s := newSite(t, nil)
		function := awslambda.Function_FromFunctionArn(s.Stack, str("Check"), str("arn:aws:lambda:us-east-1:123456789012:function:"+strings.Repeat("f", 64)))
		var plan steps
		for step := range count {
			var list gates
			for gate := range 10 {
				list = append(list, asgrefresh.NewCheckGate(str(fmt.Sprint("gate-", step, "-", gate)), &asgrefresh.CheckGateProps{Function: function}))
			}
			plan = append(plan, &asgrefresh.Step{Percentage: num(float64(101 - count + step)), Gates: &list})
		}
		wantText(t, panicOf(func() { s.web(options{Steps: &plan, Timeout: minutes(50)}); synth(t, s.Stack) }), want)
	}
}
