package asgrefresh

import (
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

const (
	kindGroup            = "AWS::AutoScaling::AutoScalingGroup"
	kindLatticeTargets   = "AWS::VpcLattice::TargetGroup"
	kindLaunchTemplate   = "AWS::EC2::LaunchTemplate"
	kindCapacityProvider = "AWS::ECS::CapacityProvider"
	kindManagedPolicy    = "AWS::IAM::ManagedPolicy"
	kindRole             = "AWS::IAM::Role"
	kindRouteTable       = "AWS::EC2::RouteTable"
	kindSecurityGroup    = "AWS::EC2::SecurityGroup"
	kindSubnet           = "AWS::EC2::Subnet"
	kindTargetGroup      = "AWS::ElasticLoadBalancingV2::TargetGroup"
	kindVPC              = "AWS::EC2::VPC"
	anyKind              = ""
)

// A new instance needs resources that point at the group or at its parts, and which the group therefore
// does not wait for. These map such a resource's kind to the kind that it points at.
var (
	// networkNeeds are those without which not even a group's first instances can boot.
	networkNeeds = map[string]string{
		"AWS::EC2::SubnetNetworkAclAssociation": kindSubnet,
		"AWS::EC2::SubnetRouteTableAssociation": kindSubnet,
		"AWS::EC2::VPCDHCPOptionsAssociation":   kindVPC,
		"AWS::EC2::VPCEndpoint":                 kindVPC,
		"AWS::EC2::VPCGatewayAttachment":        kindVPC,
	}
	// grants give a role its rights.
	grants = map[string]string{
		kindManagedPolicy:      kindRole,
		"AWS::IAM::Policy":     kindRole,
		"AWS::IAM::RolePolicy": kindRole,
	}
	// needs point at what the group is made of.
	needs = merged(networkNeeds, grants, map[string]string{
		"AWS::AutoScaling::LifecycleHook":           kindGroup,
		"AWS::AutoScaling::WarmPool":                kindGroup,
		"AWS::CodeDeploy::DeploymentGroup":          kindGroup,
		"AWS::EC2::SecurityGroupEgress":             anyKind,
		"AWS::EC2::SecurityGroupIngress":            anyKind,
		"AWS::EFS::MountTarget":                     kindSubnet,
		"AWS::EKS::AccessEntry":                     kindRole,
		"AWS::ElasticLoadBalancingV2::Listener":     kindTargetGroup,
		"AWS::ElasticLoadBalancingV2::ListenerRule": kindTargetGroup,
		"AWS::Events::Rule":                         kindGroup,
		"AWS::SSM::Association":                     kindGroup,
		"AWS::VpcLattice::Listener":                 kindLatticeTargets,
		"AWS::VpcLattice::Rule":                     kindLatticeTargets,
		"Custom::AWSCDK-EKS-KubernetesResource":     kindRole,
		kindCapacityProvider:                        kindGroup,
	})
	// furtherNeeds point at a need, or at something that one names: a hook's topic, say.
	furtherNeeds = map[string]string{
		"AWS::EC2::NetworkAclEntry":                     "AWS::EC2::NetworkAcl",
		"AWS::EC2::Route":                               kindRouteTable,
		"AWS::ECS::ClusterCapacityProviderAssociations": kindCapacityProvider,
		"AWS::Lambda::EventSourceMapping":               "AWS::SQS::Queue",
		"AWS::Lambda::Permission":                       anyKind,
		"AWS::SNS::Subscription":                        "AWS::SNS::Topic",
		"AWS::SNS::TopicPolicy":                         "AWS::SNS::Topic",
		"AWS::SQS::QueuePolicy":                         "AWS::SQS::Queue",
	}
	// parts are the kinds through which a group's makeup is followed.
	parts = []string{kindGroup, kindLaunchTemplate, "AWS::IAM::InstanceProfile", kindSecurityGroup, kindSubnet}
)

func merged(all ...map[string]string) map[string]string {
	union := map[string]string{}
	for _, kinds := range all {
		maps.Copy(union, kinds)
	}
	return union
}

// order puts the group after its network, and the first leg after what new instances and the handler need.
func (r *rollout) order(g *graph, group *node) {
	makeup := map[string]bool{}
	g.collectMakeup(group, makeup)
	// What waits for any group may wait for this one, through a leg's properties, which the graph cannot see.
	g.waitForNeeds(group, makeup, networkNeeds, func(need *node) bool {
		return slices.ContainsFunc(g.nodes, func(n *node) bool { return n.kind == kindGroup && need.waitsFor(n) })
	})

	leg := g.nodeOf(r.legs[0])
	g.waitForNeeds(leg, makeup, needs, func(need *node) bool { return need.waitsFor(leg) })

	handler := map[string]bool{}
	for _, id := range mentionsIn(r.stack.Resolve(r.shared.role.RoleName())) {
		handler[id] = true
	}
	g.waitForNeeds(leg, handler, grants, func(need *node) bool {
		// What belongs to one rollout, or waits for it, must not hold up the others.
		return slices.ContainsFunc(r.shared.rollouts, func(other *rollout) bool {
			return within(need.path, pathOf(other)) || need.waitsFor(g.nodeOf(other.legs[0]))
		})
	})
}

// waitForNeeds orders waiter after the resources of the kinds that point at targets, and after their further needs.
func (g *graph) waitForNeeds(waiter *node, targets map[string]bool, kinds map[string]string, except func(need *node) bool) {
	named := map[string]bool{}
	handled := map[*node]bool{}
	var awaited []awscdk.CfnResource
	for found := g.pointingAt(targets, kinds, handled); len(found) > 0; found = g.pointingAt(named, furtherNeeds, handled) {
		for _, need := range found {
			handled[need] = true
			if except(need) || g.hasConditions && !need.existsWith(waiter) {
				continue
			}
			awaited = append(awaited, need.resource)
			waiter.after = append(waiter.after, need)
			for _, id := range append(need.mentions, need.logicalID) {
				named[id] = true
			}
		}
	}
	waitFor(waiter.resource, awaited...)
}

// existsWith is false for a resource that a condition may leave out, on which CDK's validation refuses a dependency.
func (n *node) existsWith(other *node) bool {
	condition := n.resource.CfnOptions().Condition()
	if condition == nil {
		return true
	}
	others := other.resource.CfnOptions().Condition()
	return others != nil && pathOf(others) == pathOf(condition)
}

func (g *graph) collectMakeup(part *node, makeup map[string]bool) {
	makeup[part.logicalID] = true
	for _, id := range part.mentions {
		if makeup[id] {
			continue
		}
		makeup[id] = true
		for _, next := range g.byID[id] {
			if slices.Contains(parts, next.kind) {
				g.collectMakeup(next, makeup)
			}
		}
	}
}

func (g *graph) pointingAt(targets map[string]bool, kinds map[string]string, except map[*node]bool) []*node {
	var found []*node
	for _, n := range g.nodes {
		kind, listed := kinds[n.kind]
		if listed && !except[n] && slices.ContainsFunc(n.mentions, func(id string) bool { return targets[id] && g.mayBe(id, kind) }) {
			found = append(found, n)
		}
	}
	return found
}

// mayBe gives the benefit of the doubt to what lies outside the stack.
func (g *graph) mayBe(id, kind string) bool {
	return kind == anyKind || len(g.byID[id]) == 0 || slices.ContainsFunc(g.byID[id], func(n *node) bool {
		return n.kind == kind || n.kind == "AWS::CloudFormation::Stack"
	})
}

// peers are the groups that roll before or after this one. A rollback that terminates first waits for them,
// since CloudFormation does not keep their order then.
func (r *rollout) peers(g *graph, group *node) []string {
	least := r.plan.options.MinHealthyPercentage
	if least == nil && group.properties["instanceMaintenancePolicy"] == nil || least != nil && *least == 100 && r.plan.tokens["MinHealthyPercentage"] == 0 {
		return nil
	}
	follows := func(later, earlier *rollout) bool {
		return g.nodeOf(later.legs[0]).waitsFor(g.nodeOf(earlier.legs[len(earlier.legs)-1]))
	}
	var ids []string
	for _, other := range r.shared.rollouts {
		if other != r && (follows(r, other) || follows(other, r)) {
			ids = append(ids, g.nodeOf(other.cfnGroup).logicalID)
		}
	}
	return ids
}
