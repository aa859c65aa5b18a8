package asgrefresh_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	templateFlag = "@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig"
	testImage    = "ami-0123456789abcdef0"
)

type (
	groupProps = awsautoscaling.AutoScalingGroupProps
	options    = asgrefresh.RefreshOptions
	context    = map[string]any
)

var (
	str = jsii.String
	num = jsii.Number[float64]
	yes = jsii.Bool(true)
)

func minutes(n float64) awscdk.Duration { return awscdk.Duration_Minutes(&n) }
func seconds(n float64) awscdk.Duration { return awscdk.Duration_Seconds(&n) }

// newApp turns the findings of CDK's template validation into errors, in every test.
func newApp(t *testing.T, extra context) awscdk.App {
	all := context{templateFlag: true, "@aws-cdk/core:validateAgainstDefaultRules": true}
	maps.Copy(all, extra)
	return asgrefreshtest.NewApp(&awscdk.AppProps{Context: &all, Outdir: str(t.TempDir()), StackTraces: jsii.Bool(false), TreeMetadata: jsii.Bool(false)})
}

// site is a stack with a network.
type site struct {
	awscdk.Stack
	vpc awsec2.IVpc
}

func newSite(t *testing.T, extra context) site {
	return siteIn(awscdk.NewStack(newApp(t, extra), str("Stack"), nil))
}

func siteIn(stack awscdk.Stack) site {
	return site{stack, awsec2.Vpc_FromVpcAttributes(stack, str("Vpc"), &awsec2.VpcAttributes{
		VpcId:             str("vpc-0123456789abcdef0"),
		AvailabilityZones: jsii.Strings("us-east-1a", "us-east-1b"),
		PrivateSubnetIds:  jsii.Strings("subnet-0000000000000000a", "subnet-0000000000000000b"),
	})}
}

type fixedImage struct {
	id string
	os awsec2.OperatingSystemType
}

func (i *fixedImage) GetImage(constructs.Construct) *awsec2.MachineImageConfig {
	return &awsec2.MachineImageConfig{ImageId: &i.id, OsType: i.os, UserData: awsec2.UserData_ForOperatingSystem(i.os)}
}

func linux(id string) awsec2.IMachineImage { return &fixedImage{id, awsec2.OperatingSystemType_LINUX} }

func instanceType(name string) awsec2.InstanceType { return awsec2.NewInstanceType(&name) }

// props fills in what every group needs.
func (s site) props(props groupProps) *groupProps {
	props.Vpc = s.vpc
	if props.LaunchTemplate == nil && props.MixedInstancesPolicy == nil {
		props.InstanceType = instanceType("t3.micro")
		if props.MachineImage == nil {
			props.MachineImage = linux(testImage)
		}
	}
	return &props
}

func (s site) group(id string, props groupProps, refresh options) asgrefresh.RefreshingAutoScalingGroup {
	return asgrefresh.NewRefreshingAutoScalingGroup(s.Stack, &id, &asgrefresh.RefreshingAutoScalingGroupProps{AutoScalingGroupProps: *s.props(props), Refresh: &refresh})
}

func (s site) web(refresh options) asgrefresh.RefreshingAutoScalingGroup {
	return s.group("Web", groupProps{}, refresh)
}

func (s site) stock(id string, props groupProps) awsautoscaling.AutoScalingGroup {
	return awsautoscaling.NewAutoScalingGroup(s.Stack, &id, s.props(props))
}

func (s site) roll(group awsautoscaling.IAutoScalingGroup, refresh options) asgrefresh.InstanceRefresh {
	return asgrefresh.NewInstanceRefresh(s.Stack, str("Roll"), &asgrefresh.InstanceRefreshProps{AutoScalingGroup: group, Refresh: &refresh})
}

func (s site) template(id string) awsec2.LaunchTemplate {
	return awsec2.NewLaunchTemplate(s.Stack, &id, &awsec2.LaunchTemplateProps{MachineImage: linux(testImage), InstanceType: instanceType("t3.micro")})
}

func (s site) importedTemplate(version *string) awsec2.ILaunchTemplate {
	return awsec2.LaunchTemplate_FromLaunchTemplateAttributes(s.Stack, str("Imported"), &awsec2.LaunchTemplateAttributes{LaunchTemplateName: str("shared"), VersionNumber: version})
}

func (s site) role(id, service string) awsiam.Role {
	return awsiam.NewRole(s.Stack, &id, &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(str(service+".amazonaws.com"), nil)})
}

func (s site) function(id string) awslambda.Function {
	return awslambda.NewFunction(s.Stack, &id, &awslambda.FunctionProps{
		Runtime: awslambda.Runtime_PYTHON_3_14(), Handler: str("index.handler"), Code: awslambda.Code_FromInline(str("def handler(event, context): pass")),
	})
}

func (s site) check(name string) asgrefresh.Gate {
	function := awslambda.Function_FromFunctionName(s.Stack, str("Check-"+name), str("check"))
	return asgrefresh.NewCheckGate(&name, &asgrefresh.CheckGateProps{Function: function})
}

