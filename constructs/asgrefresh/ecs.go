package asgrefresh

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// drainedByECS tells whether a capacity provider protects the group's hosts and also drains them.
// Such hosts are always protected, and safe to replace. The provider may be in any stack of the app.
func (r *rollout) drainedByECS(group *node) bool {
	if group.properties["newInstancesProtectedFromScaleIn"] != true {
		return false
	}
	return slices.ContainsFunc(r.shared.capacityProviders(), func(resource awscdk.CfnResource) bool {
		provider, _ := resolvedProperties(resource)["autoScalingGroupProvider"].(map[string]any)
		return slices.Contains(mentionsIn(provider), group.logicalID) &&
			provider["managedTerminationProtection"] == "ENABLED" && provider["managedDraining"] != "DISABLED"
	})
}

func findCapacityProviders(root constructs.IConstruct) []awscdk.CfnResource {
	var providers []awscdk.CfnResource
	for _, construct := range *root.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		if isOfKind(construct, kindCapacityProvider) {
			providers = append(providers, asResource(construct))
		}
	}
	return providers
}

// madeByECS tells whether the group came from Cluster.AddCapacity.
func (r *rollout) madeByECS() bool {
	main := r.group.Node().Scope().Node().DefaultChild()
	return main != nil && isOfKind(main, "AWS::ECS::Cluster")
}

func isOfKind(construct constructs.IConstruct, kind string) bool {
	resource := asResource(construct)
	return resource != nil && *resource.CfnResourceType() == kind
}
