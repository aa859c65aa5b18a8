package scenario_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// release is a version of the application. Its launches from first to last, counted from 1, have the flaw.
type release struct {
	name              string
	flaw              ec2.Behaviour
	first, last       int
	launches          int
	boot, termination time.Duration
	// hasFailed is set once a rollout of it has, until it passes.
	hasFailed bool
}

const forEver = math.MaxInt

var worseMetrics = ec2.Behaviour{Worse: map[string]float64{ec2.EveryMetric: 200}}

// flawed tells whether a deploy may fail for the release. One bad host, or a passing launch error, must not fail any.
func (r *release) flawed() bool { return r.last == forEver }

// alwaysFails tells whether no instance of the release ever serves.
func (r *release) alwaysFails() bool {
	return r.flawed() && r.first == 1 && (r.flaw.NeverHealthy || r.flaw.LaunchError != "")
}

func misbehaves(b ec2.Behaviour) bool {
	return b.NeverHealthy || b.CrashAfter > 0 || b.Worse != nil || b.Anomalous || b.Unpublished
}

func (r *release) breakAll() { r.flaw, r.first, r.last = ec2.Behaviour{NeverHealthy: true}, 1, forEver }

func (r *release) runsOn(instance *autoscaling.Instance) bool { return releaseOf(instance) == r.name }

// cure mends what made the release fail, and has its bad instances launched again.
func (r *release) cure(groups []*autoscaling.Group) {
	r.last = 0
	for _, group := range groups {
		for _, instance := range group.Instances() {
			if r.runsOn(instance) && misbehaves(instance.Machine().Behaviour) {
				instance.Interrupt()
			}
		}
	}
}

// quickBoot keeps a seed short.
const quickBoot = 15 * time.Second

func (s *simulation) newRelease() *release {
	drawn := &release{name: fmt.Sprint("v", len(s.releases)+1), boot: quickBoot, termination: quickBoot / 2}
	s.releases = append(s.releases, drawn)
	return drawn
}

func (s *simulation) behave(launch ec2.Launch) (behaviour ec2.Behaviour) {
	for _, drawn := range s.releases {
		if strings.HasSuffix(strings.TrimSpace(launch.UserData), "serve "+drawn.name) || strings.Contains(launch.UserData, "serve "+drawn.name+"\n") {
			if drawn.launches++; drawn.launches >= drawn.first && drawn.launches <= drawn.last {
				behaviour = drawn.flaw
				if drawn == s.stable.release && drawn.flawed() && s.stack().Status == cfn.UpdateRollbackInProgress {
					s.AllowWedge("the rollback launched a bad instance of the release that it returns to")
				}
			}
			behaviour.BootTime, behaviour.ResumeTime, behaviour.TerminationHookTime = drawn.boot, quickBoot/2, drawn.termination
		}
	}
	return behaviour
}

func (s *simulation) drawRelease() *release {
	r := s.newRelease()
	r.flaw = ec2.Behaviour{NeverHealthy: true}
	if s.hooked {
		r.flaw.LaunchHook = ec2.Abandon
	}
	someLaunch := 1 + s.IntN(max(s.group().Desired(), 1))
	switch s.IntN(12) {
	case 0, 1:
		r.first, r.last = 1, forEver
	case 2:
		r.first, r.last = someLaunch, forEver
	case 3:
		r.flaw, r.first, r.last = ec2.Behaviour{LaunchError: ec2.DeniedKMSKey}, 1, forEver
	case 4:
		r.flaw, r.first, r.last = ec2.Behaviour{LaunchError: ec2.InsufficientCapacity}, 1, 1
	case 5:
		r.first, r.last = someLaunch, someLaunch
	case 6:
		r.flaw, r.first, r.last = ec2.Behaviour{CrashAfter: 30*time.Second + s.seconds(360)}, 1, forEver
	case 7, 8:
		if s.measured {
			r.flaw, r.first, r.last = []ec2.Behaviour{worseMetrics, worseMetrics, {Anomalous: true}, {Unpublished: true}}[s.IntN(4)], 1, forEver
		}
	}
	if s.longWait > 0 {
		// Mostly minutes, and now and then nearly all that is allowed.
		wait := func() time.Duration {
			return time.Duration(math.Pow(s.Float64(), 3) * float64(s.longWait-5*time.Minute))
		}
		r.boot, r.termination = quickBoot+wait().Truncate(time.Second), quickBoot+wait().Truncate(time.Second)
	}
	s.drew("%s boots in %s and ends in %s", r.name, r.boot, r.termination)
	if r.last > 0 {
		s.drew("its launches %d to %d are %+v", r.first, min(r.last, 9999), r.flaw)
	}
	return r
}

// answerGates has gates dither, break and refuse.
func (s *simulation) answerGates() {
	s.Check = func(string, gate.Event) (gate.Answer, error) {
		switch e := s.current; {
		case e.calm:
		case s.oneIn(4):
			return gate.Answer{Verdict: gate.NotYet}, nil
		case s.oneIn(8):
			return gate.Answer{}, errors.New("flaky")
		case s.oneIn(8):
			// A refusal whose reply is lost is asked again, so it does not doom the release.
			e.troubled = true
			return gate.Answer{Verdict: gate.Fail}, nil
		}
		return gate.Answer{Verdict: gate.Pass}, nil
	}
	decided := map[string]bool{}
	s.OnApproval(func(approval scenario.Approval) {
		if !decided[approval.Ticket] {
			decided[approval.Ticket] = true
			refused := !s.current.calm && s.oneIn(8)
			s.current.refused, s.current.troubled = s.current.refused || refused, s.current.troubled || refused
			// The table is gone if the deploy that made it has been rolled back.
			_ = s.Decide(sim.Administrator, approval, spec.Decision{Approved: !refused})
		}
	})
}

// watchGroupRollbacks is for a wedge in the group's own resource, which a stock group would have too.
func (s *simulation) watchGroupRollbacks() {
	s.OnEvent = func(event cfn.Event) {
		if s.stable.release.boot > time.Hour && s.stack().Status == cfn.UpdateRollbackInProgress && event.Status.Failed() &&
			s.stack().Resource(event.LogicalID) != nil && s.stack().Resource(event.LogicalID).Type == groupType {
			s.AllowWedge("the old release boots for longer than CloudFormation waits for a group")
		}
	}
}
