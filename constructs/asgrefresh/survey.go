package asgrefresh

import (
	_ "embed"
	"encoding/json"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	kernel "github.com/aws/jsii-runtime-go/runtime"
)

// Reading a stack from Go takes five round trips to Node for each resource, so a jsii module of our own reads it there.
// It is loaded and called just as generated bindings do it, which jsii must keep working for every published library.
// `make snapshots` packs it, since importing archive/tar would make every user's app a cgo program.
//
//go:embed survey.tgz
var surveyTarball []byte

const (
	surveyName    = "asgrefresh-survey"
	surveyVersion = "1.0.0" // jsii's cache goes by content, so this need never change
	surveyClass   = surveyName + ".Survey"
)

// survey is what survey/index.js tells of a stack.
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
	resources := callSurvey[[]awscdk.CfnResource]("resources", stack, skipped+"/", kept+"/")
	found := convert[survey](json.RawMessage(callSurvey[string]("describe", stack, resources)))
	for i, resource := range resources {
		found.Members[i].resource = resource
	}
	return found
}

// describeInApp looks in every stack. That fixes lazy values in those that are not finished, so ask only if the answer matters.
func describeInApp(stack awscdk.Stack, kind string) []description {
	return convert[[]description](json.RawMessage(callSurvey[string]("describeInApp", stack, kind)))
}

func callSurvey[T any](method string, arguments ...any) (result T) {
	kernel.Load(surveyName, surveyVersion, surveyTarball)
	kernel.StaticInvoke(surveyClass, method, arguments, &result)
	return result
}
