package asgrefresh

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const warnInstanceRoleUnknown = "asgrefresh:instanceRoleUnknown"

// addLaunchPolicy gives the grant a policy of its own, since the shared one cannot wait for a template that waits for another
// group's rollout. The legs wait for it, so a rollback has put back the old template and role before it reaches them.
func (r *rollout) addLaunchPolicy() {
	r.launchPolicy = attachPolicy(r, "LaunchPolicy", r.shared.role,
		when("StringEquals", "ec2:CreateAction", "RunInstances", allow(jsii.String("*"), "ec2:CreateTags")),
		allow(jsii.String("*"), "ec2:DescribeLaunchTemplates"))
	treeOf(r.legs[0]).AddDependency(r.launchPolicy)
	setSuppressions(resourceOf(r.launchPolicy), suppression{nagWildcard,
		"A launch is limited to the group's launch templates by a condition, and tagging to such a launch. The Describe action takes no resource."})
}

// grantLaunchRights allows what a dry run of RunInstances needs, for every version of the group's templates.
func (r *rollout) grantLaunchRights(g *graph, images []image) {
	if r.launchPolicy == nil {
		return
	}
	r.shareCondition(g, resourceOf(r.launchPolicy))
	var templates, roles []*string
	for _, template := range r.launch.Templates {
		if template.ID == "" {
			r.refuse("Refresh.GrantLaunchRights", true, fmt.Sprintf("IAM knows a launch template only by its id, so import %s with LaunchTemplateId", template.Name))
		}
		templates = append(templates, arn(r.stack, "ec2", "launch-template/"+template.ID))
		found, known := g.rolesOf(template)
		if roles = append(roles, found...); !known {
			r.addWarning(warnInstanceRoleUnknown, "GrantLaunchRights cannot see the instance role of a launch template that is imported, or has an imported "+
				"instance profile; if it has one, allow the handler's role iam:PassRole on it")
		}
	}
	// ec2:IsLaunchTemplateResource is left out, since the group supplies the subnet, and an override may supply the image.
	r.launchPolicy.AddStatements(when("ArnEquals", "ec2:LaunchTemplate", templates, allow(jsii.String("*"), "ec2:RunInstances")).forCDK())
	if len(roles) > 0 {
		pass := statement{Action: []string{"iam:PassRole"}, Resource: roles}
		// The service's name ends differently in China.
		r.launchPolicy.AddStatements(when("StringLike", "iam:PassedToService", "ec2.*", pass).forCDK())
	}
	for _, image := range images {
		if image.resolvedAtLaunch() {
			r.launchPolicy.AddStatements(allow(r.parameterARN(strings.TrimPrefix(image.id, "resolve:ssm:")), "ssm:GetParameters").forCDK())
		}
	}
}

// parameterARN takes a name or an ARN, either of which may end in a version or a label.
func (r *rollout) parameterARN(selector string) *string {
	owner, name, isARN := strings.Cut(selector, ":parameter/")
	if !isARN {
		name = strings.TrimPrefix(selector, "/")
	}
	name, _, _ = strings.Cut(name, ":")
	switch {
	case isARN:
		return new(owner + ":parameter/" + name)
	case strings.HasPrefix(name, "aws/service/"):
		// AWS's public parameters belong to no account.
		return r.stack.FormatArn(&awscdk.ArnComponents{Service: new("ssm"), Account: new(""), Resource: new("parameter/" + name)})
	default:
		return arn(r.stack, "ssm", "parameter/"+name)
	}
}

// rolesOf returns the ARNs of the roles that a template gives its instances, and whether the app shows them.
func (g *graph) rolesOf(template spec.Template) (roles []*string, known bool) {
	reference, isReference := awscdk.Tokenization_Reverse(template.ID, &awscdk.ReverseOptions{FailConcat: new(false)}).(awscdk.Reference)
	if !isReference {
		return nil, false
	}
	resource := reference.Target()
	if owner, ok := treeOf(resource).Scope().(awsec2.LaunchTemplate); ok && owner.Role() != nil {
		return []*string{owner.Role().RoleArn()}, true
	}
	n := g.byPath[pathOf(resource)]
	if n == nil || n.kind != kindLaunchTemplate {
		return nil, false
	}
	for _, profile := range g.referenced(n, "AWS::IAM::InstanceProfile") {
		for _, role := range g.referenced(profile, kindRole) {
			roles = append(roles, role.resource.GetAtt(jsii.String("Arn"), awscdk.ResolutionTypeHint_STRING).ToString())
		}
	}
	return roles, len(roles) > 0 || convert[struct{ IamInstanceProfile any }](n.properties["launchTemplateData"]).IamInstanceProfile == nil
}
