package asgrefresh

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	// stackLimit is CloudFormation's, in resources.
	stackLimit    = 500
	warnNoLookout = "asgrefresh:noLookout"
)

// addLookout adds a resource that the group waits for. A rollback reaches it before it shrinks the group,
// even if the deploy was stopped before the first leg. It stays out of the rollout's scope, which users order after the group's dependents.
func (r *rollout) addLookout(g *graph, group *node, common spec.Properties, options spec.Options) {
	if obstacle := r.shared.obstacleToLookout(g, group); obstacle != "" {
		r.addWarning(warnNoLookout, "%s, so a deploy that is stopped before its rollout has begun can lose old instances and keep new ones", obstacle)
		return
	}
	common.GroupID, common.Leg, common.Legs = group.logicalID, 1, 1
	properties := convert[map[string]any](common)
	properties["ServiceToken"] = r.shared.functionARN
	// A rollback needs no gates, alarms or label, and those may refer to the group.
	options.Alarms, options.BakeTime, options.Steps, options.Release = nil, 0, nil, ""
	rendered := r.plan.render(options)
	rendered["Waves"] = convert[[]any]([]spec.Step{{Percent: 100}})
	properties["Options"] = rendered

	lookout := awscdk.NewCfnResource(r.shared, jsii.String("Lookout"+group.logicalID), &awscdk.CfnResourceProps{Type: jsii.String(spec.LookoutType)})
	lookout.AddOverride(jsii.String("Properties"), properties)
	r.shareCondition(g, lookout)
	waitFor(lookout, r.shared.policies...)
	waitFor(r.cfnGroup, lookout)
}

func (s *shared) obstacleToLookout(g *graph, group *node) string {
	// Eight shared resources are not in the graph, and neither is the stack's metadata.
	if len(g.nodes)+len(s.rollouts)+9 > stackLimit {
		return "the stack has no room for one more resource a group"
	}
	needed := []any{s.role.RoleArn()}
	if key := s.options.EncryptionKey; key != nil {
		needed = append(needed, key.KeyArn())
	}
	if boundary := s.options.PermissionsBoundary; boundary != nil {
		needed = append(needed, boundary.ManagedPolicyArn())
	}
	for _, id := range mentionsIn(s.stack.Resolve(needed)) {
		if slices.ContainsFunc(g.byID[id], func(n *node) bool { return n.waitsFor(group) }) {
			return "the handler's role, boundary or key waits for the group"
		}
	}
	return ""
}
