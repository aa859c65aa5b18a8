package scenario_test

import (
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
)

// design is a stack that the simulation may draw.
type design struct {
	name string
	apps map[variant]func() fixture.App
	// reshape builds the group with a change that is not in its launch data. By default it has a subnet less.
	reshape builder
	// stock is the same group without the construct, if there is one.
	stock            *fixture.App
	hooked, weighted bool
	returnsFast      bool
	// measured designs have a metric gate, and those that compare need old instances for it.
	measured, compares bool
	// fixed designs write the desired capacity into the template, so that a deploy resets it.
	fixed bool
	// longWait is how long a boot or a termination hook may take, and timeout the rollout's if the usual one is too short.
	longWait, timeout time.Duration
	// grace is the health check grace period, if it outlasts a leg.
	grace time.Duration
}

// variant is a design with Freeze, with another number of legs, or reshaped.
type variant struct{ frozen, retimed, reshaped bool }

// slow designs take hours of virtual time, so they are drawn less often, smaller and for fewer deploys.
func (d design) slow() bool { return d.timeout > 0 }

type builder func(*fixture.Stack, options) asgrefresh.RefreshingAutoScalingGroup

// synthesizing keeps the workers from using jsii at once.
var synthesizing sync.Mutex

// onDemand spares the replay of one seed all the other designs.
func onDemand(build func(*fixture.Stack)) func() fixture.App {
	return sync.OnceValue(func() fixture.App {
		synthesizing.Lock()
		defer synthesizing.Unlock()
		return fixture.Synth(build)
	})
}

func synthesized(drawn design, legs int, build builder) design {
	if drawn.reshape == nil {
		drawn.reshape = func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
			group := build(s, chosen)
			l1(group).SetVpcZoneIdentifier(jsii.Strings("subnet-0000000b", "subnet-0000000c"))
			return group
		}
	}
	drawn.apps = map[variant]func() fixture.App{}
	for bits := range 8 {
		wanted, legs, build := variant{bits&1 != 0, bits&2 != 0, bits&4 != 0}, legs, build
		if wanted.retimed {
			legs = legs%3 + 1
		}
		if wanted.reshaped {
			build = drawn.reshape
		}
		drawn.apps[wanted] = onDemand(func(s *fixture.Stack) {
			chosen := options{InstanceWarmup: span(10 * time.Second), Timeout: span(drawn.timeout + time.Duration(legs)*50*time.Minute), Freeze: &wanted.frozen}
			chosen.MinHealthyPercentage, chosen.MaxHealthyPercentage = new(100.0), new(150.0)
			chosen.FastReturn, chosen.Release = &drawn.returnsFast, s.Release
			addAlarm(s, build(s, chosen))
			awssqs.NewCfnQueue(s.Stack, new("Sibling"), &awssqs.CfnQueueProps{Tags: &[]*awscdk.CfnTag{{Key: new("release"), Value: s.Release}}})
		})
	}
	return drawn
}

func withTypes(types ...string) builder {
	return func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		return s.Web(chosen, quickChecks, mixed(newTemplate(s, "Template"), ofTypes(types...)...))
	}
}

// withTrigger has a launch template that is the user's, so that the trigger changes no version.
func withTrigger(value string) builder {
	return func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		chosen.Triggers = &map[string]*string{"config": &value}
		return s.Web(chosen, quickChecks, fromTemplate(newTemplate(s, "Template")))
	}
}

func comparing(build builder) builder {
	return func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		chosen.Steps = &[]*asgrefresh.Step{step(1, briefGate("latency", &asgrefresh.GateMetric{Metric: shopMetric("Latency")})), step(100)}
		return build(s, chosen)
	}
}

func quickChecks(p *groupProps) { p.HealthChecks = fixture.ELBChecks(40 * time.Second) }

// balanced builds the usual group with other options.
func balanced(choose func(*fixture.Stack, *options), adjust ...func(*groupProps)) builder {
	return func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		choose(s, &chosen)
		return s.Web(chosen, append([]func(*groupProps){quickChecks}, adjust...)...)
	}
}

