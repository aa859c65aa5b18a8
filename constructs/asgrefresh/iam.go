package asgrefresh

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	stackIDTag   = "ResourceTag/aws:cloudformation:stack-id"
	logicalIDTag = "ResourceTag/aws:cloudformation:logical-id"
)

// handlerStatements name no group, so that the policy neither grows with the groups nor waits for them.
func (s *shared) handlerStatements() []awsiam.PolicyStatement {
	stackID, table := awscdk.Aws_STACK_ID(), s.table.AttrArn()
	statements := []awsiam.PolicyStatement{
		allow(jsii.String("*"),
			"autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeInstanceRefreshes", "autoscaling:DescribeLifecycleHooks",
			"autoscaling:DescribeScalingActivities", "autoscaling:DescribeWarmPool", "cloudwatch:DescribeAlarms",
			"ec2:DescribeApplicationStatus", "ec2:DescribeInstances", "ec2:DescribeLaunchTemplateVersions", "elasticloadbalancing:DescribeTargetHealth"),
		when("StringEquals", "autoscaling:"+stackIDTag, stackID, allow(anyGroupARN(s.stack),
			"autoscaling:CancelInstanceRefresh", "autoscaling:CompleteLifecycleAction", "autoscaling:SetInstanceProtection",
			"autoscaling:StartInstanceRefresh", "autoscaling:TerminateInstanceInAutoScalingGroup")),
		when("StringEquals", "ec2:"+stackIDTag, stackID, allow(arn(s.stack, "ec2", "instance/*"), "ec2:GetConsoleOutput")),
		allow(stackID, "cloudformation:DescribeStackResource", "cloudformation:DescribeStacks"),
		allow(table, "dynamodb:GetItem", "dynamodb:Query"),
		when("ForAllValues:StringLike", "dynamodb:LeadingKeys", []string{spec.RecordPartition("*")}, allow(table, "dynamodb:PutItem")),
		when("ForAllValues:StringEquals", "events:source", []string{spec.EventSource}, allow(arn(s.stack, "events", "event-bus/default"), "events:PutEvents")),
	}
	statements = append(statements, s.allowLogging(s.logs)...)
	if key := s.options.EncryptionKey; key != nil {
		statements = append(statements, allowTableKey(key))
	}
	return statements
}

// allowLogging leaves out CreateLogGroup, with which a last log line would bring back the group of a destroyed stack.
func (s *shared) allowLogging(logs awslogs.LogGroup) []awsiam.PolicyStatement {
	statements := []awsiam.PolicyStatement{allow(logs.LogGroupArn(), "logs:CreateLogStream", "logs:PutLogEvents")}
	if key := s.options.EncryptionKey; key != nil {
		statements = append(statements, when("StringEquals", "kms:ViaService", logsService(), allow(key.KeyArn(), logKeyActions...)))
	}
	return statements
}

// logKeyActions are needed both by CloudWatch Logs and by whoever writes through it.
var logKeyActions = []string{"kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*"}

func logsService() *string { return jsii.String("logs." + *awscdk.Aws_REGION() + ".amazonaws.com") }

func allowTableKey(key awskms.IKey) awsiam.PolicyStatement {
	return when("StringLike", "kms:ViaService", "dynamodb.*", allow(key.KeyArn(), "kms:Decrypt"))
}

// allowLogsToUseKey cannot name the log groups, since they wait for the key.
func allowLogsToUseKey(stack awscdk.Stack) awsiam.PolicyStatement {
	statement := allow(jsii.String("*"), logKeyActions...)
	statement.AddServicePrincipal(logsService(), nil)
	return when("ArnLike", "kms:EncryptionContext:aws:logs:arn", arn(stack, "logs", "log-group:*"), statement)
}

func anyGroupARN(stack awscdk.Stack) *string {
	return arn(stack, "autoscaling", "autoScalingGroup:*:autoScalingGroupName/*")
}

func arn(stack awscdk.Stack, service, resource string) *string {
	return stack.FormatArn(&awscdk.ArnComponents{Service: &service, Resource: &resource})
}

func allow(resource *string, actions ...string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: &[]*string{resource}})
}

func when(operator, key string, value any, statement awsiam.PolicyStatement) awsiam.PolicyStatement {
	statement.AddCondition(&operator, map[string]any{key: value})
	return statement
}

// attachPolicy puts the stack's name in the policy's, since stacks that share a role would otherwise overwrite each other's.
func attachPolicy(scope constructs.Construct, id string, role awsiam.IRole, statements ...awsiam.PolicyStatement) awsiam.Policy {
	name := awscdk.Names_UniqueResourceName(scope, &awscdk.UniqueResourceNameOptions{MaxLength: jsii.Number(100)})
	policy := awsiam.NewPolicy(scope, &id, &awsiam.PolicyProps{PolicyName: jsii.String(*name + id), Statements: &statements})
	role.AttachInlinePolicy(policy)
	return policy
}

// resourceOf returns a construct's main resource, or the construct itself if it is one.
func resourceOf(construct constructs.IConstruct) awscdk.CfnResource {
	if resource, ok := construct.(awscdk.CfnResource); ok {
		return resource
	}
	return treeOf(construct).DefaultChild().(awscdk.CfnResource)
}

const nagWildcard = "AwsSolutions-IAM5"

// suppressNag writes the metadata that cdk-nag reads, so that users need not depend on it.
func suppressNag(construct constructs.IConstruct, rule, reason string) {
	type suppression struct {
		ID     string `json:"id"`
		Reason string `json:"reason"`
	}
	type metadata struct {
		Rules []suppression `json:"rules_to_suppress"`
	}
	resource, key := resourceOf(construct), jsii.String("cdk_nag")
	nag := convert[metadata](resource.GetMetadata(key))
	nag.Rules = append(nag.Rules, suppression{rule, reason})
	resource.AddMetadata(key, convert[map[string]any](nag))
}
