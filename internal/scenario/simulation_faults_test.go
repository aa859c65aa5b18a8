package scenario_test

import (
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fixture"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/kit"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/lambda"
)

// maxLag is how stale the handler assumes that a read can be.
const maxLag = 20

func (s *simulation) seconds(limit int) time.Duration {
	return time.Duration(s.IntN(limit+1)) * time.Second
}

// drawFaults turns on some of the faults that no deploy may fail for.
func (s *simulation) drawFaults() {
	var kinds []frontdoor.FaultKind
	for _, kind := range []frontdoor.FaultKind{frontdoor.Throttle, frontdoor.ServerError, frontdoor.LoseReply, frontdoor.Crash, frontdoor.CrashAfter} {
		if s.oneIn(3) {
			kinds = append(kinds, kind)
		}
	}
	rarity, staleReads, shortPages, slowCalls, badURL := 8+s.IntN(40), s.oneIn(3), s.oneIn(4), s.oneIn(4), s.oneIn(5)
	s.drew("%v on one call in %d, stale reads %t, short pages %t, slow calls %t, failing answer URL %t", kinds, rarity, staleReads, shortPages, slowCalls, badURL)
	startsHit := 0
	s.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
		if call.Function == "" || call.Caller == frontdoor.Administrator {
			return fault
		}
		if len(kinds) > 0 && s.oneIn(rarity) {
			fault.Kind = kinds[s.IntN(len(kinds))]
		}
		// Lambda delivers a request three times, and nothing can answer if the last one crashes. Slow IAM uses up two.
		if call.Operation == "StartExecution" && fault.Kind != "" {
			if startsHit++; startsHit > 2 || s.IAM.Propagation > 0 && strings.HasPrefix(string(fault.Kind), string(frontdoor.Crash)) {
				fault.Kind = ""
			}
		}
		if badURL && call.Service == frontdoor.Answers && s.oneIn(2) {
			fault.Kind = frontdoor.ServerError
		}
		if staleReads && s.oneIn(3) {
			fault.Lag = s.seconds(maxLag)
		}
		if slowCalls && s.oneIn(20) {
			fault.Delay = s.seconds(4)
		}
		fault.ShortPage = shortPages && s.oneIn(2)
		return fault
	}
	if s.oneIn(6) {
		s.IAM.Propagation = s.seconds(100)
		s.drew("IAM takes %s", s.IAM.Propagation)
	}
	if s.oneIn(4) {
		s.drew("duplicate and late requests")
		s.CloudFormation.Custom.RepeatRequestIDs = true
		s.Lambda.Deliveries = func(lambda.Function, []byte) []time.Duration {
			return []time.Duration{s.seconds(20), s.seconds(60), s.seconds(600)}
		}
	}
}

// outsider is something that happens to a deploy. One that troubles may fail it, and one that wedges may fail its rollback.
type outsider struct {
	name             string
	troubles, wedges bool
	act              func(s *simulation, group *autoscaling.Group, instance *autoscaling.Instance)
}

// An outsider that comes at the wrong moment is refused by the cloud, which is fine.
var outsiders = []outsider{
	{name: "scale-out", act: func(s *simulation, group *autoscaling.Group, _ *autoscaling.Instance) {
		_ = group.Scale(group.Desired() + 1 + s.IntN(3))
	}},
	{name: "scale-in", act: func(s *simulation, group *autoscaling.Group, _ *autoscaling.Instance) { _ = group.Scale(s.size) }},
	{name: "an interruption", act: func(_ *simulation, _ *autoscaling.Group, instance *autoscaling.Instance) { instance.Interrupt() }},
	{name: "the alarm", troubles: true, act: func(s *simulation, _ *autoscaling.Group, _ *autoscaling.Instance) {
		s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
	}},
	{name: "cancel-update-stack", troubles: true, act: func(s *simulation, _ *autoscaling.Group, _ *autoscaling.Instance) {
		_ = s.CloudFormation.CancelUpdate(fixture.StackName)
	}},
	{name: "someone else's refresh", troubles: true, wedges: true, act: func(_ *simulation, group *autoscaling.Group, _ *autoscaling.Instance) {
		_, _ = group.StartRefresh(autoscaling.Preferences{MinHealthyPercentage: new(kit.Int(100)), MaxHealthyPercentage: new(kit.Int(200)), InstanceWarmup: new(kit.Int(5))}, nil)
	}},
	{name: "a cancel in the console", troubles: true, wedges: true, act: func(_ *simulation, group *autoscaling.Group, _ *autoscaling.Instance) {
		_, _ = group.CancelRefresh()
	}},
	{name: "protection", troubles: true, act: func(s *simulation, _ *autoscaling.Group, instance *autoscaling.Instance) {
		instance.Protect(true)
		s.After(2*time.Minute, func() { instance.Protect(false) })
	}},
	{name: "suspended launches", troubles: true, wedges: true, act: func(s *simulation, group *autoscaling.Group, _ *autoscaling.Instance) {
		group.Suspend(autoscaling.Launch)
		s.After(time.Minute, func() { group.Resume(autoscaling.Launch) })
	}},
}

func (s *simulation) drawOutsiders() {
	for range s.IntN(3) {
		drawn, after := outsiders[s.IntN(len(outsiders))], s.seconds(100+40*s.size)
		s.drew("%s after %s", drawn.name, after)
		s.After(after, func() {
			instances := s.group().Instances()
			if s.calm || len(instances) == 0 || !s.CloudFormation.Busy() {
				return
			}
			s.troubled, s.mayWedge = s.troubled || drawn.troubles, s.mayWedge || drawn.wedges
			drawn.act(s, s.group(), instances[s.IntN(len(instances))])
		})
	}
	if s.oneIn(8) {
		delay := s.seconds(200)
		s.drew("a sibling fails after %s", delay)
		s.doomed = true
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: delay, Fail: "no"})
	}
}
