package asgrefresh

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// MetricGateProps configure a gate that judges the new instances by their CloudWatch metrics.
type MetricGateProps struct {
	// Metrics must all be fine. At most 10.
	// Default: CpuMetric().
	Metrics *[]*GateMetric
	// Settle is how long a new instance serves before it is measured. At most 2 hours.
	// Default: 5 minutes.
	Settle awscdk.Duration
	// Window is how long the instances are measured: 3 to 60 periods.
	// Default: 15 minutes, rounded up to whole periods.
	Window awscdk.Duration
	// Period is how often the metrics are published, in whole minutes up to 5, and not a token. It replaces each metric's own.
	// EC2's come every minute only with detailed monitoring.
	// Default: 1 minute.
	Period awscdk.Duration
	// ReportOnly puts the verdict in the rollout's notes, and passes whatever it is.
	// Default: false.
	ReportOnly *bool
}

// GateMetric is a metric that each instance publishes, and how much worse it may be on the new ones.
type GateMetric struct {
	// Metric gives the namespace, name, statistic, unit, label and dimensions. The gate adds InstanceId.
	// As the value of InstanceType, ImageId or AutoScalingGroupName, "*" stands for each instance's own.
	Metric awscloudwatch.IMetric
	// LowerIsWorse suits a metric such as free memory or orders.
	// Default: false, so higher is worse.
	LowerIsWorse *bool
	// AllowedPercent is the smallest difference from the old instances that matters.
	// Default: 20.
	AllowedPercent *float64
	// AllowedDifference is the same in the metric's unit, for a metric that is near zero. A release fails only beyond both.
	// Default: 0.
	AllowedDifference *float64
	// Limit is the worst that the new instances may average in a period. Old instances are then not looked at,
	// so it suits sparse error counts and the last step. It excludes AllowedPercent and AllowedDifference.
	// Default: the new instances are compared with the old.
	Limit *float64
}

// CpuMetric is EC2's CPUUtilization, which may be 20% higher, or 2 points on an idle fleet.
func CpuMetric() *GateMetric {
	return &GateMetric{
		Metric:            awscloudwatch.NewMetric(&awscloudwatch.MetricProps{Namespace: jsii.String(spec.EC2Namespace), MetricName: jsii.String("CPUUtilization")}),
		AllowedDifference: jsii.Number(2),
	}
}

// NewMetricGate returns a gate that fails a release whose instances are worse than the old ones over the same minutes.
// Missing data or fewer than three old instances fail it too, as inconclusive. Props may be nil.
func NewMetricGate(name *string, props *MetricGateProps) Gate {
	return metricGate{valueOr(name, ""), valueOr(props, MetricGateProps{})}
}

type metricGate struct {
	name string
	MetricGateProps
}

const (
	defaultSettle         = 5 * time.Minute
	defaultWindow         = 15 * time.Minute
	defaultAllowedPercent = 20
)

// describe gives a timeout for a handler that does not know the gate. Ours keeps the gate's own time.
func (g metricGate) describe() gateSettings { return gateSettings{g.name, nil, defaultCheckTimeout} }

func (g metricGate) bind(r *rollout, field string) spec.Gate {
	if g.Period != nil && *g.Period.IsUnresolved() {
		r.refuse(gateProp(g.name, "Period"), "a token", "use a fixed duration")
	}
	field += ".Metric"
	seconds := func(prop string, value awscdk.Duration, fallback spec.Number) spec.Number {
		return valueOr(r.plan.seconds(field+"."+prop, gateProp(g.name, prop), value, fallback), fallback)
	}
	period := seconds("Period", g.Period, inSeconds(time.Minute))
	whole := max(period, 1)
	settings := &spec.MetricGate{
		Settle:     seconds("Settle", g.Settle, inSeconds(defaultSettle)),
		Window:     seconds("Window", g.Window, (inSeconds(defaultWindow)+whole-1)/whole*whole),
		Period:     period,
		ReportOnly: spec.Flag(valueOr(g.ReportOnly, false)),
	}
	metrics := g.Metrics
	if metrics == nil {
		metrics = &[]*GateMetric{CpuMetric()}
	}
	r.plan.props[field+".Metrics"] = gateProp(g.name, "Metrics")
	for i, metric := range *metrics {
		settings.Metrics = append(settings.Metrics, g.compile(r, field, fmt.Sprintf("Metrics[%d]", i), metric))
	}
	if !r.readsMetrics {
		r.readsMetrics = true
		r.allowForGate(allow(jsii.String("*"), "cloudwatch:GetMetricData"))
		addSuppression(resourceOf(r.gatePolicy), suppression{nagWildcard, "GetMetricData cannot be limited to resources."})
	}
	return spec.Gate{Function: spec.MetricGateFunction, Metric: settings}
}

