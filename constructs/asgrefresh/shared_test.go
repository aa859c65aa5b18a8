package asgrefresh_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

// addEverything uses each feature that creates resources.
func addEverything(s site) {
	rollout := s.web(options{Readiness: &asgrefresh.ReadinessOptions{}}).Rollout()
	topic := awssns.Topic_FromTopicArn(s.Stack, str("Topic"), str("arn:aws:sns:us-east-1:111111111111:releases"))
	rollout.AddGate(num(1), asgrefresh.NewHttpGate(str("http"), nil))
	rollout.AddGate(num(1), s.check("smoke"))
	rollout.AddGate(num(100), asgrefresh.NewApprovalGate(str("sign-off"), &asgrefresh.ApprovalGateProps{Topic: topic}))
	rollout.OnEvent(str("Events"), nil)
}

// The stored sample pins logical ids, resource properties, IAM and the readiness script.
func TestEveryResource(t *testing.T) {
	s := newSite(t, nil)
	addEverything(s)
	asgrefreshtest.MatchSnapshot(t, s.Stack)
}

func TestDestroyLeavesNothing(t *testing.T) {
	s := newSite(t, nil)
	addEverything(s)
	tpl := synth(t, s.Stack)
	for id, resource := range tpl.Resources {
		if resource.DeletionPolicy != "" && resource.DeletionPolicy != "Delete" {
			t.Errorf("%s has the deletion policy %s", id, resource.DeletionPolicy)
		}
		if resource.Type == "AWS::Lambda::Function" && resource.Properties["LoggingConfig"] == nil {
			t.Errorf("%s would log to a group outside the stack", id)
		}
	}
	if strings.Contains(asJSON(tpl), "logs:CreateLogGroup") {
		t.Error("a function can bring its log group back")
	}
}

func TestFortyGroupsShareOneHandlerAndItsPolicy(t *testing.T) {
	build := func(groups int) template {
		s := newSite(t, nil)
		for i := range groups {
			s.group(fmt.Sprint("Group", i), groupProps{}, options{})
		}
		return synth(t, s.Stack)
	}
	one, forty := build(1), build(40)
	if len(forty.legs()) != 160 || len(forty.Resources) > 410 {
		t.Errorf("%d legs in %d resources", len(forty.legs()), len(forty.Resources))
	}
	for _, kind := range []string{"AWS::Lambda::Function", "AWS::StepFunctions::StateMachine", "AWS::DynamoDB::Table", "AWS::IAM::Policy"} {
		wantJSON(t, forty.ofType(kind), plainJSON(one.ofType(kind)))
	}
	wantJSON(t, forty.statements("AsgRefreshPolicy"), plainJSON(one.statements("AsgRefreshPolicy")))
}

func TestEachStackHasItsOwnHandler(t *testing.T) {
	app := newApp(t, context{"@aws-cdk/core:enablePartitionLiterals": true})
	in := func(id, region string) awscdk.Stack {
		return awscdk.NewStack(app, &id, &awscdk.StackProps{Env: &awscdk.Environment{Account: str("111111111111"), Region: &region}})
	}
	agnostic := awscdk.NewStack(app, str("Agnostic"), nil)
	const anyPartition = `"arn:",{"Ref":"AWS::Partition"},":autoscaling:",{"Ref":"AWS::Region"}`
	stacks := map[awscdk.Stack]string{
		agnostic: anyPartition,
		awscdk.NewNestedStack(agnostic, str("Nested"), nil):                    anyPartition,
		awscdk.NewStack(awscdk.NewStage(app, str("Prod"), nil), str("A"), nil): anyPartition,
		in("China", "cn-north-1"):                                              "arn:aws-cn:autoscaling:cn-north-1:111111111111:",
		in("Government", "us-gov-west-1"):                                      "arn:aws-us-gov:autoscaling:us-gov-west-1:111111111111:",
	}
	for stack := range stacks {
		siteIn(stack).web(options{})
	}
	for stack, arn := range stacks {
		tpl := synth(t, stack)
		wantText(t, asJSON(tpl.statements("AsgRefreshPolicy")), arn, `stack-id":{"Ref":"AWS::StackId"}`)
		wantText(t, plainJSON(tpl.get("WebRollout").Properties), `"Name":"Web"`, `"Table":{"Ref":"AsgRefreshTable"}`)
		wantText(t, asJSON(tpl.get("AsgRefreshFunction").Properties["Code"]), ".zip")
		if strings.Contains(asJSON(tpl), "arn:aws:") {
			t.Errorf("%s names the commercial partition", *stack.Node().Path())
		}
	}
}

