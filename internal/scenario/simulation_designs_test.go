package scenario_test

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/fixture"
)

// design is a stack that the simulation may draw.
type design struct {
	name string
	app  fixture.App
	// stock is the same group without the construct, if there is one.
	stock            *fixture.App
	hooked, weighted bool
}

// simulatedDesigns have short waits, so that a seed is short.
func simulatedDesigns() []design {
	quickChecks := func(p *groupProps) { p.HealthChecks = fixture.ELBChecks(40 * time.Second) }
	var designs []design
	add := func(drawn design, build func(*fixture.Stack, options) asgrefresh.RefreshingAutoScalingGroup) {
		drawn.app = fixture.Synth(func(s *fixture.Stack) {
			// One, two and three legs take turns.
			chosen := options{InstanceWarmup: span(10 * time.Second), Timeout: span(time.Duration(1+len(designs)%3) * 50 * time.Minute)}
			chosen.MinHealthyPercentage, chosen.MaxHealthyPercentage = new(100.0), new(150.0)
			addAlarm(s, build(s, chosen))
			awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
		})
		designs = append(designs, drawn)
	}
	with := func(drawn design, choose func(*fixture.Stack, *options), adjust ...func(*groupProps)) {
		add(drawn, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
			choose(s, &chosen)
			return s.Web(chosen, append([]func(*groupProps){quickChecks}, adjust...)...)
		})
	}
	stock := new(fixture.Synth(func(s *fixture.Stack) { s.Stock(nil, quickChecks) }))

	for range 3 {
		with(design{name: "plain", stock: stock}, func(*fixture.Stack, *options) {})
	}
	with(design{name: "EC2 checks only"}, func(_ *fixture.Stack, o *options) { o.InstanceWarmup = span(time.Minute) }, ec2Checks)
	with(design{name: "terminate first"}, func(_ *fixture.Stack, o *options) {
		o.MinHealthyPercentage, o.MaxHealthyPercentage = new(50.0), new(100.0)
	})
	with(design{name: "no skip matching", stock: stock}, func(_ *fixture.Stack, o *options) { o.SkipMatching = new(false) })
	with(design{name: "checkpoints and bake", stock: stock}, func(_ *fixture.Stack, o *options) {
		o.CheckpointPercentages, o.CheckpointDelay, o.BakeTime = &[]*float64{new(30.0), new(60.0), new(100.0)}, span(20*time.Second), span(30*time.Second)
		o.OnConflict = asgrefresh.OnConflict_CANCEL
	})
	with(design{name: "check gates", stock: stock}, func(s *fixture.Stack, o *options) {
		o.Steps = &[]*asgrefresh.Step{step(1, checkGate(s, "smoke", 10*time.Minute)), step(100, checkGate(s, "accept", 10*time.Minute))}
	})
	with(design{name: "check and approval", stock: stock}, func(s *fixture.Stack, o *options) {
		o.Steps = &[]*asgrefresh.Step{step(50, checkGate(s, "smoke", 10*time.Minute), approvalGate(s, 10*time.Minute)), step(100)}
	})
	with(design{name: "readiness", hooked: true}, func(_ *fixture.Stack, o *options) {
		o.Readiness, o.ScaleInProtectedInstances = &asgrefresh.ReadinessOptions{}, awsautoscaling.ScaleInProtectedInstances_REFRESH
	})
	add(design{name: "warm pool"}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		chosen.Steps = &[]*asgrefresh.Step{step(40, checkGate(s, "smoke", 10*time.Minute)), step(100)}
		group := s.Web(chosen, quickChecks)
		group.AddWarmPool(&awsautoscaling.WarmPoolOptions{MinSize: new(2.0), MaxGroupPreparedCapacity: new(0.0)})
		return group
	})
	add(design{name: "weights", weighted: true}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		return s.Web(chosen, quickChecks, mixed(newTemplate(s, "Template"), weighted("m5.large", 1, nil), weighted("m5.xlarge", 2, nil)))
	})
	return designs
}
