package asgrefresh

import (
	"slices"

	"github.com/aws/constructs-go/constructs/v10"
)

// drainedByECS tells whether a capacity provider protects the group's hosts and also drains them.
// Such hosts are always protected, and safe to replace.
func (g *graph) drainedByECS(group *node) bool {
	return group.properties["newInstancesProtectedFromScaleIn"] == true && slices.ContainsFunc(g.capacityProvidersOf(group), func(provider capacityProvider) bool {
		return provider["managedTerminationProtection"] == "ENABLED" && provider["managedDraining"] != "DISABLED"
	})
}

// capacityProvider is the part of its properties that concerns the group.
type capacityProvider = map[string]any

// capacityProvidersOf looks in every stack of the app.
func (g *graph) capacityProvidersOf(group *node) (found []capacityProvider) {
	all := slices.Clone(g.providersElsewhere())
	for _, member := range g.members {
		if member.kind == kindCapacityProvider {
			all = append(all, member.properties)
		}
	}
	for _, properties := range all {
		if provider, _ := properties["autoScalingGroupProvider"].(capacityProvider); slices.Contains(mentionsIn(provider), group.logicalID) {
			found = append(found, provider)
		}
	}
	return found
}

// capacityProvidersOutside returns the properties of those that are not under a construct.
func capacityProvidersOutside(inside constructs.IConstruct) (providers []map[string]any) {
	scope := inside.Node().Scope()
	if scope == nil {
		return nil
	}
	own := pathOf(inside)
	for _, sibling := range *scope.Node().Children() {
		if pathOf(sibling) == own {
			continue
		}
		for _, construct := range subtree(sibling) {
			if isOfKind(construct, kindCapacityProvider) {
				providers = append(providers, resolvedProperties(asResource(construct)))
			}
		}
	}
	return append(providers, capacityProvidersOutside(scope)...)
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
