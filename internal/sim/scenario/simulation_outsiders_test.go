package scenario_test

import (
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/kit"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// outsider is something that happens to a deploy. One that troubles may fail it, and one that wedges may fail its rollback.
type outsider struct {
	name             string
	troubles, wedges bool
	act              func(s *simulation, group *autoscaling.Group)
}

// An outsider that comes at the wrong moment is refused by the cloud, which is fine.
var outsiders = []outsider{
	{name: "scale-out", act: func(s *simulation, group *autoscaling.Group) { s.scale(group, group.Desired()+1+s.IntN(3)) }},
	{name: "scale-in", act: func(s *simulation, group *autoscaling.Group) { s.scale(group, max(s.size, (group.Desired()+1)/2)) }},
	{name: "scale-out and back", act: func(s *simulation, group *autoscaling.Group) { s.scaleAndReturn(group, 2*group.Desired()) }},
	{name: "scale to zero and back", act: func(s *simulation, group *autoscaling.Group) { s.scaleAndReturn(group, 0) }},
	{name: "scale to zero", act: func(s *simulation, group *autoscaling.Group) { s.scale(group, 0) }},
	{name: "an interruption", act: func(s *simulation, group *autoscaling.Group) {
		// A warm pool holds no Spot instances.
		if instances := slices.DeleteFunc(group.Instances(), (*autoscaling.Instance).Warm); len(instances) > 0 {
			instances[s.IntN(len(instances))].Interrupt()
		}
	}},
	{name: "the alarm", troubles: true, act: func(s *simulation, _ *autoscaling.Group) { s.CloudWatch.SetState(alarmName, cloudwatch.Firing) }},
	{name: "cancel-update-stack", troubles: true, act: func(s *simulation, _ *autoscaling.Group) {
		s.mayReachTooFewLegs()
		_ = s.CloudFormation.CancelUpdate(fixture.StackName)
	}},
	{name: "someone else's refresh", troubles: true, wedges: true, act: func(_ *simulation, group *autoscaling.Group) {
		_, _ = group.StartRefresh(autoscaling.Preferences{MinHealthyPercentage: new(kit.Int(100)), MaxHealthyPercentage: new(kit.Int(200)), InstanceWarmup: new(kit.Int(5))}, nil)
	}},
	{name: "a cancel in the console", troubles: true, wedges: true, act: func(_ *simulation, group *autoscaling.Group) { _, _ = group.CancelRefresh() }},
	{name: "protection", troubles: true, act: func(s *simulation, group *autoscaling.Group) {
		// Protecting an instance that is protected already, or that a stale read may still show so, leaves no trace that anyone could read.
		var held []string
		// A fault can part the saving of an id from the call that protects it, and only the record tells of that.
		if record := s.Record(group.Name); record != nil && s.Door.Faults != nil {
			held = record.Holds.Held
		}
		masked := func(i *autoscaling.Instance) bool {
			return i.Protected() || slices.Contains(held, i.ID) || s.World.Now().Sub(s.liftedAt[i]) < 45*time.Second
		}
		if instances := slices.DeleteFunc(group.Instances(), masked); len(instances) > 0 {
			instance := instances[s.IntN(len(instances))]
			instance.Protect(true)
			// Nor does protecting one that we are about to, if a stale read hides that.
			s.freshUntil = s.World.Now().Add(maxLag * time.Second)
			s.After(2*time.Minute, func() { instance.Protect(false) })
		}
	}},
	{name: "a pause", act: func(s *simulation, group *autoscaling.Group) {
		s.order(group, spec.VerbPause)
		s.After(s.seconds(400), func() {
			if s.oneIn(2) {
				s.order(group, spec.VerbPromote)
			}
			s.order(group, spec.VerbResume)
		})
	}},
	{name: "a promotion", act: func(s *simulation, group *autoscaling.Group) { s.order(group, spec.VerbPromote) }},
	{name: "an expedite", act: func(s *simulation, group *autoscaling.Group) { s.order(group, spec.VerbExpedite) }},
	{name: "suspended launches", troubles: true, wedges: true, act: func(s *simulation, group *autoscaling.Group) {
		group.Suspend(autoscaling.Launch)
		s.After(time.Minute, func() { group.Resume(autoscaling.Launch) })
	}},
}

// mayReachTooFewLegs is for a deploy that is stopped from outside. Its rollback may get one hour, and must then fail and be continued.
func (s *simulation) mayReachTooFewLegs() {
	e := s.current
	s.OnRequest = func(leg *scenario.Leg) {
		if leg.Rollback && s.current == e && s.longWait > 0 {
			s.After(50*time.Minute, func() {
				if leg.Outcome == cfn.Waiting {
					s.AllowWedge("a boot or a hook has outlasted the legs that the deploy had reached")
				}
			})
		}
	}
}

// order is refused where the command would refuse it, which is fine.
func (s *simulation) order(group *autoscaling.Group, verb spec.Verb) {
	var refusal error
	s.World.Unlocked(func() { refusal = s.Order(sim.Administrator, group.Name, verb) })
	switch {
	case refusal != nil:
	case verb == spec.VerbExpedite:
		// It may wait for the next deploy.
		s.waivesUntil = s.World.Now().Add(time.Hour)
	case verb == spec.VerbPromote && s.World.Now().After(s.waivesUntil):
		s.waivesUntil = s.World.Now()
	}
}

func (s *simulation) watchLifts() {
	protected := map[*autoscaling.Instance]bool{}
	s.liftedAt = map[*autoscaling.Instance]time.Time{}
	s.AutoScaling.Observe(func(event autoscaling.Event) {
		if i := event.Instance; i != nil {
			if protected[i] && !i.Protected() {
				s.liftedAt[i] = s.World.Now()
			}
			protected[i] = i.Protected()
		}
	})
}

func (s *simulation) scale(group *autoscaling.Group, desired int) {
	// Small fleets stay small, so that a seed stays short.
	if group.Scale(min(desired, max(group.Desired(), 16))) == nil {
		s.current.emptied = s.current.emptied || desired == 0
	}
}

func (s *simulation) scaleAndReturn(group *autoscaling.Group, desired int) {
	before := group.Desired()
	s.scale(group, desired)
	s.After(s.seconds(170), func() { s.scale(group, before) })
}

func (s *simulation) drawOutsiders() {
	e := s.current
	for range s.IntN(4) {
		drawn, after := outsiders[s.IntN(len(outsiders))], s.seconds(300+40*min(s.group().Desired(), 10))
		if s.slow() && s.oneIn(2) {
			// Around the first hand-over.
			after += 51 * time.Minute
		}
		s.drew("%s after %s", drawn.name, after)
		s.After(after, func() {
			if e.calm || !s.CloudFormation.Busy() {
				return
			}
			e.troubled = e.troubled || drawn.troubles
			if drawn.wedges {
				s.AllowWedge(drawn.name + " stands in the way")
			}
			groups := s.AutoScaling.Groups()
			drawn.act(s, groups[s.IntN(len(groups))])
		})
	}
}

func (s *simulation) drawFailingSibling() {
	if e := s.current; e.release != s.stable.release && s.oneIn(10) {
		delay := s.seconds(300)
		s.drew("a sibling fails after %s", delay)
		e.troubled = true
		s.mayReachTooFewLegs()
		e.stopInterfering = s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: delay, Fail: "no"})
	}
}
