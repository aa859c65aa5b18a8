package asgrefreshtest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func ExampleRehearse() {
	rehearsal, err := asgrefreshtest.Rehearse(shopStack("v1"), shopStack("v2"), asgrefreshtest.Release{NeverHealthy: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rehearsal.Outcome)
	fmt.Println("fewest serving:", rehearsal.LowestServing)
	fmt.Println("gone in 15 minutes:", rehearsal.Duration < 15*time.Minute)
	// Output:
	// RolledBack
	// fewest serving: 10
	// gone in 15 minutes: true
}

// shopStack is ten hosts behind a load balancer, in an app of its own.
func shopStack(release string) awscdk.Stack {
	stack := awscdk.NewStack(asgrefreshtest.NewApp(nil), jsii.String("Shop"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), nil)
	web := asgrefresh.NewRefreshingAutoScalingGroup(stack, jsii.String("Web"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:          vpc,
			InstanceType: awsec2.NewInstanceType(jsii.String("t3.micro")),
			MachineImage: awsec2.MachineImage_FromSsmParameter(jsii.String("/shop/image"), nil),
			MinCapacity:  jsii.Number(10),
			HealthChecks: awsautoscaling.HealthChecks_WithAdditionalChecks(&awsautoscaling.AdditionalHealthChecksOptions{
				AdditionalTypes: &[]awsautoscaling.AdditionalHealthCheckType{awsautoscaling.AdditionalHealthCheckType_ELB},
				GracePeriod:     awscdk.Duration_Minutes(jsii.Number(3)),
			}),
		},
		Refresh: &asgrefresh.RefreshOptions{Triggers: &map[string]*string{"release": &release}},
	})
	elb.NewApplicationLoadBalancer(stack, jsii.String("Balancer"), &elb.ApplicationLoadBalancerProps{Vpc: vpc}).
		AddListener(jsii.String("Http"), &elb.BaseApplicationListenerProps{Port: jsii.Number(80)}).
		AddTargets(jsii.String("Web"), &elb.AddApplicationTargetsProps{
			Port:                jsii.Number(80),
			Targets:             &[]elb.IApplicationLoadBalancerTarget{web},
			DeregistrationDelay: awscdk.Duration_Seconds(jsii.Number(30)),
			HealthCheck:         &elb.HealthCheck{HealthyThresholdCount: jsii.Number(2)},
		})
	return stack
}
