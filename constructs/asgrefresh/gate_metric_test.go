package asgrefresh_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
)

type (
	metricGateProps = asgrefresh.MetricGateProps
	gateMetrics     = []*asgrefresh.GateMetric
)

func metricIn(namespace string, dimensions map[string]*string) awscloudwatch.Metric {
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{Namespace: &namespace, MetricName: str("Errors"), DimensionsMap: &dimensions})
}

func TestMetricGate(t *testing.T) {
	s := newSite(t, nil)
	group := s.web(options{FailOnAnomaly: new(true)})
	throughput := metricIn("Shop", map[string]*string{"InstanceType": str("*"), "Group": group.AutoScalingGroupName()}).With(&awscloudwatch.MetricOptions{
		Statistic: str("p99"), Unit: awscloudwatch.Unit_KILOBYTES_PER_SECOND, Label: str("Throughput"),
	})
	group.Rollout().AddGate(num(1), asgrefresh.NewMetricGate(str("cpu"), nil))
	group.Rollout().AddGate(num(100), asgrefresh.NewMetricGate(str("floor"), &metricGateProps{
		Metrics: &gateMetrics{{Metric: throughput, LowerIsWorse: new(true), Limit: s.parameter("Floor", "Number").ValueAsNumber()}},
		Period:  minutes(2), Settle: minutes(0), ReportOnly: new(true),
	}))
	tpl := synth(t, s.Stack)

	chosen := tpl.get("WebRollout").Properties["Options"].(map[string]any)
	wantJSON(t, chosen["FailOnAnomaly"], "true")
	wantJSON(t, chosen["Waves"], `[
		{"Percent": 1, "Gates": [{"Name": "cpu", "Function": "asgrefresh:metric-gate", "Timeout": 600, "Metric": {"Settle": 300, "Window": 900, "Period": 60, "Metrics": [
			{"Namespace": "AWS/EC2", "Name": "CPUUtilization", "Statistic": "Average", "Dimensions": {"InstanceId": "*"}, "AllowedPercent": 20, "AllowedDifference": 2}]}}]},
		{"Percent": 100, "Gates": [{"Name": "floor", "Function": "asgrefresh:metric-gate", "Timeout": 600, "Metric": {"Window": 960, "Period": 120, "ReportOnly": true, "Metrics": [
			{"Label": "Throughput", "Namespace": "Shop", "Name": "Errors", "Statistic": "p99", "Unit": "Kilobytes/Second", "LowerIsWorse": true, "Limit": {"Ref": "Floor"},
			 "Dimensions": {"InstanceId": "*", "InstanceType": "*", "Group": {"Ref": "WebASG"}}}]}}]}]`)
	wantJSON(t, tpl.statements("WebRolloutGatePolicy"), `[{"Effect": "Allow", "Action": "cloudwatch:GetMetricData", "Resource": "*"}]`)
}

func TestOnlyAMetricGateBringsTheRightToReadMetrics(t *testing.T) {
	s := newSite(t, nil)
	s.web(options{}).Rollout().AddGate(num(1), s.check("smoke"))
	tpl := synth(t, s.Stack)
	for _, policy := range tpl.ofType("AWS::IAM::Policy") {
		if strings.Contains(asJSON(tpl.Resources[policy].Properties), "GetMetricData") {
			t.Errorf("%s has it", policy)
		}
	}
}