func (s site) alarm(name string) awscloudwatch.IAlarm {
	return awscloudwatch.Alarm_FromAlarmName(s.Stack, &name, &name)
}

func (s site) parameter(id, kind string) awscdk.CfnParameter {
	return awscdk.NewCfnParameter(s.Stack, &id, &awscdk.CfnParameterProps{Type: &kind})
}

func (s site) balance(group elb.IApplicationLoadBalancerTarget) elb.ApplicationListener {
	balancer := elb.NewApplicationLoadBalancer(s.Stack, str("Balancer"), &elb.ApplicationLoadBalancerProps{Vpc: s.vpc})
	listener := balancer.AddListener(str("Http"), &elb.BaseApplicationListenerProps{Port: num(80)})
	listener.AddTargets(str("Targets"), &elb.AddApplicationTargetsProps{Port: num(80), Targets: &[]elb.IApplicationLoadBalancerTarget{group}})
	return listener
}

func cfnGroup(group constructs.IConstruct) awsautoscaling.CfnAutoScalingGroup {
	return group.Node().DefaultChild().(awsautoscaling.CfnAutoScalingGroup)
}

type resource struct {
	Metadata                        map[string]any
	Type, Condition, DeletionPolicy string
	DependsOn                       []string
	Properties, UpdatePolicy        map[string]any
}

type template struct {
	t         *testing.T
	Resources map[string]resource
	Outputs   map[string]any
}

// synth also fails the test if the template has a cycle.
func synth(t *testing.T, stack awscdk.Stack) template {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(*awscdk.Stage_Of(stack).Synth(nil).Directory(), *stack.TemplateFile()))
	result := template{t: t}
	if err == nil {
		err = json.Unmarshal(content, &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	edges := result.edges()
	for id := range result.Resources {
		if reaches(edges, id, id, map[string]bool{}) {
			t.Fatalf("%s depends on itself", id)
		}
	}
	return result
}

var (
	reference = regexp.MustCompile(`"(?:Ref|Fn::GetAtt)":\[?"(\w+)"`)
	idHash    = regexp.MustCompile(`[0-9A-F]{8}\b`)
)

func (tpl template) edges() map[string][]string {
	edges := map[string][]string{}
	for id, resource := range tpl.Resources {
		edges[id] = slices.Clone(resource.DependsOn)
		for _, match := range reference.FindAllStringSubmatch(asJSON(resource.Properties), -1) {
			edges[id] = append(edges[id], match[1])
		}
	}
	return edges
}

func reaches(edges map[string][]string, from, to string, seen map[string]bool) bool {
	seen[from] = true
	return slices.ContainsFunc(edges[from], func(next string) bool { return next == to || !seen[next] && reaches(edges, next, to, seen) })
}

// id finds a logical id by all but its hash.
func (tpl template) id(name string) string {
	tpl.t.Helper()
	for id := range tpl.Resources {
		if id == name || len(id) == len(name)+8 && strings.HasPrefix(id, name) {
			return id
		}
	}
	tpl.t.Fatalf("no resource %s among %v", name, slices.Sorted(maps.Keys(tpl.Resources)))
	return ""
}

func (tpl template) get(name string) resource {
	tpl.t.Helper()
	return tpl.Resources[tpl.id(name)]
}

func (tpl template) ofType(kind string) []string {
	var ids []string
	for id, resource := range tpl.Resources {
		if resource.Type == kind {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (tpl template) waitsFor(name, other string) bool {
	tpl.t.Helper()
	return reaches(tpl.edges(), tpl.id(name), tpl.id(other), map[string]bool{})
}

// wantWaitsForAll checks that name comes after every resource of the kinds, of which there must be some.
func (tpl template) wantWaitsForAll(name string, kinds ...string) {
	tpl.t.Helper()
	for _, kind := range kinds {
		if len(tpl.ofType(kind)) == 0 {
			tpl.t.Errorf("the template has no %s", kind)
		}
		for _, id := range tpl.ofType(kind) {
			if !tpl.waitsFor(name, id) {
				tpl.t.Errorf("%s does not wait for %s", name, id)
			}
		}
	}
}

func (tpl template) legs() []string { return tpl.ofType(spec.ResourceType) }

// asJSON sorts keys.
func asJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}

// plainJSON drops the hashes from logical ids.
func plainJSON(value any) string { return idHash.ReplaceAllString(asJSON(value), "") }

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	var parsed any
	if err := json.Unmarshal([]byte(want), &parsed); err != nil {
		t.Fatal(err)
	}
	if plainJSON(got) != asJSON(parsed) {
		t.Errorf("got  %s\nwant %s", plainJSON(got), asJSON(parsed))
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in:\n%s", part, text)
		}
	}
}

const noPanic = "(no panic)"

func panicOf(action func()) (message string) {
	defer func() {
		if failure := recover(); failure != nil {
			message = fmt.Sprint(failure)
		}
	}()
	action()
	return noPanic
}
