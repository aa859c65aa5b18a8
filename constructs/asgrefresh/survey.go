package asgrefresh

import "github.com/aws/aws-cdk-go/awscdk/v2"

// survey is what batch/survey.js tells of a stack.
type survey struct {
	// Members are its resources, with those of its nested stacks, in preorder.
	Members []member
	// Parameters are keyed by logical id.
	Parameters map[string]parameter
}

// description is a resource with its tokens resolved. Properties are keyed in CDK's camel case.
type description struct {
	Path, Kind, LogicalID string
	Properties            map[string]any
}

type member struct {
	description
	Conditional bool
	// Policies name the parts of its creation and update policies.
	Policies []string
	// Dependencies are the paths of the constructs that it, or a scope of it inside the stack, was told to wait for.
	Dependencies []string
	// NestedIn is the path of the stack's resource for the nested stack that it lies in, if any.
	NestedIn string

	resource awscdk.CfnResource
}

type parameter struct {
	Type string
	// Default is nil unless it is text.
	Default *string
}

// surveyOf leaves out the resources below the path skipped, unless they are below kept.
func surveyOf(stack awscdk.Stack, skipped, kept string) survey {
	resources := askBatch[[]awscdk.CfnResource]("resources", stack, skipped+"/", kept+"/")
	found := readBatch[survey]("describe", stack, resources)
	for i, resource := range resources {
		found.Members[i].resource = resource
		paths.Store(resource, found.Members[i].Path)
	}
	return found
}

// describeInApp looks in every stack. That fixes lazy values in those that are not finished, so ask only if the answer matters.
func describeInApp(stack awscdk.Stack, kind string) []description {
	return readBatch[[]description]("describeInApp", stack, kind)
}
