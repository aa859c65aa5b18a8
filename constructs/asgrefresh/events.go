package asgrefresh

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// RolloutEvent is something that a rollout announces on the default event bus.
type RolloutEvent string

const (
	// RolloutEvent_STARTED is sent when a rollout begins, with why.
	RolloutEvent_STARTED RolloutEvent = "STARTED"
	// RolloutEvent_STEP_COMPLETED is sent when a step's gates have passed.
	RolloutEvent_STEP_COMPLETED RolloutEvent = "STEP_COMPLETED"
	// RolloutEvent_SUCCEEDED is sent when the fleet has converged.
	RolloutEvent_SUCCEEDED RolloutEvent = "SUCCEEDED"
	// RolloutEvent_FAILED is sent when a rollout or a rollback fails, with the cause.
	RolloutEvent_FAILED RolloutEvent = "FAILED"
	// RolloutEvent_ROLLED_BACK is sent when a rollback has restored the fleet.
	RolloutEvent_ROLLED_BACK RolloutEvent = "ROLLED_BACK"
	// RolloutEvent_ORDER is sent when an operator pauses, resumes, promotes or expedites a rollout.
	RolloutEvent_ORDER RolloutEvent = "ORDER"
)

var detailTypes = map[RolloutEvent]spec.EventType{
	RolloutEvent_STARTED:        spec.EventStarted,
	RolloutEvent_STEP_COMPLETED: spec.EventStepCompleted,
	RolloutEvent_SUCCEEDED:      spec.EventSucceeded,
	RolloutEvent_FAILED:         spec.EventFailed,
	RolloutEvent_ROLLED_BACK:    spec.EventRolledBack,
	RolloutEvent_ORDER:          spec.EventOrder,
}

// OnEventOptions configure a rule for a rollout's events.
type OnEventOptions struct {
	// OnEventOptions are CDK's usual ones: the target, a name, a description and a further pattern.
	awsevents.OnEventOptions
	// Events are the ones that the rule matches.
	// Default: all.
	Events *[]RolloutEvent
}

func (r *rollout) OnEvent(id *string, options *OnEventOptions) awsevents.Rule {
	given := valueOr(options, OnEventOptions{})
	pattern := &awsevents.EventPattern{
		Source: jsii.Strings(spec.EventSource),
		Detail: &map[string]any{"group": []*string{r.cfnGroup.Ref()}},
	}
	if given.Events != nil {
		if len(*given.Events) == 0 {
			r.refuse("Events of OnEvent", "empty", "list at least one, or leave it nil for all")
		}
		pattern.DetailType = &[]*string{}
		for _, event := range *given.Events {
			detailType, known := detailTypes[event]
			if !known {
				r.refuse("an event of OnEvent", fmt.Sprintf("%q", event), "use one of the RolloutEvent constants")
			}
			*pattern.DetailType = append(*pattern.DetailType, jsii.String(string(detailType)))
		}
	}
	// Inside the rollout, a rule whose target waits for the rollout would make a cycle.
	scope := treeOf(r).Scope().(constructs.Construct)
	rule := awsevents.NewRule(scope, jsii.String(*treeOf(r).Id()+valueOr(id, "")), &awsevents.RuleProps{
		Description: given.Description, RuleName: given.RuleName, CrossStackScope: given.CrossStackScope, EventPattern: pattern,
	})
	rule.AddEventPattern(given.EventPattern)
	rule.AddTarget(given.Target)
	return rule
}

// RolloutMetric is a CloudWatch metric of a group's rollouts.
type RolloutMetric string

const (
	// RolloutMetric_PROGRESS is the percentage of the stale instances replaced. Default statistic: maximum.
	RolloutMetric_PROGRESS RolloutMetric = "PROGRESS"
	// RolloutMetric_DURATION is the seconds that a finished rollout took. Default statistic: maximum.
	RolloutMetric_DURATION RolloutMetric = "DURATION"
	// RolloutMetric_FAILURES is 1 for a failed rollout and 0 for any other. Default statistic: sum.
	RolloutMetric_FAILURES RolloutMetric = "FAILURES"
)

var metrics = map[RolloutMetric]struct{ name, statistic string }{
	RolloutMetric_PROGRESS: {spec.MetricProgress, "Maximum"},
	RolloutMetric_DURATION: {spec.MetricDuration, "Maximum"},
	RolloutMetric_FAILURES: {spec.MetricFailures, "Sum"},
}

func (r *rollout) Metric(metric RolloutMetric, options *awscloudwatch.MetricOptions) awscloudwatch.Metric {
	chosen, known := metrics[metric]
	if !known {
		r.refuse("the metric", fmt.Sprintf("%q", metric), "use one of the RolloutMetric constants")
	}
	result := awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace:     jsii.String(spec.MetricNamespace),
		MetricName:    &chosen.name,
		Statistic:     &chosen.statistic,
		DimensionsMap: &map[string]*string{spec.MetricDimension: r.cfnGroup.Ref()},
	})
	if options != nil {
		result = result.With(options)
	}
	return result.AttachTo(r)
}
