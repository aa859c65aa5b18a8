// Command spot is a pool of Spot workers that read their configuration at boot. A change to the
// configuration leaves the launch template as it is, so a trigger replaces them.
//
//	cdk deploy --app "go run ./examples/spot" -c release=v2
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/examples/internal/release"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	newStack(app, release.Of(app))
	app.Synth(nil)
}

func newStack(scope constructs.Construct, name string) awscdk.Stack {
	stack := awscdk.NewStack(scope, jsii.String("Spot"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2), NatGateways: jsii.Number(1)})

	config := jsii.String("release=" + name)
	parameter := awsssm.NewStringParameter(stack, jsii.String("Config"), &awsssm.StringParameterProps{StringValue: config})
	role := awsiam.NewRole(stack, jsii.String("WorkerRole"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(jsii.String("ec2.amazonaws.com"), nil)})
	parameter.GrantRead(role)

	script := awsec2.UserData_ForLinux(nil)
	script.AddCommands(*jsii.Strings(
		"set -euo pipefail",
		"aws ssm get-parameter --region "+*stack.Region()+" --name '"+*parameter.ParameterName()+"' --query Parameter.Value --output text >/etc/worker.conf",
	)...)
	template := awsec2.NewLaunchTemplate(stack, jsii.String("Template"), &awsec2.LaunchTemplateProps{
		MachineImage:  awsec2.MachineImage_LatestAmazonLinux2023(nil),
		UserData:      script,
		Role:          role,
		SecurityGroup: awsec2.NewSecurityGroup(stack, jsii.String("WorkerSecurityGroup"), &awsec2.SecurityGroupProps{Vpc: vpc}),
		RequireImdsv2: jsii.Bool(true),
	})

	asgrefresh.NewRefreshingAutoScalingGroup(stack, jsii.String("Workers"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:               vpc,
			MinCapacity:       jsii.Number(8),
			MaxCapacity:       jsii.Number(24),
			CapacityRebalance: jsii.Bool(true),
			MixedInstancesPolicy: &awsautoscaling.MixedInstancesPolicy{
				LaunchTemplate: template,
				LaunchTemplateOverrides: &[]*awsautoscaling.LaunchTemplateOverrides{
					weighted("m6i.large", 1), weighted("m6a.large", 1), weighted("m6i.xlarge", 2),
				},
				InstancesDistribution: &awsautoscaling.InstancesDistribution{
					OnDemandPercentageAboveBaseCapacity: jsii.Number(0),
					SpotAllocationStrategy:              awsautoscaling.SpotAllocationStrategy_PRICE_CAPACITY_OPTIMIZED,
				},
			},
		},
		Refresh: &asgrefresh.RefreshOptions{
			MinHealthyPercentage: jsii.Number(75),
			// Nothing checks a worker's health, so the warm-up has to cover its boot.
			InstanceWarmup: awscdk.Duration_Minutes(jsii.Number(2)),
			Triggers:       &map[string]*string{"config": config},
		},
	})
	return stack
}

func weighted(instanceType string, weight float64) *awsautoscaling.LaunchTemplateOverrides {
	return &awsautoscaling.LaunchTemplateOverrides{InstanceType: awsec2.NewInstanceType(&instanceType), WeightedCapacity: &weight}
}
