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

type serviceProps struct {
	vpc     awsec2.IVpc
	release string
	size    float64
}

// service is a fleet behind an internal network load balancer, rolled out by the house rules.
type service struct {
	fleet    asgrefresh.RefreshingAutoScalingGroup
	balancer elb.NetworkLoadBalancer
}

func newService(parent constructs.Construct, id string, props serviceProps) service {
	scope := constructs.NewConstruct(parent, &id)
	fleet := asgrefresh.NewRefreshingAutoScalingGroup(scope, jsii.String("Fleet"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:          props.vpc,
			InstanceType: awsec2.NewInstanceType(jsii.String("t3.micro")),
			MachineImage: awsec2.MachineImage_LatestAmazonLinux2023(nil),
			MinCapacity:  &props.size,
			MaxCapacity:  jsii.Number(2 * props.size),
			HealthChecks: awsautoscaling.HealthChecks_WithAdditionalChecks(&awsautoscaling.AdditionalHealthChecksOptions{
				AdditionalTypes: &[]awsautoscaling.AdditionalHealthCheckType{awsautoscaling.AdditionalHealthCheckType_ELB},
				GracePeriod:     awscdk.Duration_Minutes(jsii.Number(5)),
			}),
		},
		Refresh: &asgrefresh.RefreshOptions{
			BakeTime: awscdk.Duration_Minutes(jsii.Number(5)),
			Timeout:  awscdk.Duration_Minutes(jsii.Number(90)),
		},
	})
	fleet.AddUserData(*jsii.Strings(
		"set -euo pipefail",
		"dnf install -y nginx",
		"echo "+release.Base64(props.release+"\n")+" | base64 -d >/usr/share/nginx/html/index.html",
	)...)
	if props.release == release.Broken {
		// The local cloud runs no scripts, and reads the comment.
		fleet.AddUserData(jsii.String("exit 1 # localcloud: never-healthy"))
	}
	fleet.AddUserData(jsii.String("systemctl enable --now nginx"))

	balancer := elb.NewNetworkLoadBalancer(scope, jsii.String("Balancer"), &elb.NetworkLoadBalancerProps{
		Vpc: props.vpc,
		SecurityGroups: &[]awsec2.ISecurityGroup{
			awsec2.NewSecurityGroup(scope, jsii.String("BalancerSecurityGroup"), &awsec2.SecurityGroupProps{Vpc: props.vpc}),
		},
	})
	listener := balancer.AddListener(jsii.String("Tcp"), &elb.BaseNetworkListenerProps{Port: jsii.Number(80)})
	listener.AddTargets(jsii.String("Fleet"), &elb.AddNetworkTargetsProps{
		Port:                jsii.Number(80),
		Targets:             &[]elb.INetworkLoadBalancerTarget{fleet},
		DeregistrationDelay: awscdk.Duration_Seconds(jsii.Number(30)),
		HealthCheck:         &elb.HealthCheck{HealthyThresholdCount: jsii.Number(2)},
	})
	fleet.Connections().AllowFrom(balancer, awsec2.Port_HTTP(), nil)
	return service{fleet, balancer}
}

// calls lets s reach other, and keeps even a scale-out of s on the old release until other runs the new one.
func (s service) calls(other service) {
	other.balancer.Connections().AllowFrom(s.fleet, awsec2.Port_HTTP(), nil)
	s.fleet.Node().DefaultChild().Node().AddDependency(other.fleet.Rollout())
}
