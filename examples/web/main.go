// Command web is a fleet of four web servers behind a load balancer.
//
//	cdk deploy -c release=v2       replaces every instance
//	cdk deploy -c release=broken   fails its health check and is rolled back
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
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
	stack := awscdk.NewStack(scope, jsii.String("Web"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2), NatGateways: jsii.Number(1)})

	fleet := asgrefresh.NewRefreshingAutoScalingGroup(stack, jsii.String("Fleet"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:           vpc,
			InstanceType:  awsec2.NewInstanceType(jsii.String("t3.micro")),
			MachineImage:  awsec2.MachineImage_LatestAmazonLinux2023(nil),
			UserData:      webServer(name),
			RequireImdsv2: jsii.Bool(true),
			MinCapacity:   jsii.Number(4),
			MaxCapacity:   jsii.Number(8),
			HealthChecks: awsautoscaling.HealthChecks_WithAdditionalChecks(&awsautoscaling.AdditionalHealthChecksOptions{
				AdditionalTypes: &[]awsautoscaling.AdditionalHealthCheckType{awsautoscaling.AdditionalHealthCheckType_ELB},
				GracePeriod:     awscdk.Duration_Minutes(jsii.Number(3)),
			}),
		},
	})
	awscdk.Validations_Of(fleet).Acknowledge(&awscdk.Acknowledgment{
		Id:     jsii.String("asgrefresh:latestImage"),
		Reason: jsii.String("Every deploy should bring the latest patches."),
	})

	balancer := elb.NewApplicationLoadBalancer(stack, jsii.String("Balancer"), &elb.ApplicationLoadBalancerProps{Vpc: vpc, InternetFacing: jsii.Bool(true)})
	listener := balancer.AddListener(jsii.String("Http"), &elb.BaseApplicationListenerProps{Port: jsii.Number(80)})
	targets := listener.AddTargets(jsii.String("Fleet"), &elb.AddApplicationTargetsProps{
		Port:                jsii.Number(80),
		Targets:             &[]elb.IApplicationLoadBalancerTarget{fleet},
		DeregistrationDelay: awscdk.Duration_Seconds(jsii.Number(30)),
		HealthCheck: &elb.HealthCheck{
			Path:                  jsii.String("/health"),
			Interval:              awscdk.Duration_Seconds(jsii.Number(10)),
			HealthyThresholdCount: jsii.Number(2),
		},
	})

	serverErrors := targets.Metrics().HttpCodeTarget(elb.HttpCodeTarget_TARGET_5XX_COUNT, &awscloudwatch.MetricOptions{
		Period: awscdk.Duration_Minutes(jsii.Number(1)),
	})
	fleet.Rollout().AddAlarm(serverErrors.CreateAlarm(stack, jsii.String("Errors"), &awscloudwatch.CreateAlarmOptions{
		Threshold:         jsii.Number(10),
		EvaluationPeriods: jsii.Number(1),
		TreatMissingData:  awscloudwatch.TreatMissingData_NOT_BREACHING,
	}))

	awscdk.NewCfnOutput(stack, jsii.String("Url"), &awscdk.CfnOutputProps{Value: jsii.String("http://" + *balancer.LoadBalancerDnsName())})
	awscdk.NewCfnOutput(stack, jsii.String("Outcome"), &awscdk.CfnOutputProps{Value: fleet.Rollout().Outcome()})
	awscdk.NewCfnOutput(stack, jsii.String("Replaced"), &awscdk.CfnOutputProps{Value: fleet.Rollout().Replaced()})
	return stack
}

// webServer serves the release's name.
func webServer(name string) awsec2.UserData {
	script := awsec2.UserData_ForLinux(nil)
	script.AddCommands(*jsii.Strings(
		"set -euo pipefail",
		"dnf install -y nginx",
		"cd /usr/share/nginx/html",
		"echo "+release.Base64(name+"\n")+" | base64 -d >index.html",
		"echo ok >health",
	)...)
	if name == release.Broken {
		// On AWS the health check now gets a 404. The local cloud runs no scripts, and reads the comment.
		script.AddCommands(jsii.String("rm health"), jsii.String("# localcloud: never-healthy"))
	}
	script.AddCommands(jsii.String("systemctl enable --now nginx"))
	return script
}
