package asgrefresh

import "slices"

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
	for _, described := range g.capacityProviders() {
		if provider, _ := described.Properties["autoScalingGroupProvider"].(capacityProvider); slices.Contains(mentionsIn(provider), group.logicalID) {
			found = append(found, provider)
		}
	}
	return found
}

// madeByECS tells whether the group came from Cluster.AddCapacity.
func (r *rollout) madeByECS(g *graph) bool {
	main := g.byPath[scopePath(pathOf(r.group))+"/Resource"]
	return main != nil && main.kind == "AWS::ECS::Cluster"
}