func TestMetricGatesThatCannotWork(t *testing.T) {
	errors := metricIn("Shop", nil)
	only := func(metric asgrefresh.GateMetric) metricGateProps {
		return metricGateProps{Metrics: &gateMetrics{&metric}}
	}
	of := func(metric awscloudwatch.IMetric) metricGateProps { return only(asgrefresh.GateMetric{Metric: metric}) }
	eleven := slices.Repeat(gateMetrics{{Metric: errors}}, 11)
	token := awscdk.Duration_Seconds(newSite(t, nil).parameter("N", "Number").ValueAsNumber())
	for want, props := range map[string]metricGateProps{
		`Metrics of gate "g" is 0 metrics; give 1 to 10`:                           {Metrics: &gateMetrics{}},
		`Metrics of gate "g" is 11 metrics`:                                        {Metrics: &eleven},
		`Metrics[0] of gate "g" is nil`:                                            {Metrics: &gateMetrics{nil}},
		`Period of gate "g" is 0s; use whole minutes`:                              {Period: seconds(0)},
		`Period of gate "g" is 1m30s; use whole minutes`:                           {Period: seconds(90)},
		`Period of gate "g" is 6m`:                                                 {Period: minutes(6)},
		`Period of gate "g" is a token`:                                            {Period: token},
		`Window of gate "g" is 2m; use 3 to 60 whole periods`:                      {Window: minutes(2)},
		`Window of gate "g" is 1h1m`:                                               {Window: minutes(61)},
		`Window of gate "g" is 16m; use 3 to 60 whole periods of 5m`:               {Window: minutes(16), Period: minutes(5)},
		`Settle of gate "g" is 3h; use a time from 0s to 2h`:                       {Settle: minutes(180)},
		`Refresh.Timeout is 3h; the pauses, metric gates and bake alone take 3h3m`: {Settle: minutes(120), Window: minutes(60)},

		`Metrics[0].Metric of gate "g" is nil`:                               of(nil),
		`is an expression; give a plain metric`:                              of(awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{Expression: str("TIME_SERIES(1)")})),
		`is in another account or region`:                                    of(errors.With(&awscloudwatch.MetricOptions{Region: str("eu-north-1")})),
		`is without a namespace or a name`:                                   of(metricIn("", nil)),
		`is of AWS/ApplicationELB; that has no metrics by instance`:          of(metricIn("AWS/ApplicationELB", nil)),
		`the dimension InstanceId of Metrics[0].Metric of gate "g" is "i-1"`: of(metricIn("Shop", map[string]*string{"InstanceId": str("i-1")})),
		`the dimension host of Metrics[0].Metric of gate "g" is "*"`:         of(metricIn("Shop", map[string]*string{"host": str("*")})),
		`EC2 never publishes it together with InstanceId`:                    of(metricIn("AWS/EC2", map[string]*string{"AutoScalingGroupName": str("web")})),

		`Metrics[0].Limit of gate "g" is set together with AllowedPercent`: only(asgrefresh.GateMetric{Metric: errors, Limit: num(1), AllowedPercent: num(5)}),
		`Metrics[0].Limit of gate "g" is NaN`:                              only(asgrefresh.GateMetric{Metric: errors, Limit: num(math.NaN())}),
		`Metrics[0].AllowedPercent of gate "g" is -20; use 0 or more`:      only(asgrefresh.GateMetric{Metric: errors, AllowedPercent: num(-20)}),
		`Metrics[0].AllowedDifference of gate "g" is -0.5`:                 only(asgrefresh.GateMetric{Metric: errors, AllowedDifference: num(-0.5)}),
		`Metrics[0].AllowedPercent of gate "g" is 100; no metric falls`:    only(asgrefresh.GateMetric{Metric: errors, AllowedPercent: num(100), LowerIsWorse: new(true)}),
	} {
		wantText(t, panicOf(func() {
			newSite(t, nil).web(options{}).Rollout().AddGate(num(1), asgrefresh.NewMetricGate(str("g"), &props))
		}), want)
	}
	wantText(t, panicOf(func() {
		newSite(t, nil).web(options{}).Rollout().AddGate(num(100), asgrefresh.NewMetricGate(str("g"), nil))
	}),
		`Metrics[0].Limit of gate "g" is nil; the last step leaves no old instance`)
}

func TestMetricGateWarnings(t *testing.T) {
	const basic, few = "asgrefresh:basicMonitoring", "asgrefresh:tooFewOldInstances"
	own := &gateMetrics{{Metric: metricIn("Shop", nil), Limit: num(0)}}
	misspelt := &gateMetrics{{Metric: metricIn("Shop", nil).With(&awscloudwatch.MetricOptions{Statistic: str("mean")}), Limit: num(0)}}
	for name, test := range map[string]struct {
		group groupProps
		gate  metricGateProps
		want  []string
	}{
		"generated template":   {groupProps{MinCapacity: num(4)}, metricGateProps{}, []string{basic}},
		"basic, by choice":     {groupProps{MinCapacity: num(4), InstanceMonitoring: awsautoscaling.Monitoring_BASIC}, metricGateProps{}, []string{basic}},
		"detailed":             {groupProps{MinCapacity: num(4), InstanceMonitoring: awsautoscaling.Monitoring_DETAILED}, metricGateProps{}, nil},
		"three instances":      {groupProps{MinCapacity: num(3)}, metricGateProps{Period: minutes(5)}, []string{few}},
		"a misspelt statistic": {groupProps{}, metricGateProps{Metrics: misspelt}, []string{"asgrefresh:unknownStatistic"}},
		"a limit of its own":   {groupProps{}, metricGateProps{Metrics: own}, nil},
	} {
		s := newSite(t, nil)
		s.group("Web", test.group, options{}).Rollout().AddGate(num(1), asgrefresh.NewMetricGate(str("g"), &test.gate))
		if got := warningsOf(t, s); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAMetricGateKeepsTheUsersSuppressionsWhole(t *testing.T) {
	s := newSite(t, nil)
	rollout := s.web(options{}).Rollout()
	rollout.AddGate(num(1), s.check("smoke"))
	cdknag.NagSuppressions_AddResourceSuppressions(rollout.Node().FindChild(str("GatePolicy")), &[]*cdknag.NagPackSuppression{
		{Id: str("AwsSolutions-IAM5"), Reason: str("Only this action was reviewed."), AppliesTo: &[]any{"Action::s3:Get*"}},
	}, nil)
	rollout.AddGate(num(1), asgrefresh.NewMetricGate(str("cpu"), nil))
	wantText(t, asJSON(synth(t, s.Stack).get("WebRolloutGatePolicy").Metadata), "Action::s3:Get*", "GetMetricData cannot be limited")
}
