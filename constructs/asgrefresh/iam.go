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
func (s *shared) handlerStatements() []statement {
	stackID, table := awscdk.Aws_STACK_ID(), s.table.AttrArn()
	statements := []statement{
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
func (s *shared) allowLogging(logs awslogs.LogGroup) []statement {
	statements := []statement{allow(logs.LogGroupArn(), "logs:CreateLogStream", "logs:PutLogEvents")}
	if key := s.options.EncryptionKey; key != nil {
		statements = append(statements, when("StringEquals", "kms:ViaService", logsService(), allow(key.KeyArn(), logKeyActions...)))
	}
	return statements
}

// logKeyActions are needed both by CloudWatch Logs and by whoever writes through it.
var logKeyActions = []string{"kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*"}

func logsService() *string { return jsii.String("logs." + *awscdk.Aws_REGION() + ".amazonaws.com") }

func allowTableKey(key awskms.IKey) statement {
	return when("StringLike", "kms:ViaService", "dynamodb.*", allow(key.KeyArn(), "kms:Decrypt"))
}

// allowLogsToUseKey cannot name the log groups, since they wait for the key.
func allowLogsToUseKey(stack awscdk.Stack) awsiam.PolicyStatement {
	use := when("ArnLike", "kms:EncryptionContext:aws:logs:arn", arn(stack, "logs", "log-group:*"), allow(jsii.String("*"), logKeyActions...)).forCDK()
	use.AddServicePrincipal(logsService(), nil)
	return use
}

func anyGroupARN(stack awscdk.Stack) *string {
	return arn(stack, "autoscaling", "autoScalingGroup:*:autoScalingGroupName/*")
}

func arn(stack awscdk.Stack, service, resource string) *string {
	return stack.FormatArn(&awscdk.ArnComponents{Service: &service, Resource: &resource})
}

// statement allows something. It is plain data, so that a whole policy takes one call into Node.
type statement struct {
	Action    []string
	Resource  []*string
	Condition map[string]map[string]any `json:",omitempty"`
}

func allow(resource *string, actions ...string) statement {
	return statement{Action: actions, Resource: []*string{resource}}
}

// when gives a statement its one condition.
func when(operator, key string, value any, allowed statement) statement {
	allowed.Condition = map[string]map[string]any{operator: {key: value}}
	return allowed
}

func (s statement) forCDK() awsiam.PolicyStatement {
	return awsiam.PolicyStatement_FromJson(convert[any](s))
}

func attachPolicy(scope constructs.Construct, id string, role awsiam.IRole, statements ...statement) awsiam.Policy {
	policy := newPolicy(scope, id, statements)
	role.AttachInlinePolicy(policy)
	return policy
}

func resourceOf(policy awsiam.Policy) awscdk.CfnResource {
	return treeOf(policy).DefaultChild().(awscdk.CfnResource)
}
