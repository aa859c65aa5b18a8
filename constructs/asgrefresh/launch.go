package asgrefresh

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// launch is what the group is told to launch. Its tokens are unresolved, so that they can still cross stacks.
type launch struct {
	spec.Launch
	// requirements are those of attribute-based overrides.
	requirements []any
}

func (r *rollout) readLaunch() *launch {
	group := r.cfnGroup
	l := &launch{Launch: spec.Launch{
		Subnets:        convert[[]string](group.VpcZoneIdentifier()),
		PlacementGroup: valueOr(group.PlacementGroup(), ""),
	}}
	switch template, mixed := group.LaunchTemplate(), group.MixedInstancesPolicy(); {
	case template != nil:
		r.addTemplate(l, "LaunchTemplate", template)
	case mixed != nil:
		r.addMixedPolicy(l, mixed)
	default:
		r.refuse("AutoScalingGroup", r.groupPath+", which has a launch configuration",
			fmt.Sprintf("an instance refresh needs a launch template, so set %q to true in the context of cdk.json", launchTemplateFlag))
	}
	return l
}

func (r *rollout) addMixedPolicy(l *launch, value any) {
	const prop = "MixedInstancesPolicy"
	policy := plain[awsautoscaling.CfnAutoScalingGroup_MixedInstancesPolicyProperty](r, prop, value)
	main := plain[awsautoscaling.CfnAutoScalingGroup_LaunchTemplateProperty](r, prop+".LaunchTemplate", policy.LaunchTemplate)
	r.addTemplate(l, prop+".LaunchTemplate", main.LaunchTemplateSpecification)
	if main.Overrides == nil {
		return
	}
	for i, value := range plain[[]any](r, prop+".LaunchTemplateOverrides", main.Overrides) {
		overrideProp := fmt.Sprintf("%s.LaunchTemplateOverrides[%d]", prop, i)
		override := plain[awsautoscaling.CfnAutoScalingGroup_LaunchTemplateOverridesProperty](r, overrideProp, value)
		if override.InstanceType != nil {
			l.InstanceTypes = append(l.InstanceTypes, *override.InstanceType)
		}
		if override.ImageId != nil {
			l.Images = append(l.Images, *override.ImageId)
		}
		if override.InstanceRequirements != nil {
			l.requirements = append(l.requirements, override.InstanceRequirements)
		}
		if override.LaunchTemplateSpecification != nil {
			r.addTemplate(l, overrideProp+".LaunchTemplate", override.LaunchTemplateSpecification)
		}
	}
}

func (r *rollout) addTemplate(l *launch, prop string, value any) {
	given := plain[awsautoscaling.CfnAutoScalingGroup_LaunchTemplateSpecificationProperty](r, prop, value)
	template := spec.Template{ID: valueOr(given.LaunchTemplateId, ""), Name: valueOr(given.LaunchTemplateName, ""), Version: valueOr(given.Version, "")}

	const fix = "a deploy cannot tell when that moves, nor move it back, so give a VersionNumber such as \"7\", or the template's LatestVersionNumber"
	switch version := r.stack.Resolve(template.Version).(type) {
	case string:
		if number, err := strconv.Atoi(version); (err != nil || number < 1) && !isDynamicReference(version) {
			r.refuse("the version of "+prop, fmt.Sprintf("%q", version), fix)
		}
	default:
		if strings.Contains(asJSON(version), `"DefaultVersionNumber"`) {
			r.refuse("the version of "+prop, "DefaultVersionNumber", fix)
		}
	}
	// Equal references may be different tokens.
	if !slices.ContainsFunc(l.Templates, func(other spec.Template) bool { return r.same(other, template) }) {
		l.Templates = append(l.Templates, template)
	}
}

// same compares by target, because logical ids repeat between stacks.
func (r *rollout) same(a, b spec.Template) bool {
	return a.ID == b.ID && a.Name == b.Name && asJSON(r.stack.Resolve(a.Version)) == asJSON(r.stack.Resolve(b.Version))
}

// plain reads a property of the group's resource, which jsii hands over by pointer, by value or as a map.
func plain[T any](r *rollout, prop string, value any) T {
	switch value := value.(type) {
	case *T:
		return *value
	case T:
		return value
	case map[string]any:
		return convert[T](value)
	}
	panic(propError{r.errorPath, prop, "a token", "the rollout must read it at synth time, so keep tokens to the single values inside it"})
}

// refuseStrongReferences refuses what must change from deploy to deploy but comes through an export.
func (r *rollout) refuseStrongReferences() {
	const fix = "an export cannot change while it is imported, so set \"@aws-cdk/core:defaultCrossStackReferences\" to \"weak\" in the context, or give a literal value"
	for _, template := range r.launch.Templates {
		if r.imports(template.Version) {
			r.refuse("the version of LaunchTemplate", "a strong reference to another stack", fix)
		}
	}
	for _, name := range sortedKeys(r.triggers) {
		if r.imports(r.triggers[name]) {
			r.refuse(triggerProp(name), "a strong reference to another stack", fix)
		}
	}
}

func (r *rollout) imports(value string) bool {
	// A nested stack sees only a parameter; the import is its parent's.
	for stack := r.stack; stack != nil; stack = stack.NestedStackParent() {
		resolved := asJSON(stack.Resolve(value))
		if strings.Contains(resolved, `"Fn::ImportValue"`) || strings.Contains(resolved, `"/cdk/exports/`) {
			return true
		}
	}
	return false
}

func (r *rollout) refuseGatesThatCannotHold(images []image) {
	gate, found := r.plan.earlyGate()
	if !found {
		return
	}
	if !r.plan.options.SkipMatching.OnByDefault() {
		r.refuse("Refresh.SkipMatching", false,
			fmt.Sprintf("one refresh would run past gate %q, so turn it on, set Refresh.KeepProvenInstances, or move the gate to the last step", gate))
	}
	fix := fmt.Sprintf("Auto Scaling cannot skip matching instances with it, so one refresh would run past gate %q; "+
		"set Refresh.KeepProvenInstances, or move the gate to the last step", gate)
	if len(r.launch.requirements) > 0 {
		r.refuse("InstanceRequirements", "set", fix)
	}
	if i := slices.IndexFunc(images, image.resolvedAtLaunch); i >= 0 {
		r.refuse("MachineImage", images[i].id, fix)
	}
}

func isToken(value string) bool { return *awscdk.Token_IsUnresolved(value) }

func isDynamicReference(value string) bool { return strings.Contains(value, "{{resolve:") }
