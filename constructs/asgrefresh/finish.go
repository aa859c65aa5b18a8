package asgrefresh

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// finish completes what could not be known while the app was still being built.
func (s *shared) finish() {
	var failure error
	panicked := attempt(func() {
		s.fitTriggerTags()
		graph := newGraph(s)
		for _, r := range s.rollouts {
			// A leg refers to its group in an override, which the graph cannot see.
			leg := graph.nodeOf(r.legs[0])
			leg.after = append(leg.after, graph.nodeOf(r.cfnGroup))
		}
		for _, r := range s.rollouts {
			r.lateError = attempt(func() { r.finish(graph) })
		}
		failure = s.bindCode()
	})
	s.lateError = cmp.Or(panicked, failure)
}

func (r *rollout) finish(graph *graph) {
	group := graph.nodeOf(r.cfnGroup)
	r.launch = r.readLaunch()
	images := graph.imagesOf(group)
	r.removeImpliedUpdatePolicy(graph, group)
	r.attachReadinessHook()
	r.markGrantedGates()
	r.refuseTooManyTags(graph, group)
	r.grantLaunchRights(graph, images)
	r.warn(graph, group, images)

	options := r.plan.options
	if options.ScaleInProtectedInstances == "" && graph.drainedByECS(group) {
		options.ScaleInProtectedInstances = spec.Refresh
	}
	if options.Protection = r.protection(graph, group); options.Protection == spec.ProtectionOff {
		r.refuseGatesThatCannotHold(images)
	}
	common := spec.Properties{
		StateMachine: r.shared.stateMachineARN,
		Table:        *r.shared.table.Ref(),
		Name:         strings.TrimSuffix(strings.TrimPrefix(pathOf(r.group), pathOf(r.stack)+"/"), "/Default"),
		Launch:       r.launch.Launch,
		Peers:        r.peers(graph, group),
	}
	r.addLookout(graph, group, common, options)

	common.Group, common.Handler, common.Legs = *r.cfnGroup.Ref(), *r.shared.function.LogicalId(), spec.Number(len(r.legs))
	common.Triggers = r.outsideTriggers(graph, group)
	properties := convert[map[string]any](common)
	properties["Options"] = r.plan.render(options)
	r.refuseOversized(properties)
	for i, leg := range r.legs {
		properties["Leg"] = i + 1
		leg.AddOverride(jsii.String("Properties"), properties)
		r.shareCondition(graph, leg)
	}
	r.order(graph, group)
}

// shareCondition makes a resource exist only if the group does.
func (r *rollout) shareCondition(g *graph, resource awscdk.CfnResource) {
	if !g.hasConditions {
		return
	}
	if condition := r.cfnGroup.CfnOptions().Condition(); condition != nil {
		resource.CfnOptions().SetCondition(condition)
	}
}

const (
	// maxProperties lets an Update, which carries two sets, fit the 256 KiB that a state machine's execution takes.
	maxProperties = 120 << 10
	// tokenAllowance is for the ARN that a token may resolve to.
	tokenAllowance = 150
)

func (r *rollout) refuseOversized(properties map[string]any) {
	text := asJSON(properties)
	// A pseudo parameter, such as the region, is no longer than its token.
	references := strings.Count(text, "${Token[") - strings.Count(text, "${Token[AWS.")
	if size := len(text) + tokenAllowance*references; size > maxProperties {
		r.refuse("Refresh", fmt.Sprintf("about %d KB as resource properties", size>>10),
			fmt.Sprintf("an update could not carry more than %d KB, so use fewer steps, gates or triggers, or shorter names", maxProperties>>10))
	}
}

// validate runs after CDK has decided how references cross stacks.
func (r *rollout) validate() error {
	switch {
	case r.lateError != nil:
		return r.lateError
	case r.launch == nil && r.shared.lateError == nil:
		return fmt.Errorf("%s: the rollout was created too late in synthesis to be completed; create it together with its group", r.errorPath)
	case r.launch != nil:
		r.refuseStrongReferences()
	}
	return nil
}
