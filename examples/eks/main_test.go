package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

func TestSnapshot(t *testing.T) {
	strict := map[string]any{"@aws-cdk/core:validateAgainstDefaultRules": true}
	asgrefreshtest.MatchSnapshot(t, newStack(asgrefreshtest.NewApp(&awscdk.AppProps{Context: &strict}), "v1"))
}

func TestOnlyTheHandlersRoleCanDrain(t *testing.T) {
	template := assertions.Template_FromStack(newStack(asgrefreshtest.NewApp(nil), "v1"), nil)
	var holders []string
	for _, policy := range *template.FindResources(jsii.String("AWS::IAM::Policy"), nil) {
		properties := (*policy)["Properties"].(map[string]any)
		if rights := fmt.Sprint(properties["PolicyDocument"]); strings.Contains(rights, "CompleteLifecycleAction") || strings.Contains(rights, "sqs:") {
			holders = append(holders, fmt.Sprint(properties["Roles"]))
		}
	}
	if len(holders) != 1 || !strings.Contains(holders[0], "TerminationHandlerRole") {
		t.Errorf("the rights are held by %v", holders)
	}
}
