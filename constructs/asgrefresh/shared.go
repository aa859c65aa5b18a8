package asgrefresh

import (
	"cmp"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsstepfunctions"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// HandlerOptions configure the function, state machine and table that the rollouts of a stack share.
type HandlerOptions struct {
	// LogRetention applies to the handler's logs and to those of HTTP gates.
	// Default: one month.
	LogRetention awslogs.RetentionDays
	// Role is the handler's execution role. The policies that it needs are attached, unless it is immutable.
	// Default: a new role.
	Role awsiam.IRole
	// PermissionsBoundary applies to every role that is created for rollouts.
	// Default: none, or the stack's.
	PermissionsBoundary awsiam.IManagedPolicy
	// EncryptionKey encrypts the table and the logs.
	// Default: keys that AWS owns.
	EncryptionKey awskms.IKey
	// Code is a zip or a directory holding `bootstrap`: this module's customresource/bootstrap,
	// at the same version, built for linux/arm64. Prefer a zip, which keeps the file executable.
	// Default: built at synth time with the Go toolchain.
	Code awslambda.Code
}

// ConfigureHandler sets the options for the stack that scope is in; a nested stack has its own.
// Call it once, before that stack's first group or rollout, or it panics.
func ConfigureHandler(scope constructs.Construct, options *HandlerOptions) {
	stack := stackOf(scope)
	if options == nil {
		refuse(pathOf(stack), "HandlerOptions", "nil", "give options, or leave out ConfigureHandler")
	}
	if treeOf(stack).TryFindChild(jsii.String(sharedID)) != nil {
		refuse(pathOf(stack), "ConfigureHandler", "called too late", "call it once, before the stack's first group or rollout")
	}
	sharedOf(stack).options = *options
}

// sharedID is part of logical ids. Changing it would lose the table and change every leg's service token.
const sharedID = "AsgRefresh"

// shared is what a stack has once, however many groups it has. It holds no resources until the first rollout.
type shared struct {
	constructs.Construct
	stack    awscdk.Stack
	options  HandlerOptions
	rollouts []*rollout

	role            awsiam.IRole
	logs            awslogs.LogGroup
	function        awslambda.CfnFunction
	functionARN     *string
	stateMachineARN string
	table           awsdynamodb.CfnTable
	// policies must exist for as long as any leg does.
	policies []awscdk.CfnResource

	code *handlerCode
	// functions all run the handler's binary.
	functions []awslambda.CfnFunction
	lateError error
}

func sharedOf(stack awscdk.Stack) *shared {
	switch existing := treeOf(stack).TryFindChild(jsii.String(sharedID)).(type) {
	case *shared:
		return existing
	case constructs.IConstruct:
		refuse(pathOf(existing), "the id", sharedID, "rename this construct, since the stack's rollouts keep their shared resources under that id")
	}
	s := &shared{stack: stack}
	constructs.NewConstruct_Override(s, stack, jsii.String(sharedID))
	return s
}

// Validate reports what went wrong in finishing the stack. jsii needs one exported method on a construct.
func (s *shared) Validate() *[]*string {
	return (&validation{func() error { return s.lateError }}).Validate()
}

// startBuildEarly lets the build run beside more of the app. It adds no construct, since aspects see their order.
// It returns nil for a stack that has a rollout or options already.
func startBuildEarly(stack awscdk.Stack) *handlerCode {
	if treeOf(stack).TryFindChild(jsii.String(sharedID)) != nil {
		return nil
	}
	return startHandlerCode(stack, nil)
}

func (s *shared) register(r *rollout) {
	if len(s.rollouts) == 0 {
		if s.code = r.earlyCode; s.code == nil {
			s.code = startHandlerCode(s.stack, s.options.Code)
		}
		s.createResources()
		runLast(s, s.finish)
		treeOf(s).AddValidation(s)
	}
	s.rollouts = append(s.rollouts, r)
}

func (s *shared) createResources() {
	if key := s.options.EncryptionKey; key != nil {
		key.AddToResourcePolicy(allowLogsToUseKey(s.stack), jsii.Bool(true))
	}
	s.table = s.newTable()
	s.logs = s.newLogGroup(s)
	if s.role = s.options.Role; s.role == nil {
		s.role = s.newRole(s, "Role", "lambda.amazonaws.com")
	}
	policy := attachPolicy(s, "Policy", s.role, s.handlerStatements()...)
	mainPolicy := resourceOf(policy)
	setSuppressions(mainPolicy, suppression{nagWildcard,
		"The Describe actions take no resource. Changes are limited to this stack's groups by their stack-id tag. Log streams are named at run time."})
	s.function = s.newFunction(s, "Replaces the instances of this stack's Auto Scaling groups", s.role, s.logs, spec.TickTimeLimit)
	s.functionARN = s.function.AttrArn()
	treeOf(s.function).AddDependency(policy)

	s.stateMachineARN = *s.newStateMachine().Ref()
	// The state machine names the function, which waits for the first policy, so this needs a second.
	startPolicy := attachPolicy(s, "StartPolicy", s.role, allow(&s.stateMachineARN, "states:StartExecution"))
	s.policies = []awscdk.CfnResource{mainPolicy, resourceOf(startPolicy)}
}

func (s *shared) newTable() awsdynamodb.CfnTable {
	props := &awsdynamodb.CfnTableProps{
		BillingMode: jsii.String("PAY_PER_REQUEST"),
		KeySchema: []*awsdynamodb.CfnTable_KeySchemaProperty{
			{AttributeName: jsii.String(spec.PartitionKey), KeyType: jsii.String("HASH")},
			{AttributeName: jsii.String(spec.SortKey), KeyType: jsii.String("RANGE")},
		},
		AttributeDefinitions: []*awsdynamodb.CfnTable_AttributeDefinitionProperty{
			{AttributeName: jsii.String(spec.PartitionKey), AttributeType: jsii.String("S")},
			{AttributeName: jsii.String(spec.SortKey), AttributeType: jsii.String("S")},
		},
	}
	if key := s.options.EncryptionKey; key != nil {
		props.SseSpecification = &awsdynamodb.CfnTable_SSESpecificationProperty{
			SseEnabled: true, SseType: jsii.String("KMS"), KmsMasterKeyId: key.KeyArn(),
		}
	}
	table := awsdynamodb.NewCfnTable(s, jsii.String("Table"), props)
	table.ApplyRemovalPolicy(awscdk.RemovalPolicy_DESTROY, nil)
	setSuppressions(table, suppression{"AwsSolutions-DDB3", "The table tracks live rollouts. An earlier state of it would not match the fleet, so it is never restored."})
	return table
}

func (s *shared) newStateMachine() awsstepfunctions.CfnStateMachine {
	role := s.newRole(s, "LoopRole", "states.amazonaws.com")
	policy := attachPolicy(s, "LoopPolicy", role, allow(s.functionARN, "lambda:InvokeFunction"))
	machine := awsstepfunctions.NewCfnStateMachine(s, jsii.String("Loop"), &awsstepfunctions.CfnStateMachineProps{
		RoleArn:                 role.RoleArn(),
		DefinitionString:        jsii.String(spec.LoopDefinition),
		DefinitionSubstitutions: map[string]*string{"Function": s.functionARN},
	})
	treeOf(machine).AddDependency(policy)
	setSuppressions(machine,
		suppression{"AwsSolutions-SF1", "Execution data holds CloudFormation's signed answer URL. The function logs every step without it."},
		suppression{"AwsSolutions-SF2", "The loop calls one function, so a trace would add nothing to its log."})
	return machine
}

func (s *shared) newRole(scope constructs.Construct, id, service string) awsiam.Role {
	return awsiam.NewRole(scope, &id, &awsiam.RoleProps{
		AssumedBy:           awsiam.NewServicePrincipal(&service, nil),
		PermissionsBoundary: s.options.PermissionsBoundary,
	})
}

func (s *shared) newLogGroup(scope constructs.Construct) awslogs.LogGroup {
	return awslogs.NewLogGroup(scope, jsii.String("Logs"), &awslogs.LogGroupProps{
		Retention:     cmp.Or(s.options.LogRetention, awslogs.RetentionDays_ONE_MONTH),
		EncryptionKey: s.options.EncryptionKey,
		RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
}

// newFunction returns a function without code. That comes last, so that the build runs beside the rest of the app.
func (s *shared) newFunction(scope constructs.Construct, description string, role awsiam.IRole, logs awslogs.LogGroup, timeout time.Duration) awslambda.CfnFunction {
	function := awslambda.NewCfnFunction(scope, jsii.String("Function"), &awslambda.CfnFunctionProps{
		Description:   &description,
		Code:          &awslambda.CfnFunction_CodeProperty{},
		Role:          role.RoleArn(),
		Runtime:       jsii.String("provided.al2023"),
		Architectures: jsii.Strings("arm64"),
		Handler:       jsii.String(handlerFile),
		MemorySize:    jsii.Number(256),
		Timeout:       jsii.Number(timeout.Seconds()),
		LoggingConfig: &awslambda.CfnFunction_LoggingConfigProperty{LogGroup: logs.LogGroupName()},
	})
	s.functions = append(s.functions, function)
	return function
}