func simulatedDesigns() (designs []design) {
	// One, two and three legs take turns, and so does FastReturn.
	add := func(drawn design, build builder) {
		drawn.returnsFast = len(designs)%2 == 0
		designs = append(designs, synthesized(drawn, 1+len(designs)%3, build))
	}
	stock := new(fixture.Synth(func(s *fixture.Stack) { s.Stock(nil, quickChecks) }))

	add(design{name: "plain", stock: stock}, balanced(func(*fixture.Stack, *options) {}))
	add(design{name: "defaults", stock: stock}, balanced(func(_ *fixture.Stack, o *options) {
		o.InstanceWarmup, o.MinHealthyPercentage, o.MaxHealthyPercentage = nil, nil, nil
	}))
	add(design{name: "a fixed desired capacity", fixed: true}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		return s.Web(chosen, quickChecks, func(p *groupProps) { p.DesiredCapacity = s.Size })
	})
	add(design{name: "EC2 checks only"}, balanced(func(_ *fixture.Stack, o *options) { o.InstanceWarmup = span(time.Minute) }, ec2Checks))
	add(design{name: "terminate first"}, balanced(func(_ *fixture.Stack, o *options) {
		o.MinHealthyPercentage, o.MaxHealthyPercentage = new(50.0), new(100.0)
	}))
	add(design{name: "no skip matching", stock: stock}, balanced(func(_ *fixture.Stack, o *options) { o.SkipMatching = new(false) }))
	add(design{name: "checkpoints and bake", stock: stock}, balanced(func(_ *fixture.Stack, o *options) {
		o.CheckpointPercentages, o.CheckpointDelay, o.BakeTime = &[]*float64{new(30.0), new(60.0), new(100.0)}, span(20*time.Second), span(2*time.Minute)
		o.OnConflict = asgrefresh.OnConflict_CANCEL
	}))
	add(design{name: "check gates", stock: stock}, balanced(func(s *fixture.Stack, o *options) {
		o.Steps = &[]*asgrefresh.Step{step(1, checkGate(s, "smoke", 10*time.Minute)), step(100, checkGate(s, "accept", 10*time.Minute))}
	}))
	add(design{name: "check and approval", stock: stock}, balanced(func(s *fixture.Stack, o *options) {
		o.Steps = &[]*asgrefresh.Step{step(50, checkGate(s, "smoke", 10*time.Minute), approvalGate(s, 10*time.Minute)), step(100)}
	}))
	add(design{name: "metric limits and anomalies", measured: true, stock: stock}, balanced(func(_ *fixture.Stack, o *options) {
		errors := &asgrefresh.GateMetric{Metric: shopMetric("Errors"), Limit: new(10.0)}
		o.Steps, o.FailOnAnomaly = &[]*asgrefresh.Step{step(1, briefGate("early", errors)), step(100, briefGate("last", errors))}, new(true)
	}))
	add(design{name: "a metric comparison", measured: true, compares: true}, comparing(balanced(func(*fixture.Stack, *options) {})))
	add(design{name: "readiness", hooked: true}, balanced(func(_ *fixture.Stack, o *options) {
		o.Readiness, o.ScaleInProtectedInstances = &asgrefresh.ReadinessOptions{}, awsautoscaling.ScaleInProtectedInstances_REFRESH
	}))
	add(design{name: "warm pool"}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		chosen.Steps = &[]*asgrefresh.Step{step(40, checkGate(s, "smoke", 10*time.Minute)), step(100)}
		group := s.Web(chosen, quickChecks)
		group.AddWarmPool(&awsautoscaling.WarmPoolOptions{MinSize: new(2.0), MaxGroupPreparedCapacity: new(0.0)})
		return group
	})
	add(design{name: "weights", weighted: true}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		return s.Web(chosen, quickChecks, mixed(newTemplate(s, "Template"), weighted("m5.large", 1, nil), weighted("m5.xlarge", 2, nil)))
	})
	add(design{name: "changing types", reshape: withTypes("c5.large", "r5.large")}, withTypes("m5.large", "c5.large"))
	add(design{name: "a changing trigger", reshape: withTrigger("b")}, withTrigger("a"))
	add(design{name: "a metric comparison and a changing trigger", measured: true, compares: true, reshape: comparing(withTrigger("b"))}, comparing(withTrigger("a")))
	add(design{name: "three groups, one after another"}, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		first, beside := s.Group("First", s.Props(quickChecks), chosen), s.Group("Beside", s.Props(quickChecks), chosen)
		s.Balance(first)
		s.Balance(beside)
		group := s.Web(chosen, quickChecks)
		group.Rollout().Node().AddDependency(first.Rollout())
		return group
	})
	add(design{name: "a bake across a hand-over", timeout: 100 * time.Minute}, balanced(func(_ *fixture.Stack, o *options) { o.BakeTime = span(55 * time.Minute) }))
	add(design{name: "long hooks and drain", hooked: true, longWait: 2 * time.Hour, timeout: 25 * time.Hour}, longHooks(30*time.Minute))
	add(design{name: "a long grace period", grace: 2 * time.Hour, longWait: 2 * time.Hour, timeout: 25 * time.Hour}, balanced(func(*fixture.Stack, *options) {}, func(p *groupProps) {
		p.HealthChecks = fixture.ELBChecks(2 * time.Hour)
	}))
	// A target group allows no longer drain.
	add(design{name: "long hooks and an hour's drain", hooked: true, longWait: 2 * time.Hour, timeout: 30 * time.Hour}, longHooks(time.Hour))
	return designs
}

func longHooks(drain time.Duration) builder {
	return func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup {
		group := s.Group("Web", s.Props(quickChecks), chosen)
		s.Balance(group).SetAttribute(new("deregistration_delay.timeout_seconds"), new(fmt.Sprint(drain.Seconds())))
		for _, transition := range []awsautoscaling.LifecycleTransition{awsautoscaling.LifecycleTransition_INSTANCE_LAUNCHING, awsautoscaling.LifecycleTransition_INSTANCE_TERMINATING} {
			group.AddLifecycleHook(new(string(transition)), &awsautoscaling.BasicLifecycleHookProps{LifecycleTransition: transition, HeartbeatTimeout: span(2 * time.Hour)})
		}
		return group
	}
}
