package asgrefresh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
)

// Reading the stack must ask no more of an app than CDK does.

type wrappedRole struct{ awsiam.IRole }

type unhashableGroup struct {
	awsautoscaling.AutoScalingGroup
	ports []int
}

func TestARoleOrGroupMayBeWrappedInAPlainStruct(t *testing.T) {
	s := newSite(t, nil)
	asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Role: &wrappedRole{s.role("Own", "lambda")}})
	s.roll(unhashableGroup{s.stock("Hosts", groupProps{}), []int{80}}, options{})
	if text := asJSON(synth(t, s.Stack).Resources); !strings.Contains(text, "Custom::AsgRefreshLookout") {
		t.Errorf("the rollout was not completed: %s", text)
	}
}

type producer struct{ produce func() string }

func (p *producer) Produce() *string { return new(p.produce()) }

func TestAnotherStackIsNotResolvedEarlyWithoutNeed(t *testing.T) {
	app := newApp(t, nil)
	stage, asked := awscdk.NewStage(app, str("Stage"), nil), false
	awscdk.NewCfnResource(awscdk.NewStack(app, str("Other"), nil), str("Provider"), &awscdk.CfnResourceProps{
		Type:       str("AWS::ECS::CapacityProvider"),
		Properties: &map[string]any{"Name": awscdk.Lazy_String(&producer{func() string { asked = true; return "name" }}, nil)},
	})
	s := siteIn(awscdk.NewStack(stage, str("Stack"), nil))
	s.web(options{})
	if synth(t, s.Stack); asked {
		t.Error("a lazy value of another stack was fixed")
	}
}

// Aspects that number things would renumber them if this changed.
func TestTheGroupComesBeforeTheSharedResources(t *testing.T) {
	s := newSite(t, nil)
	s.web(options{})
	at := func(id string) int {
		return slices.IndexFunc(*s.Node().Children(), func(child constructs.IConstruct) bool { return *child.Node().Id() == id })
	}
	if group, shared := at("Web"), at("AsgRefresh"); group < 0 || shared < group {
		t.Errorf("the group is child %d, and the shared construct %d", group, shared)
	}
}
