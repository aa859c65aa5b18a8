package asgrefresh

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

const removeUpdatePolicy = "CloudFormation would replace the instances before the rollout could, so remove it and put its settings in Refresh"

var replacingPolicies = []string{"autoScalingInstanceRefresh", "autoScalingRollingUpdate", "autoScalingReplacingUpdate"}

// removeImpliedUpdatePolicy removes a policy that CDK added unasked, and refuses one that the user chose.
func (r *rollout) removeImpliedUpdatePolicy(g *graph, group *node) {
	if !slices.ContainsFunc(group.policies, func(name string) bool { return slices.Contains(replacingPolicies, name) }) {
		return
	}
	options := r.cfnGroup.CfnOptions()
	policy := valueOr(options.UpdatePolicy(), awscdk.CfnUpdatePolicy{})
	var removed string
	if policy.AutoScalingInstanceRefresh != nil {
		r.refuse("UpdatePolicy", "an instance refresh", removeUpdatePolicy)
	}
	if rolling := policy.AutoScalingRollingUpdate; rolling != nil {
		hasInit := r.cfnGroup.GetMetadata(jsii.String("AWS::CloudFormation::Init")) != nil
		if !hasInit || rolling.MaxBatchSize != nil || rolling.MinInstancesInService != nil {
			r.refuse("UpdatePolicy", "a rolling update", removeUpdatePolicy)
		}
		policy.AutoScalingRollingUpdate, removed = nil, "the rolling update that Init adds"
	}
	if replacing := policy.AutoScalingReplacingUpdate; replacing != nil && valueOr(replacing.WillReplace, false) {
		if !r.madeByECS(g) {
			r.refuse("UpdatePolicy", "a replacing update", removeUpdatePolicy)
		}
		policy.AutoScalingReplacingUpdate, removed = nil, "the replacing update that AddCapacity adds"
	}
	if removed != "" {
		options.SetUpdatePolicy(&policy)
		r.addWarning(warnUpdatePolicyRemoved, "%s was removed, because the rollout replaces the instances instead", removed)
	}
}
