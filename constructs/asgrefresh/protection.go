package asgrefresh

import (
	"path"
	"slices"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// protection decides whether rollouts may protect instances. With Auto, the handler also looks at the group as it runs.
func (r *rollout) protection(g *graph, group *node) spec.Protection {
	options := r.plan.options
	fromBirth := group.properties["newInstancesProtectedFromScaleIn"] != nil && group.properties["newInstancesProtectedFromScaleIn"] != false
	switch on := options.Protection == spec.ProtectionOn; {
	case on && fromBirth:
		r.refuse("Refresh.KeepProvenInstances", true, "the group protects its new instances from scale-in, and a rollout would lift that; leave one of the two out")
	case on && options.ScaleInProtectedInstances != "" && options.ScaleInProtectedInstances != spec.Ignore:
		r.refuse("Refresh.KeepProvenInstances", true, "it needs a refresh that passes over protected instances, so leave ScaleInProtectedInstances out or set it to IGNORE")
	case options.Protection != "":
	case group.properties["targetGroupArns"] == nil || fromBirth || options.ScaleInProtectedInstances != "" ||
		r.madeByECS(g) || len(g.capacityProvidersOf(group)) > 0 || g.instancesMayProtect(group):
		return spec.ProtectionOff
	default:
		return spec.ProtectionAuto
	}
	return options.Protection
}

// instancesMayProtect tells whether the instances' role is allowed to set protection, as far as the stack shows.
func (g *graph) instancesMayProtect(group *node) bool {
	makeup := map[string]bool{}
	g.collectMakeup(group, makeup)
	isOwnRole := func(n *node) bool { return n.kind == kindRole && makeup[n.logicalID] }
	return slices.ContainsFunc(g.nodes, func(n *node) bool {
		switch {
		case isOwnRole(n):
			return grantsProtection(n.properties) ||
				slices.ContainsFunc(g.referenced(n, kindManagedPolicy), func(policy *node) bool { return grantsProtection(policy.properties) })
		case strings.HasPrefix(n.kind, "AWS::IAM::"):
			return slices.ContainsFunc(g.referenced(n, kindRole), isOwnRole) && grantsProtection(n.properties)
		default:
			return false
		}
	})
}

// broadPolicies are AWS's own that allow it.
var broadPolicies = []string{"AdministratorAccess", "PowerUserAccess", "AutoScalingFullAccess", "AmazonEC2FullAccess"}

func grantsProtection(properties map[string]any) bool {
	var walk func(key string, value any) bool
	walk = func(key string, value any) bool {
		switch value := value.(type) {
		case map[string]any:
			// NotAction allows whatever it does not name.
			if excepted := value["NotAction"]; excepted != nil {
				return value["Effect"] != "Deny" && !walk("Action", excepted)
			}
			for key, child := range value {
				if value["Effect"] != "Deny" && walk(key, child) {
					return true
				}
			}
		case []any:
			return slices.ContainsFunc(value, func(child any) bool { return walk(key, child) })
		case string:
			matches, _ := path.Match(strings.ToLower(value), "autoscaling:setinstanceprotection")
			return key == "Action" && matches || strings.Contains(value, ":iam::aws:policy/") && slices.Contains(broadPolicies, path.Base(value))
		}
		return false
	}
	return walk("", properties)
}