func (g metricGate) compile(r *rollout, gateField, place string, given *GateMetric) spec.Metric {
	prop := func(name string) string { return gateProp(g.name, place+"."+name) }
	switch {
	case given == nil:
		r.refuse(gateProp(g.name, place), "nil", "give a metric, or leave it out")
	case given.Metric == nil:
		r.refuse(prop("Metric"), "nil", "give a CloudWatch metric that each instance publishes")
	case given.Limit != nil && (given.AllowedPercent != nil || given.AllowedDifference != nil):
		r.refuse(prop("Limit"), "set together with AllowedPercent or AllowedDifference", "keep one or the other, or list the metric twice")
	}
	number := func(name string, value *float64) *spec.Decimal {
		return r.plan.decimal(gateField+"."+place+"."+name, prop(name), value)
	}
	metric := r.readMetric(prop("Metric"), given.Metric.ToMetricConfig())
	if _, unknown := valueOr(given.Metric.WarningsV2(), nil)["CloudWatch:Alarm:UnrecognizedStatistic"]; unknown {
		r.addWarning(warnStatistic, "%s has the statistic %q, which CDK does not know; if CloudWatch does not either, the gate is inconclusive", prop("Metric"), metric.Statistic)
	}
	metric.LowerIsWorse = spec.Flag(valueOr(given.LowerIsWorse, false))
	if metric.Limit = number("Limit", given.Limit); metric.Limit == nil {
		metric.AllowedPercent = valueOr(number("AllowedPercent", given.AllowedPercent), defaultAllowedPercent)
		metric.AllowedDifference = valueOr(number("AllowedDifference", given.AllowedDifference), 0)
	}
	return metric
}

func (r *rollout) readMetric(prop string, config *awscloudwatch.MetricConfig) spec.Metric {
	stat := config.MetricStat
	switch {
	case stat == nil:
		r.refuse(prop, "an expression", "give a plain metric, and publish a rate or a sum as a metric of its own")
	case stat.AccountOverride != nil && *stat.AccountOverride != *r.stack.Account(), stat.RegionOverride != nil && *stat.RegionOverride != *r.stack.Region():
		r.refuse(prop, "in another account or region", "the gate reads only the group's own, so leave out Account and Region")
	case *stat.Namespace == "" || *stat.MetricName == "":
		r.refuse(prop, "without a namespace or a name", "give both")
	case strings.HasSuffix(*stat.Namespace, "ELB") && strings.HasPrefix(*stat.Namespace, "AWS/") || *stat.Namespace == "AWS/AutoScaling":
		r.refuse(prop, "of "+*stat.Namespace, "that has no metrics by instance, so use EC2's, the agent's or the application's own, or put an alarm on it")
	}
	metric := spec.Metric{
		Namespace: *stat.Namespace, Name: *stat.MetricName, Statistic: *stat.Statistic, Unit: cloudWatchUnit(stat.UnitFilter),
		Dimensions: map[string]string{spec.DimensionInstance: spec.EachInstance},
	}
	metric.Label, _ = valueOr(config.RenderingProperties, nil)["label"].(string)
	for _, dimension := range valueOr(stat.Dimensions, nil) {
		name, value := *dimension.Name, fmt.Sprint(dimension.Value)
		switch each := value == spec.EachInstance; {
		case name == spec.DimensionInstance && !each:
			r.refuse("the dimension InstanceId of "+prop, fmt.Sprintf("%q", value), "the gate fills in each instance's own, so leave it out")
		case each && !slices.Contains(spec.InstanceDimensions, name):
			r.refuse("the dimension "+name+" of "+prop, `"*"`, "give its value, since the gate can fill in only "+strings.Join(spec.InstanceDimensions, ", "))
		case name != spec.DimensionInstance && metric.Namespace == spec.EC2Namespace && slices.Contains(spec.InstanceDimensions, name):
			r.refuse("the dimension "+name+" of "+prop, "set", "EC2 never publishes it together with InstanceId, so leave it out")
		}
		metric.Dimensions[name] = value
	}
	return metric
}

// cloudWatchUnit spells an enum member such as BYTES_PER_SECOND as the API does.
func cloudWatchUnit(unit awscloudwatch.Unit) string {
	var words []string
	for word := range strings.SplitSeq(string(unit), "_PER_") {
		if word != "" {
			words = append(words, word[:1]+strings.ToLower(word[1:]))
		}
	}
	return strings.Join(words, "/")
}
