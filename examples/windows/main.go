// Command windows is an IIS fleet behind a load balancer. A launch hook waits for the boot script,
// a termination hook leaves time to finish work, and half the fleet is replaced at a time.
//
//	cdk deploy --app "go run ./examples/windows" -c release=v2
//	cdk deploy --app "go run ./examples/windows" -c release=broken   fails its boot script
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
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
	stack := awscdk.NewStack(scope, jsii.String("Windows"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2), NatGateways: jsii.Number(1)})

	fleet := asgrefresh.NewRefreshingAutoScalingGroup(stack, jsii.String("Fleet"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:          vpc,
			InstanceType: awsec2.NewInstanceType(jsii.String("t3.medium")),
			MachineImage: awsec2.MachineImage_LatestWindows(awsec2.WindowsVersion_WINDOWS_SERVER_2022_ENGLISH_FULL_BASE, nil),
			UserData:     webServer(name),
			MinCapacity:  jsii.Number(4),
			MaxCapacity:  jsii.Number(8),
			HealthChecks: awsautoscaling.HealthChecks_WithAdditionalChecks(&awsautoscaling.AdditionalHealthChecksOptions{
				AdditionalTypes: &[]awsautoscaling.AdditionalHealthCheckType{awsautoscaling.AdditionalHealthCheckType_ELB},
				GracePeriod:     awscdk.Duration_Minutes(jsii.Number(5)),
			}),
		},
		Refresh: &asgrefresh.RefreshOptions{
			MinHealthyPercentage: jsii.Number(50),
			MaxHealthyPercentage: jsii.Number(100),
			Readiness:            &asgrefresh.ReadinessOptions{Timeout: awscdk.Duration_Minutes(jsii.Number(20))},
		},
	})
	fleet.AddLifecycleHook(jsii.String("Drain"), &awsautoscaling.BasicLifecycleHookProps{
		LifecycleTransition: awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING,
		HeartbeatTimeout:    awscdk.Duration_Minutes(jsii.Number(2)),
		DefaultResult:       awsautoscaling.DefaultResult_CONTINUE,
	})

	balancer := elb.NewApplicationLoadBalancer(stack, jsii.String("Balancer"), &elb.ApplicationLoadBalancerProps{Vpc: vpc, InternetFacing: jsii.Bool(true)})
	listener := balancer.AddListener(jsii.String("Http"), &elb.BaseApplicationListenerProps{Port: jsii.Number(80)})
	listener.AddTargets(jsii.String("Fleet"), &elb.AddApplicationTargetsProps{
		Port:                jsii.Number(80),
		Targets:             &[]elb.IApplicationLoadBalancerTarget{fleet},
		DeregistrationDelay: awscdk.Duration_Seconds(jsii.Number(30)),
		HealthCheck:         &elb.HealthCheck{HealthyThresholdCount: jsii.Number(2)},
	})
	awscdk.NewCfnOutput(stack, jsii.String("Url"), &awscdk.CfnOutputProps{Value: jsii.String("http://" + *balancer.LoadBalancerDnsName())})
	return stack
}

func webServer(name string) awsec2.UserData {
	script := awsec2.UserData_ForWindows(nil)
	script.AddCommands(*jsii.Strings(
		"$ErrorActionPreference = 'Stop'",
		"Install-WindowsFeature Web-Server",
		`[IO.File]::WriteAllBytes('C:\inetpub\wwwroot\index.html', [Convert]::FromBase64String('`+release.Base64(name)+`'))`,
	)...)
	if name == release.Broken {
		// The local cloud runs no scripts, and reads the comment.
		script.AddCommands(jsii.String("throw 'this release does not start' # localcloud: abandon"))
	}
	return script
}
