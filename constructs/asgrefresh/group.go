package asgrefresh

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// RefreshingAutoScalingGroup is an Auto Scaling group whose instances follow its launch template
// within the same deploy. It works wherever the stock group does.
type RefreshingAutoScalingGroup interface {
	awsautoscaling.AutoScalingGroup
	// Rollout replaces the group's instances. Depend on it to be ordered after the new fleet serves.
	Rollout() InstanceRefresh
	// LaunchTemplate is the generated launch template, or else the main one given in the props.
	LaunchTemplate() awsec2.ILaunchTemplate

	isRefreshingAutoScalingGroup()
}

// RefreshingAutoScalingGroupProps are the stock group's props, and how to replace its instances.
type RefreshingAutoScalingGroupProps struct {
	// AutoScalingGroupProps mean what they do on the stock group, except that UpdatePolicy is
	// refused and MigrateToLaunchTemplate is not needed.
	awsautoscaling.AutoScalingGroupProps
	// Refresh says how instances are replaced.
	// Default: launch before terminate, a canary and then the rest, within 3 hours.
	Refresh *RefreshOptions
}

const launchTemplateFlag = "@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig"

type refreshingGroup struct {
	awsautoscaling.AutoScalingGroup
	rollout  *rollout
	template awsec2.ILaunchTemplate
}

// NewRefreshingAutoScalingGroup creates the group and, beside it, its rollout with the id "<id>Rollout".
// It panics on props that cannot work.
func NewRefreshingAutoScalingGroup(scope constructs.Construct, id *string, props *RefreshingAutoScalingGroupProps) RefreshingAutoScalingGroup {
	path := childPath(scope, id)
	switch {
	case props == nil:
		refuse(path, "props", "nil", "give at least Vpc, and InstanceType and MachineImage or a LaunchTemplate")
	case props.Vpc == nil:
		refuse(path, "Vpc", "nil", "give the VPC that the instances run in")
	case props.UpdatePolicy != nil:
		refuse(path, "UpdatePolicy", "set", removeUpdatePolicy)
	}
	stock := props.AutoScalingGroupProps
	// The stock group demands a rolling update for this, so that no instance outlives its profile. The rollout sees to that.
	stock.MigrateToLaunchTemplate = nil

	code := startBuildEarly(stackOf(scope))
	group := &refreshingGroup{}
	if *awscdk.FeatureFlags_Of(scope).IsEnabled(jsii.String(launchTemplateFlag)) {
		awsautoscaling.NewAutoScalingGroup_Override(group, scope, id, &stock)
	} else {
		group.createUnderFlag(scope, id, &stock)
	}
	switch {
	case stock.LaunchTemplate != nil:
		group.template = stock.LaunchTemplate
	case stock.MixedInstancesPolicy != nil:
		group.template = stock.MixedInstancesPolicy.LaunchTemplate
	default:
		group.template = generatedTemplate(group)
	}
	group.rollout = newRollout(scope, jsii.String(*id+"Rollout"), rolloutProps{
		group: group, errorPath: path, options: props.Refresh, vpc: stock.Vpc, subnets: stock.VpcSubnets, earlyCode: code,
	})
	return group
}

// createUnderFlag gives an app without the feature flag the same template as one with it. Context can
// only be set on a construct without children, hence the wrapper. "Default" keeps the wrapper out of
// logical ids, but not out of the properties that spell out a path.
func (g *refreshingGroup) createUnderFlag(scope constructs.Construct, id *string, props *awsautoscaling.AutoScalingGroupProps) {
	wrapper := constructs.NewConstruct(scope, id)
	treeOf(wrapper).SetContext(jsii.String(launchTemplateFlag), true)
	awsautoscaling.NewAutoScalingGroup_Override(g, wrapper, jsii.String("Default"), props)

	template := generatedTemplate(g)
	if template == nil {
		return
	}
	path := pathOf(wrapper)
	awscdk.Tags_Of(g).Add(jsii.String("Name"), &path, nil)
	awscdk.Tags_Of(template).Add(jsii.String("Name"), jsii.String(path+"/LaunchTemplate"), nil)
	if securityGroup := treeOf(g).TryFindChild(jsii.String("InstanceSecurityGroup")); securityGroup != nil {
		treeOf(securityGroup).DefaultChild().(awsec2.CfnSecurityGroup).SetGroupDescription(jsii.String(path + "/InstanceSecurityGroup"))
	}
}

// generatedTemplate is the launch template that a group made for itself, or nil.
func generatedTemplate(group constructs.IConstruct) awsec2.LaunchTemplate {
	template, _ := treeOf(group).TryFindChild(jsii.String("LaunchTemplate")).(awsec2.LaunchTemplate)
	return template
}

func (g *refreshingGroup) Rollout() InstanceRefresh               { return g.rollout }
func (g *refreshingGroup) LaunchTemplate() awsec2.ILaunchTemplate { return g.template }
func (g *refreshingGroup) isRefreshingAutoScalingGroup()          {}