func TestConfigureHandler(t *testing.T) {
	s := newSite(t, nil)
	asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{
		LogRetention:        awslogs.RetentionDays_ONE_YEAR,
		Role:                s.role("Own", "lambda"),
		PermissionsBoundary: awsiam.ManagedPolicy_FromManagedPolicyName(s.Stack, str("Boundary"), str("boundary")),
		EncryptionKey:       awskms.NewKey(s.Stack, str("Key"), nil),
		Code:                awslambda.Code_FromBucket(awss3.Bucket_FromBucketName(s.Stack, str("Bucket"), str("builds")), str("handler.zip"), str("7")),
	})
	rollout := s.web(options{}).Rollout()
	rollout.AddGate(num(1), asgrefresh.NewHttpGate(str("http"), nil))
	rollout.GrantApprove(s.role("Approver", "codebuild"))
	tpl := synth(t, s.Stack)

	const key = `{"Fn::GetAtt":["Key","Arn"]}`
	for _, id := range tpl.ofType("AWS::Logs::LogGroup") {
		wantJSON(t, tpl.get(id).Properties, `{"RetentionInDays": 365, "KmsKeyId": `+key+`}`)
	}
	for _, id := range tpl.ofType("AWS::Lambda::Function") {
		wantJSON(t, tpl.get(id).Properties["Code"], `{"S3Bucket": "builds", "S3Key": "handler.zip", "S3ObjectVersion": "7"}`)
	}
	for _, role := range []string{"AsgRefreshLoopRole", "WebRolloutHttpGatehttpRole"} {
		wantText(t, asJSON(tpl.get(role).Properties["PermissionsBoundary"]), ":policy/boundary")
	}
	for _, policy := range []string{"AsgRefreshPolicy", "AsgRefreshStartPolicy", "WebRolloutGatePolicy"} {
		wantJSON(t, tpl.get(policy).Properties["Roles"], `[{"Ref": "Own"}]`)
	}
	for _, policy := range []string{"AsgRefreshPolicy", "ApproverDefaultPolicy"} {
		wantText(t, plainJSON(tpl.statements(policy)), `"kms:Decrypt","Condition":{"StringLike":{"kms:ViaService":"dynamodb.*"}},"Effect":"Allow","Resource":`+key)
	}
	wantJSON(t, tpl.get("AsgRefreshFunction").Properties["Role"], `{"Fn::GetAtt": ["Own", "Arn"]}`)
	wantText(t, plainJSON(tpl.get("AsgRefreshTable").Properties["SSESpecification"]), key)
	wantText(t, asJSON(tpl.get("Key").Properties["KeyPolicy"]), "kms:EncryptionContext:aws:logs:arn")
}

func TestImmutableRoleGetsNoPolicies(t *testing.T) {
	s := newSite(t, nil)
	role := awsiam.Role_FromRoleArn(s.Stack, str("Own"), str("arn:aws:iam::111111111111:role/rollouts"), &awsiam.FromRoleArnOptions{Mutable: new(false)})
	asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Role: role})
	s.web(options{}).Rollout().AddGate(num(1), s.check("smoke"))
	tpl := synth(t, s.Stack)
	wantJSON(t, tpl.ofType("AWS::IAM::Policy"), `["AsgRefreshLoopPolicy"]`)
	wantJSON(t, tpl.get("WebRolloutLeg1").DependsOn, `null`)
}

func TestConfiguringAloneCreatesNothing(t *testing.T) {
	s := newSite(t, nil)
	asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{})
	awssns.NewCfnTopic(s.Stack, str("Topic"), nil)
	if resources := synth(t, s.Stack).Resources; len(resources) != 1 {
		t.Errorf("got %v", resources)
	}
}

