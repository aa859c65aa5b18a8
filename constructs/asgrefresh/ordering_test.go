package asgrefresh_test

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	elb "github.com/aws/aws-cdk-go/awscdk/v2/awselasticloadbalancingv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
)

const (
	listenerType = "AWS::ElasticLoadBalancingV2::Listener"
	hookType     = "AWS::AutoScaling::LifecycleHook"
)

func addHook(group awsautoscaling.AutoScalingGroup, id string) awsautoscaling.LifecycleHook {
	return group.AddLifecycleHook(&id, &awsautoscaling.BasicLifecycleHookProps{LifecycleTransition: awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING})
}

func TestRolloutWaitsForWhatNewInstancesNeed(t *testing.T) {
	s := newSite(t, nil)
	s.vpc = awsec2.NewVpc(s.Stack, str("Network"), nil)
	group := s.web(options{})
	s.balance(group).Node().DefaultChild().Node().AddDependency(group)
	addHook(group, "Drain")
	group.AddWarmPool(nil)
	s.vpc.AddGatewayEndpoint(str("S3"), &awsec2.GatewayVpcEndpointOptions{Service: awsec2.GatewayVpcEndpointAwsService_S3()})
	database := awsec2.SecurityGroup_FromSecurityGroupId(s.Stack, str("Database"), str("sg-0123456789abcdef0"), nil)
	database.Connections().AllowFrom(group, awsec2.Port_POSTGRES(), nil)
	addHook(s.stock("Unrelated", groupProps{}), "Drain")
	tpl := synth(t, s.Stack)

	tpl.wantWaitsForAll("WebRolloutLeg1", listenerType, "AWS::AutoScaling::WarmPool", "AWS::EC2::Route", "AWS::EC2::VPCEndpoint",
		"AWS::EC2::SecurityGroupIngress", "AWS::EC2::SecurityGroupEgress")
	if !tpl.waitsFor("WebRolloutLeg1", "WebLifecycleHookDrain") || tpl.waitsFor("WebRolloutLeg1", "UnrelatedLifecycleHookDrain") {
		t.Errorf("it should wait for its own hook only: %v", tpl.get("WebRolloutLeg1").DependsOn)
	}
}

func TestRolloutWaitsForWhatInstallsOrRoutesToTheApplication(t *testing.T) {
	s := newSite(t, nil)
	group := s.web(options{})
	add := func(id, kind string, properties map[string]any) awscdk.CfnResource {
		return awscdk.NewCfnResource(s.Stack, &id, &awscdk.CfnResourceProps{Type: &kind, Properties: &properties})
	}
	add("Deployments", "AWS::CodeDeploy::DeploymentGroup", map[string]any{
		"ApplicationName": "shop", "ServiceRoleArn": "arn:aws:iam::111111111111:role/deploy", "AutoScalingGroups": []any{group.AutoScalingGroupName()},
	})
	add("Setup", "AWS::SSM::Association", map[string]any{
		"Name": "setup", "Targets": []any{map[string]any{"Key": "tag:aws:autoscaling:groupName", "Values": []any{group.AutoScalingGroupName()}}},
	})
	targets := add("Targets", "AWS::VpcLattice::TargetGroup", map[string]any{"Type": "INSTANCE"})
	attachSource(group, "vpc-lattice", targets.Ref())
	add("Listener", "AWS::VpcLattice::Listener", map[string]any{"Protocol": "HTTP", "DefaultAction": map[string]any{
		"Forward": map[string]any{"TargetGroups": []any{map[string]any{"TargetGroupIdentifier": targets.Ref()}}},
	}})
	synth(t, s.Stack).wantWaitsForAll("WebRolloutLeg1", "AWS::CodeDeploy::DeploymentGroup", "AWS::SSM::Association", "AWS::VpcLattice::Listener")
}

