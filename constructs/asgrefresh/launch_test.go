package asgrefresh_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseksv2"
)

func (s site) byAttributes(cpus *float64) groupProps {
	return groupProps{MixedInstancesPolicy: &awsautoscaling.MixedInstancesPolicy{
		LaunchTemplate: s.template("Main"),
		LaunchTemplateOverrides: &[]*awsautoscaling.LaunchTemplateOverrides{{
			InstanceRequirements: &awsautoscaling.CfnAutoScalingGroup_InstanceRequirementsProperty{
				VCpuCount: &awsautoscaling.CfnAutoScalingGroup_VCpuCountRequestProperty{Min: cpus},
				MemoryMiB: &awsautoscaling.CfnAutoScalingGroup_MemoryMiBRequestProperty{Min: num(2048)},
			},
		}},
	}}
}

func TestLaunchRepeatsAMixedPolicy(t *testing.T) {
	s := newSite(t, nil)
	arm := s.template("Arm")
	group := s.group("Web", groupProps{MixedInstancesPolicy: &awsautoscaling.MixedInstancesPolicy{
		LaunchTemplate: s.template("Main"),
		LaunchTemplateOverrides: &[]*awsautoscaling.LaunchTemplateOverrides{
			{InstanceType: instanceType("m7i.large"), WeightedCapacity: num(1)},
			{InstanceType: instanceType("m7g.large"), WeightedCapacity: num(1), LaunchTemplate: arm},
			{InstanceType: instanceType("m7g.xlarge"), WeightedCapacity: num(2), LaunchTemplate: arm},
		},
	}}, options{})
	cfnGroup(group).SetPlacementGroup(str("spread"))

	wantJSON(t, synth(t, s.Stack).get("WebRollout").Properties["Launch"], `{
		"Templates": [
			{"Id": {"Ref": "Main"}, "Version": {"Fn::GetAtt": ["Main", "LatestVersionNumber"]}},
			{"Id": {"Ref": "Arm"}, "Version": {"Fn::GetAtt": ["Arm", "LatestVersionNumber"]}}],
		"InstanceTypes": ["m7i.large", "m7g.large", "m7g.xlarge"],
		"Subnets": ["subnet-0000000000000000a", "subnet-0000000000000000b"],
		"PlacementGroup": "spread"}`)
}

func TestLaunchFollowsTheGroupsResource(t *testing.T) {
	s := newSite(t, nil)
	resource := cfnGroup(s.web(options{}))
	resource.SetVpcZoneIdentifier(s.parameter("Subnets", "List<AWS::EC2::Subnet::Id>").ValueAsList())
	resource.SetLaunchTemplate(&awsautoscaling.CfnAutoScalingGroup_LaunchTemplateSpecificationProperty{LaunchTemplateName: str("shared"), Version: str("7")})
	wantJSON(t, synth(t, s.Stack).get("WebRollout").Properties["Launch"], `{"Templates": [{"Name": "shared", "Version": "7"}], "Subnets": {"Ref": "Subnets"}}`)
}

func TestTemplateFromAnotherStack(t *testing.T) {
	build := func(strength string, nested bool) awscdk.Stack {
		app := newApp(t, context{"@aws-cdk/core:defaultCrossStackReferences": strength})
		template := siteIn(awscdk.NewStack(app, str("Images"), nil)).template("Template")
		stack := awscdk.NewStack(app, str("Stack"), nil)
		if nested {
			stack = awscdk.NewNestedStack(stack, str("Nested"), nil)
		}
		siteIn(stack).group("Web", groupProps{LaunchTemplate: template}, options{})
		return stack
	}

	weak := synth(t, build("weak", false))
	version := asJSON(weak.get("WebASG").Properties["LaunchTemplate"].(map[string]any)["Version"])
	wantText(t, version, "Fn::GetStackOutput")
	wantText(t, asJSON(weak.get("WebRollout").Properties["Launch"]), `"Version":`+version)

	for _, nested := range []bool{false, true} {
		wantText(t, panicOf(func() { synth(t, build("strong", nested)) }),
			"Web: the version of LaunchTemplate is a strong reference to another stack", `"@aws-cdk/core:defaultCrossStackReferences" to "weak"`)
	}
}

