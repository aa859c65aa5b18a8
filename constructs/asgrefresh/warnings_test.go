package asgrefresh_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
)

var warningID = regexp.MustCompile(`asgrefresh:\w+`)

func warningsOf(t *testing.T, s site) []string {
	t.Helper()
	synth(t, s.Stack)
	var ids []string
	for _, construct := range *s.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		for _, entry := range *construct.Node().Metadata() {
			if *entry.Type == "aws:cdk:warning" {
				ids = append(ids, warningID.FindAllString(fmt.Sprint(entry.Data), -1)...)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func withInit() groupProps {
	return groupProps{
		Init:    awsec2.CloudFormationInit_FromElements(awsec2.InitCommand_ShellCommand(str("true"), nil)),
		Signals: awsautoscaling.Signals_WaitForAll(nil),
	}
}

func TestWarnings(t *testing.T) {
	with := func(props groupProps) func(site) { return func(s site) { s.group("Web", props, options{}) } }
	elbChecks := awsautoscaling.HealthChecks_WithAdditionalChecks(&awsautoscaling.AdditionalHealthChecksOptions{
		AdditionalTypes: &[]awsautoscaling.AdditionalHealthCheckType{awsautoscaling.AdditionalHealthCheckType_ELB},
	})
	maintained := groupProps{MinHealthyPercentage: num(90), MaxHealthyPercentage: num(110)}

	for name, test := range map[string]struct {
		build func(site)
		want  []string
	}{
		"plain group":        {with(groupProps{}), nil},
		"Init":               {with(withInit()), []string{"asgrefresh:signalsOnlyOnCreate", "asgrefresh:updatePolicyRemoved"}},
		"Signals":            {with(groupProps{Signals: awsautoscaling.Signals_WaitForAll(nil)}), []string{"asgrefresh:signalsOnlyOnCreate"}},
		"maintenance policy": {with(maintained), nil},
		"percentages twice":  {func(s site) { s.group("Web", maintained, options{MinHealthyPercentage: num(50)}) }, []string{"asgrefresh:healthyPercentagesTwice"}},
		"latest image":       {with(groupProps{MachineImage: awsec2.MachineImage_LatestAmazonLinux2023(nil)}), []string{"asgrefresh:latestImage"}},
		"dynamic image":      {with(groupProps{MachineImage: linux("{{resolve:ssm:/images/web}}")}), []string{"asgrefresh:latestImage"}},
		"versioned image":    {with(groupProps{MachineImage: linux("{{resolve:ssm:/images/web:7}}")}), nil},
		"launch-time image":  {with(groupProps{MachineImage: awsec2.MachineImage_ResolveSsmParameterAtLaunch(str("/images/web"), nil)}), []string{"asgrefresh:imageResolvedAtLaunch"}},
		"desired capacity":   {with(groupProps{DesiredCapacity: num(2)}), []string{"asgrefresh:fixedDesiredCapacity"}},
		"EC2 checks only":    {func(s site) { s.balance(s.web(options{})) }, []string{"asgrefresh:ec2HealthChecksOnly"}},
		"ELB checks":         {func(s site) { s.balance(s.group("Web", groupProps{HealthChecks: elbChecks}, options{})) }, nil},
		"acknowledged": {func(s site) {
			group := s.group("Web", groupProps{DesiredCapacity: num(2)}, options{})
			awscdk.Validations_Of(group).Acknowledge(&awscdk.Acknowledgment{Id: str("asgrefresh:fixedDesiredCapacity"), Reason: str("it never scales")})
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, nil)
			test.build(s)
			if got := warningsOf(t, s); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestInitKeepsItsSignalsButNotItsRollingUpdate(t *testing.T) {
	s := newSite(t, nil)
	group := s.group("Web", withInit(), options{})
	wantJSON(t, synth(t, s.Stack).get("WebASG").UpdatePolicy, `{"AutoScalingScheduledAction": {"IgnoreUnmodifiedGroupSizeProperties": true}}`)
	if cfnGroup(group).CfnOptions().CreationPolicy().ResourceSignal == nil {
		t.Error("the creation policy is gone")
	}
}
