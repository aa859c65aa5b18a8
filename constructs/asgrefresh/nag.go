package asgrefresh

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

// We write the metadata that cdk-nag reads, so that users need not depend on it.
const (
	nagKey      = "cdk_nag"
	nagWildcard = "AwsSolutions-IAM5"
)

type nagMetadata[T any] struct {
	Suppressions []T `json:"rules_to_suppress"`
}

type suppression struct {
	Rule   string `json:"id"`
	Reason string `json:"reason"`
}

// setSuppressions is for a resource that was just created.
func setSuppressions(resource awscdk.CfnResource, suppressions ...suppression) {
	resource.AddMetadata(jsii.String(nagKey), convert[any](nagMetadata[suppression]{suppressions}))
}

// addSuppression keeps those that the user has added, with the fields that we do not know.
func addSuppression(resource awscdk.CfnResource, added suppression) {
	nag := convert[nagMetadata[any]](resource.GetMetadata(jsii.String(nagKey)))
	nag.Suppressions = append(nag.Suppressions, added)
	resource.AddMetadata(jsii.String(nagKey), convert[any](nag))
}
