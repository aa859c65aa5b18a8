package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseks"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseksv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

const (
	handlerName      = "aws-node-termination-handler"
	handlerNamespace = "kube-system"
	managedTag       = "aws-node-termination-handler/managed"
)

// addTerminationHandler creates everything that aws-node-termination-handler needs on the AWS side.
func addTerminationHandler(stack awscdk.Stack, cluster awseksv2.Cluster, workers awsautoscaling.AutoScalingGroup) {
	scope := constructs.NewConstruct(stack, jsii.String("TerminationHandler"))
	awscdk.Tags_Of(workers).Add(jsii.String(managedTag), jsii.String("true"), nil)
	workers.AddLifecycleHook(jsii.String("Drain"), &awsautoscaling.BasicLifecycleHookProps{
		LifecycleTransition: awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING,
		HeartbeatTimeout:    awscdk.Duration_Minutes(jsii.Number(5)),
		DefaultResult:       awsautoscaling.DefaultResult_CONTINUE,
	})

	queue := awssqs.NewQueue(scope, jsii.String("Queue"), &awssqs.QueueProps{
		RetentionPeriod: awscdk.Duration_Minutes(jsii.Number(5)),
		Encryption:      awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:      jsii.Bool(true),
	})
	forward := func(id, source, detailType string, detail *map[string]any) {
		awsevents.NewRule(scope, &id, &awsevents.RuleProps{
			EventPattern: &awsevents.EventPattern{Source: jsii.Strings(source), DetailType: jsii.Strings(detailType), Detail: detail},
			Targets:      &[]awsevents.IRuleTarget{awseventstargets.NewSqsQueue(queue, nil)},
		})
	}
	forward("Lifecycle", "aws.autoscaling", "EC2 Instance-terminate Lifecycle Action",
		&map[string]any{"AutoScalingGroupName": []*string{workers.AutoScalingGroupName()}})
	forward("SpotInterruption", "aws.ec2", "EC2 Spot Instance Interruption Warning", nil)
	forward("Rebalance", "aws.ec2", "EC2 Instance Rebalance Recommendation", nil)
	forward("StateChange", "aws.ec2", "EC2 Instance State-change Notification", nil)
	forward("Health", "aws.health", "AWS Health Event",
		&map[string]any{"service": []string{"EC2"}, "eventTypeCategory": []string{"scheduledChange"}})

	// The rights go to the handler's service account. On the node role, every pod would have them.
	role := awsiam.NewRole(scope, jsii.String("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(jsii.String("pods.eks.amazonaws.com"), nil).WithSessionTags(),
	})
	queue.GrantConsumeMessages(role)
	role.AddToPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions:   jsii.Strings("autoscaling:CompleteLifecycleAction"),
		Resources: &[]*string{workers.AutoScalingGroupArn()},
	}))
	role.AddToPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions:   jsii.Strings("autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeTags", "ec2:DescribeInstances"),
		Resources: jsii.Strings("*"),
	}))
	awseks.NewCfnAddon(scope, jsii.String("PodIdentityAgent"), &awseks.CfnAddonProps{
		ClusterName: cluster.ClusterName(), AddonName: jsii.String("eks-pod-identity-agent"),
	})
	awseks.NewCfnPodIdentityAssociation(scope, jsii.String("Identity"), &awseks.CfnPodIdentityAssociationProps{
		ClusterName: cluster.ClusterName(), Namespace: jsii.String(handlerNamespace), ServiceAccount: jsii.String(handlerName), RoleArn: role.RoleArn(),
	})

	awscdk.NewCfnOutput(stack, jsii.String("InstallTerminationHandler"), &awscdk.CfnOutputProps{Value: jsii.String(
		"aws eks update-kubeconfig --region " + *stack.Region() + " --name " + *cluster.ClusterName() +
			" && helm upgrade --install " + handlerName + " oci://public.ecr.aws/aws-ec2/helm/" + handlerName + " --namespace " + handlerNamespace +
			" --set enableSqsTerminationDraining=true,awsRegion=" + *stack.Region() + ",queueURL=" + *queue.QueueUrl(),
	)})
}