func TestFirstInstancesWaitForTheirNetwork(t *testing.T) {
	s := newSite(t, nil)
	s.vpc = awsec2.NewVpc(s.Stack, str("Network"), &awsec2.VpcProps{MaxAzs: num(1)})
	public := &awsec2.SubnetSelection{SubnetType: awsec2.SubnetType_PUBLIC}
	s.vpc.AddInterfaceEndpoint(str("Scaling"), &awsec2.InterfaceVpcEndpointOptions{Service: awsec2.InterfaceVpcEndpointAwsService_AUTOSCALING()})
	s.roll(s.stock("Private", groupProps{}), options{})
	routers := s.group("Public", groupProps{VpcSubnets: public}, options{})
	route := func(id, destination string) awsec2.CfnRoute {
		return awsec2.NewCfnRoute(s.Stack, &id, &awsec2.CfnRouteProps{
			RouteTableId: (*s.vpc.PublicSubnets())[0].RouteTable().RouteTableId(), DestinationCidrBlock: &destination, NetworkInterfaceId: str("eni-0123456789abcdef0"),
		})
	}
	route("ThroughTheFleet", "192.168.0.0/16").Node().AddDependency(routers.Rollout())
	route("Optional", "172.16.0.0/16").CfnOptions().SetCondition(awscdk.NewCfnCondition(s.Stack, str("Wanted"), &awscdk.CfnConditionProps{
		Expression: awscdk.Fn_ConditionEquals(s.parameter("Peered", "String").ValueAsString(), "yes"),
	}))
	tpl := synth(t, s.Stack)

	for group, subnet := range map[string]string{"PrivateASG": "NetworkPrivateSubnet1", "PublicASG": "NetworkPublicSubnet1"} {
		tpl.wantWaitsForAll(group, "AWS::EC2::VPCGatewayAttachment", "AWS::EC2::VPCEndpoint")
		if !tpl.waitsFor(group, subnet+"DefaultRoute") || !tpl.waitsFor(group, subnet+"RouteTableAssociation") ||
			tpl.waitsFor(group, "ThroughTheFleet") || tpl.waitsFor(group, "Optional") {
			t.Errorf("%s waits for %v", group, tpl.get(group).DependsOn)
		}
	}
}

func TestRolloutWaitsForRulesOfAnImportedSecurityGroup(t *testing.T) {
	s := newSite(t, nil)
	shared := awsec2.SecurityGroup_FromSecurityGroupId(s.Stack, str("Shared"), str("sg-0123456789abcdef0"), nil)
	s.group("Web", groupProps{SecurityGroup: shared}, options{})
	shared.AddIngressRule(awsec2.Peer_Ipv4(str("10.0.0.0/8")), awsec2.Port_HTTP(), nil, nil)
	synth(t, s.Stack).wantWaitsForAll("WebRolloutLeg1", "AWS::EC2::SecurityGroupIngress")
}

func TestWhatWaitsForTheRolloutIsNotWaitedFor(t *testing.T) {
	for name, hold := range map[string]func(site, asgrefresh.InstanceRefresh, elb.ApplicationListener){
		"by a construct dependency": func(_ site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			listener.Node().DefaultChild().Node().AddDependency(rollout)
		},
		"by a dependency on one leg": func(_ site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			listener.Node().DefaultChild().Node().AddDependency(rollout.Node().FindChild(str("Leg2")))
		},
		"through a scope far above another resource": func(s site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			outer := constructs.NewConstruct(s.Stack, str("Outer"))
			outer.Node().AddDependency(rollout)
			listener.Node().DefaultChild().Node().AddDependency(awssns.NewTopic(constructs.NewConstruct(outer, str("..")), str("Topic"), nil))
		},
		"through a dependency inside a nested stack": func(s site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			nested := awscdk.NewNestedStack(s.Stack, str("Nested"), nil)
			awssns.NewTopic(nested, str("Topic"), nil).Node().AddDependency(rollout)
			listener.Node().DefaultChild().Node().AddDependency(nested.NestedStackResource())
		},
		"through a token and a resource dependency": func(s site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			topic := awssns.NewCfnTopic(s.Stack, str("Topic"), &awssns.CfnTopicProps{DisplayName: rollout.Outcome()})
			listener.Node().DefaultChild().(awscdk.CfnResource).AddResourceDependency(topic, nil)
		},
		"through a lazy value deep in a property": func(s site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			template := s.template("Other")
			awscdk.Tags_Of(template).Add(str("outcome"), rollout.Outcome(), nil)
			resource := template.Node().DefaultChild().(awsec2.CfnLaunchTemplate)
			resource.SetTagSpecifications([]any{})
			listener.Node().DefaultChild().Node().AddDependency(resource)
		},
		"through a nested stack": func(s site, rollout asgrefresh.InstanceRefresh, listener elb.ApplicationListener) {
			nested := awscdk.NewNestedStack(s.Stack, str("Nested"), nil)
			topic := awssns.NewCfnTopic(nested, str("Topic"), &awssns.CfnTopicProps{DisplayName: rollout.Outcome()})
			listener.AddAction(str("Default"), &elb.AddApplicationActionProps{Action: elb.ListenerAction_AuthenticateOidc(&elb.AuthenticateOidcOptions{
				AuthorizationEndpoint: str("https://example.com"), TokenEndpoint: str("https://example.com"), UserInfoEndpoint: str("https://example.com"),
				Issuer: str("https://example.com"), ClientId: topic.AttrTopicName(), ClientSecret: awscdk.SecretValue_SecretsManager(str("oidc"), nil),
				Next: elb.ListenerAction_Forward(&[]elb.IApplicationTargetGroup{listener.Node().FindChild(str("TargetsGroup")).(elb.IApplicationTargetGroup)}, nil),
			}), RemoveSuffix: yes})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, nil)
			group := s.web(options{})
			addHook(group, "Drain")
			hold(s, group.Rollout(), s.balance(group))
			tpl := synth(t, s.Stack)
			tpl.wantWaitsForAll("WebRolloutLeg1", hookType)
			if !tpl.waitsFor("BalancerHttp", "WebRolloutLeg1") {
				t.Error("the listener does not wait for the rollout")
			}
		})
	}
}

