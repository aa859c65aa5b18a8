package asgrefresh

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// statusOK spares an app net/http, which brings cgo and a hundred packages into each `go run`.
const statusOK = 200

// HttpGateProps configure a gate that requests a path on each new instance.
type HttpGateProps struct {
	// Port is where the instances listen for plain HTTP.
	// Default: 80.
	Port *float64
	// Path starts with a slash, and may have a query.
	// Default: "/".
	Path *string
	// ExpectedStatus is the status that passes. Redirects are not followed.
	// Default: 200.
	ExpectedStatus *float64
	// ExpectedText must appear in the body.
	// Default: the body is not looked at.
	ExpectedText *string
	// Timeout is how long an instance may give no answer, or 502 to 504. Any other wrong answer fails at once.
	// Default: 10 minutes.
	Timeout awscdk.Duration
	// Vpc is where the requests come from.
	// Default: that of a RefreshingAutoScalingGroup. Required with NewInstanceRefresh.
	Vpc awsec2.IVpc
	// VpcSubnets need a route to the instances, and none to the internet.
	// Default: those of a RefreshingAutoScalingGroup, else the VPC's default selection.
	VpcSubnets *awsec2.SubnetSelection
	// InstanceSecurityGroup gets the rule that lets the requests in.
	// Default: the group's first security group. Required with an imported launch template.
	InstanceSecurityGroup awsec2.ISecurityGroup
}

// NewHttpGate returns a gate that passes when every new instance answers a GET as expected.
// It creates a function in the VPC and the security group rules for it. Props may be nil.
func NewHttpGate(name *string, props *HttpGateProps) Gate {
	return &httpGate{valueOr(name, ""), valueOr(props, HttpGateProps{}), map[*rollout]awslambda.CfnFunction{}}
}

type httpGate struct {
	name string
	HttpGateProps
	// functions lets the steps of one rollout share a function.
	functions map[*rollout]awslambda.CfnFunction
}

func (g *httpGate) describe() gateSettings {
	return gateSettings{g.name, g.Timeout, defaultCheckTimeout}
}

func (g *httpGate) bind(r *rollout, _ string) spec.Gate {
	if g.functions[r] == nil {
		g.functions[r] = g.createFunction(r)
		r.allowForGate(allow(g.functions[r].AttrArn(), "lambda:InvokeFunction"))
	}
	return spec.Gate{Function: *g.functions[r].AttrArn(), Wake: true}
}

func (g *httpGate) createFunction(r *rollout) awslambda.CfnFunction {
	id := jsii.String("HttpGate-" + g.name)
	if treeOf(r).TryFindChild(id) != nil {
		r.refuse("the name of two HTTP gates", fmt.Sprintf("%q", g.name), "rename one, or use the same gate in both steps")
	}
	check := g.check(r)
	vpc, subnets := g.Vpc, g.VpcSubnets
	if vpc == nil {
		vpc = r.vpc
		if subnets == nil {
			subnets = r.subnets
		}
	}
	if vpc == nil {
		r.refuse(gateProp(g.name, "Vpc"), "nil", "give the VPC that the group runs in")
	}
	scope := constructs.NewConstruct(r, id)
	securityGroup := g.connect(r, scope, vpc)

	logs := r.shared.newLogGroup(scope)
	role := r.shared.newRole(scope, "Role", "lambda.amazonaws.com")
	policy := attachPolicy(scope, "Policy", role, append(r.shared.allowLogging(logs), allow(jsii.String("*"),
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
		"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses"))...)
	setSuppressions(resourceOf(policy), suppression{nagWildcard,
		"Lambda needs these actions on all resources to attach a function to a VPC. Log streams are named at run time."})

	function := r.shared.newFunction(scope, "HTTP gate of an instance refresh", role, logs, spec.CheckTimeLimit)
	function.SetEnvironment(&awslambda.CfnFunction_EnvironmentProperty{
		Variables: map[string]*string{spec.HTTPCheckVariable: r.stack.ToJsonString(check, nil)},
	})
	function.SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
		SecurityGroupIds: &[]*string{securityGroup.SecurityGroupId()},
		SubnetIds:        vpc.SelectSubnets(subnets).SubnetIds,
	})
	treeOf(function).AddDependency(policy)
	treeOf(r.legs[0]).AddDependency(scope)
	return function
}

// check validates the request and renders it as a spec.HTTPCheck.
func (g *httpGate) check(r *rollout) map[string]any {
	numbers := newNumbers(r.errorPath)
	check := spec.HTTPCheck{
		Port:   valueOr(numbers.whole("Port", gateProp(g.name, "Port"), g.Port, 80), 80),
		Status: valueOr(numbers.whole("Status", gateProp(g.name, "ExpectedStatus"), g.ExpectedStatus, statusOK), statusOK),
		Path:   valueOr(g.Path, "/"),
		Text:   valueOr(g.ExpectedText, ""),
	}
	switch {
	case check.Port < 1 || check.Port > 65535:
		r.refuse(numbers.props["Port"], check.Port, "use a port from 1 to 65535")
	case check.Status < 200 || check.Status > 599:
		r.refuse(numbers.props["Status"], check.Status, "use a status from 200 to 599")
	case !isToken(check.Path) && !strings.HasPrefix(check.Path, "/"):
		r.refuse(gateProp(g.name, "Path"), fmt.Sprintf("%q", check.Path), "start it with a slash")
	}
	return numbers.render(check)
}

// connect returns a security group that reaches the instances' port and nothing else.
func (g *httpGate) connect(r *rollout, scope constructs.Construct, vpc awsec2.IVpc) awsec2.SecurityGroup {
	instances := g.InstanceSecurityGroup
	if instances == nil {
		if attempt(func() { instances = (*r.group.(awsec2.IConnectable).Connections().SecurityGroups())[0] }) != nil {
			r.refuse(gateProp(g.name, "InstanceSecurityGroup"), "nil", "give it, since the group's launch template does not expose one")
		}
	}
	port, description := new(valueOr(g.Port, 80)), jsii.String("HTTP gate "+g.name)
	source := awsec2.NewSecurityGroup(scope, jsii.String("SecurityGroup"), &awsec2.SecurityGroupProps{
		Vpc: vpc, Description: description, AllowAllOutbound: jsii.Bool(false),
	})
	source.AddEgressRule(instances, awsec2.Port_Tcp(port), description, nil)
	// Connections would put this rule inside the group, making whatever depends on the group depend on part of the rollout.
	awsec2.NewCfnSecurityGroupIngress(scope, jsii.String("Ingress"), &awsec2.CfnSecurityGroupIngressProps{
		GroupId: instances.SecurityGroupId(), SourceSecurityGroupId: source.SecurityGroupId(),
		IpProtocol: jsii.String("tcp"), FromPort: port, ToPort: port, Description: description,
	})
	return source
}