func TestHandlersRoleAndLogGroupAreExposed(t *testing.T) {
	for policy, configure := range map[string]func(site){
		"AsgRefreshRoleDefaultPolicy": func(site) {},
		"OwnDefaultPolicy": func(s site) {
			asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Role: s.role("Own", "lambda")})
		},
	} {
		s := newSite(t, nil)
		configure(s)
		web := s.web(options{}).Rollout()
		web.AddGate(num(1), s.check("smoke"))
		s.group("Other", groupProps{}, options{})
		awssns.NewTopic(s.Stack, str("Topic"), nil).GrantPublish(web.HandlerRole())
		awscdk.NewCfnOutput(s.Stack, str("Log"), &awscdk.CfnOutputProps{Value: web.HandlerLogGroup().LogGroupName()})
		late := awsiam.NewPolicy(s.Stack, str("Late"), &awsiam.PolicyProps{Statements: &[]awsiam.PolicyStatement{statement(awsiam.Effect_ALLOW, "ec2:DescribeTags")}})
		late.AttachToRole(web.HandlerRole())
		late.Node().AddDependency(web)
		tpl := synth(t, s.Stack)

		function := tpl.get("AsgRefreshFunction").Properties
		wantJSON(t, tpl.Outputs["Log"], `{"Value": `+plainJSON(function["LoggingConfig"].(map[string]any)["LogGroup"])+`}`)
		wantJSON(t, mentioned(tpl.get(policy).Properties["Roles"]), plainJSON(mentioned(function["Role"])))
		if !tpl.waitsFor("WebRolloutLeg1", policy) || !tpl.waitsFor("OtherRolloutLeg1", policy) || tpl.waitsFor("OtherRolloutLeg1", "WebRolloutGatePolicy") {
			t.Errorf("both should wait for %s, and neither for the other's gates: %v", policy, tpl.get("OtherRolloutLeg1").DependsOn)
		}
	}
}

// mentioned is the first logical id in a value.
func mentioned(value any) string { return reference.FindStringSubmatch(asJSON(value))[1] }

func TestStateMachineIsValidAndLogsNoExecutionData(t *testing.T) {
	s := newSite(t, nil)
	s.web(options{})
	machine := synth(t, s.Stack).get("AsgRefreshLoop").Properties
	if machine["LoggingConfiguration"] != nil {
		t.Errorf("it logs: %v", machine["LoggingConfiguration"])
	}
	definition := machine["DefinitionString"].(string)
	for name := range machine["DefinitionSubstitutions"].(map[string]any) {
		definition = strings.ReplaceAll(definition, "${"+name+"}", "arn:aws:lambda:us-east-1:111111111111:function:handler")
	}
	if strings.Contains(definition, "${") {
		t.Errorf("a placeholder has no value:\n%s", definition)
	}
	if output, err := exec.Command("../../node_modules/.bin/asl-validator", "--json-definition", definition).CombinedOutput(); err != nil {
		t.Errorf("asl-validator, which `npm ci` installs: %v\n%s", err, output)
	}
}

func TestNagFindsNothingInOurResources(t *testing.T) {
	s := newSite(t, nil)
	addEverything(s)
	awscdk.Aspects_Of(s.Stack).Add(cdknag.NewAwsSolutionsChecks(&cdknag.NagPackProps{Reports: new(false)}), nil)
	// The group is the user's, and CDK may throw for what nag finds in it.
	_ = panicOf(func() { synth(t, s.Stack) })

	var inUsersGroup int
	for _, construct := range *s.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		path := *construct.Node().Path()
		for _, entry := range *construct.Node().Metadata() {
			switch finding := fmt.Sprint(entry.Data); {
			case !strings.Contains(finding, "AwsSolutions") || *entry.Type != "aws:cdk:error" && *entry.Type != "aws:cdk:warning":
			case path == "Stack/Web/ASG":
				inUsersGroup++
			default:
				t.Errorf("%s: %s", path, finding)
			}
		}
	}
	if inUsersGroup == 0 {
		t.Error("nag did not even miss the group's notifications, so it cannot have run")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
