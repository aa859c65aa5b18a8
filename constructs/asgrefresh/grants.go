package asgrefresh

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func (r *rollout) GrantApprove(grantee awsiam.IGrantable) awsiam.Grant {
	return r.grantItems("GrantApprove", grantee, []string{"dynamodb:PutItem"}, spec.DecisionPartition(*r.cfnGroup.Ref()))
}

func (r *rollout) GrantApproveGate(name *string, grantee awsiam.IGrantable) awsiam.Grant {
	gate := valueOr(name, "")
	if !plainName.MatchString(gate) {
		r.refuse("the gate of GrantApproveGate", fmt.Sprintf("%q", gate), "give the name of an approval gate")
	}
	r.grantedGates = append(r.grantedGates, gate)
	return r.grantItems("GrantApproveGate", grantee, []string{"dynamodb:PutItem"}, spec.GatePartition(*r.cfnGroup.Ref(), gate))
}

// markGrantedGates comes last, since a gate may be added after its grant.
func (r *rollout) markGrantedGates() {
	for _, name := range r.grantedGates {
		found := false
		for _, step := range r.plan.options.Steps {
			if at := slices.IndexFunc(step.Gates, func(gate spec.Gate) bool { return gate.Name == name && gate.IsApproval() }); at >= 0 {
				step.Gates[at].OwnGrant, found = true, true
			}
		}
		if !found {
			r.refuse("the gate of GrantApproveGate", fmt.Sprintf("%q", name), "give the name of one of this rollout's approval gates")
		}
	}
}

func (r *rollout) GrantOperate(grantee awsiam.IGrantable) awsiam.Grant {
	const method = "GrantOperate"
	group := *r.cfnGroup.Ref()
	write := r.grantItems(method, grantee, []string{"dynamodb:PutItem"}, spec.OrderPartition(group), spec.DecisionPartition(group))
	read := r.grantItems(method, grantee, []string{"dynamodb:GetItem", "dynamodb:Query"}, spec.RecordPartition(group), spec.OrderPartition(group))
	find := awsiam.Grant_AddToPrincipal(&awsiam.GrantOnPrincipalOptions{
		Grantee:      grantee,
		Actions:      jsii.Strings("cloudformation:DescribeStacks", "cloudformation:GetTemplate", "cloudformation:ListStackResources"),
		ResourceArns: &[]*string{r.stack.StackId()},
	})
	return write.Combine(read).Combine(find)
}

// grantItems can limit a grant only by partition, which is why each kind of word has its own.
func (r *rollout) grantItems(method string, grantee awsiam.IGrantable, actions []string, partitions ...string) awsiam.Grant {
	if grantee == nil {
		r.refuse("the grantee of "+method, "nil", "give a role, user or group")
	}
	if key := r.shared.options.EncryptionKey; key != nil {
		grantee.GrantPrincipal().AddToPrincipalPolicy(allowTableKey(key).forCDK())
	}
	return awsiam.Grant_AddToPrincipal(&awsiam.GrantOnPrincipalOptions{
		Grantee:      grantee,
		Actions:      jsii.Strings(actions...),
		ResourceArns: &[]*string{r.shared.table.AttrArn()},
		Conditions:   &map[string]*map[string]any{"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": partitions}},
	})
}