func TestECSCapacityProvider(t *testing.T) {
	for name, test := range map[string]struct {
		draining bool
		chosen   awsautoscaling.ScaleInProtectedInstances
		want     any
	}{
		"drained hosts are replaced":     {true, "", "Refresh"},
		"the user's choice stands":       {true, awsautoscaling.ScaleInProtectedInstances_WAIT, "Wait"},
		"undrained hosts need a consent": {false, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, nil)
			group := s.web(options{ScaleInProtectedInstances: test.chosen})
			awsecs.NewCluster(s.Stack, str("Cluster"), &awsecs.ClusterProps{Vpc: s.vpc}).AddAsgCapacityProvider(
				awsecs.NewAsgCapacityProvider(s.Stack, str("Provider"), &awsecs.AsgCapacityProviderProps{AutoScalingGroup: group, EnableManagedDraining: &test.draining}), nil)
			tpl := synth(t, s.Stack)

			if got := tpl.get("WebRollout").Properties["Options"].(map[string]any)["ScaleInProtectedInstances"]; got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
			tpl.wantWaitsForAll("WebRolloutLeg1", "AWS::ECS::CapacityProvider", "AWS::ECS::ClusterCapacityProviderAssociations")
		})
	}
}

func TestECSAddCapacity(t *testing.T) {
	s := newSite(t, nil)
	cluster := awsecs.NewCluster(s.Stack, str("Cluster"), &awsecs.ClusterProps{Vpc: s.vpc})
	s.roll(cluster.AddCapacity(str("Hosts"), &awsecs.AddCapacityOptions{InstanceType: instanceType("t3.small"), MachineImage: linux(testImage)}), options{})
	tpl := synth(t, s.Stack)

	wantJSON(t, tpl.get("ClusterHostsASG").UpdatePolicy, `{"AutoScalingScheduledAction": {"IgnoreUnmodifiedGroupSizeProperties": true}}`)
	wantJSON(t, tpl.get("Roll").Properties["Name"], `"Cluster/Hosts"`)
	tpl.wantWaitsForAll("RollLeg1", "AWS::AutoScaling::LifecycleHook", "AWS::SNS::Subscription", "AWS::Lambda::Permission")
	if got := warningsOf(t, s); !slices.Equal(got, []string{"asgrefresh:updatePolicyRemoved"}) {
		t.Errorf("warnings: %v", got)
	}
}

func TestEKSAddAutoScalingGroupCapacity(t *testing.T) {
	s := newSite(t, nil)
	cluster := awseksv2.NewCluster(s.Stack, str("Cluster"), &awseksv2.ClusterProps{
		Version: awseksv2.KubernetesVersion_V1_35(), Vpc: awsec2.NewVpc(s.Stack, str("Network"), nil),
		DefaultCapacityType: awseksv2.DefaultCapacityType_EC2, DefaultCapacity: num(0),
	})
	workers := cluster.AddAutoScalingGroupCapacity(str("Workers"), &awseksv2.AutoScalingGroupCapacityOptions{InstanceType: instanceType("t3.medium")})
	s.roll(workers, options{TriggerOnGroupTags: yes})
	awseksv2.NewAccessEntry(s.Stack, str("Access"), &awseksv2.AccessEntryProps{
		Cluster: cluster, Principal: workers.Role().RoleArn(), AccessEntryType: awseksv2.AccessEntryType_EC2_LINUX, AccessPolicies: &[]awseksv2.IAccessPolicy{},
	})
	synth(t, s.Stack).wantWaitsForAll("RollLeg1", "AWS::EKS::AccessEntry", "AWS::EC2::SecurityGroupIngress")
}