func TestOneGroupWaitsForAnothersRollout(t *testing.T) {
	s := newSite(t, nil)
	back, front := s.group("Back", groupProps{}, options{}), s.group("Front", groupProps{}, options{})
	front.Node().AddDependency(back.Rollout())
	front.Connections().AllowFrom(back, awsec2.Port_HTTP(), nil)

	smoke := s.function("Smoke")
	smoke.AddEnvironment(str("GROUP"), front.AutoScalingGroupName(), nil)
	front.Rollout().AddGate(num(1), asgrefresh.NewCheckGate(str("smoke"), &asgrefresh.CheckGateProps{Function: smoke}))
	front.Rollout().AddGate(num(1), asgrefresh.NewHttpGate(str("http"), nil))
	busy := awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace: str("AWS/EC2"), MetricName: str("CPUUtilization"), DimensionsMap: &map[string]*string{"AutoScalingGroupName": front.AutoScalingGroupName()},
	})
	front.Rollout().AddAlarm(busy.CreateAlarm(front, str("Busy"), &awscloudwatch.CreateAlarmOptions{Threshold: num(90), EvaluationPeriods: num(1)}))

	if tpl := synth(t, s.Stack); !tpl.waitsFor("FrontASG", "BackRollout") {
		t.Error("the front group does not wait")
	}
}

func TestAGroupThatMayTerminateFirstNamesThoseItIsOrderedWith(t *testing.T) {
	s := newSite(t, nil)
	terminatesFirst := options{MinHealthyPercentage: num(50)}
	chain := []asgrefresh.RefreshingAutoScalingGroup{
		s.group("First", groupProps{}, terminatesFirst),
		s.group("Plain", groupProps{}, options{}),
		s.group("Full", groupProps{}, options{MinHealthyPercentage: num(100)}),
		s.group("Token", groupProps{}, options{MinHealthyPercentage: s.parameter("Least", "Number").ValueAsNumber()}),
		s.group("Policy", groupProps{MinHealthyPercentage: num(50), MaxHealthyPercentage: num(100)}, options{}),
	}
	for i, group := range chain[1:] {
		group.Node().AddDependency(chain[i].Rollout())
	}
	s.group("Apart", groupProps{}, terminatesFirst)
	s.group("Back", groupProps{}, terminatesFirst).Node().AddDependency(s.group("Front", groupProps{}, terminatesFirst).Rollout())
	tpl := synth(t, s.Stack)

	for name, want := range map[string]string{
		"First":  `["PlainASG", "FullASG", "TokenASG", "PolicyASG"]`,
		"Token":  `["FirstASG", "PlainASG", "FullASG", "PolicyASG"]`,
		"Policy": `["FirstASG", "PlainASG", "FullASG", "TokenASG"]`,
		"Back":   `["FrontASG"]`, "Front": `["BackASG"]`,
		"Plain": `null`, "Full": `null`, "Apart": `null`,
	} {
		t.Run(name, func(t *testing.T) { wantJSON(t, tpl.get(name + "Rollout").Properties["Peers"], want) })
	}
}

// rollEverything is an aspect that adds a rollout to every group.
type rollEverything struct{}

func (*rollEverything) Visit(node constructs.IConstruct) {
	if group, ok := node.(awsautoscaling.AutoScalingGroup); ok {
		asgrefresh.NewInstanceRefresh(group.Stack(), str(*group.Node().Id()+"Roll"), &asgrefresh.InstanceRefreshProps{AutoScalingGroup: group})
	}
}

func TestAnAspectCanAddRollouts(t *testing.T) {
	s := newSite(t, nil)
	awscdk.Aspects_Of(s.Stack).Add(&rollEverything{}, nil)
	s.stock("Workers", groupProps{})
	s.balance(s.stock("Web", groupProps{}))
	tpl := synth(t, s.Stack)
	tpl.wantWaitsForAll("WebRollLeg1", listenerType)
	wantJSON(t, tpl.get("WorkersRoll").Properties["Group"], `{"Ref": "WorkersASG"}`)
}
