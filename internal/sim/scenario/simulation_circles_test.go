package scenario_test

import (
	"slices"
	"time"

	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
)

// A seed that circles tries what the record remembers. A few releases come back again and again, frozen or not and
// with either trigger, while the group fills with whatever is pinned.

// mostCircled is how many releases such a seed has.
const mostCircled = 4

// drawGatedDesign prefers a comparison, which rests on most of what is remembered.
func (s *simulation) drawGatedDesign(designs []design) design {
	compares := !s.oneIn(4)
	fitting := slices.DeleteFunc(slices.Clone(designs), func(d design) bool { return d.slow() || d.compares != compares })
	return fitting[s.IntN(len(fitting))]
}

func (s *simulation) drawReturn() deployment {
	next := s.stable
	switch drawn := s.IntN(mostCircled + 1); {
	case drawn == mostCircled:
	case drawn < len(s.releases):
		next.release = s.releases[drawn]
	case s.measured && s.oneIn(2):
		next.release = s.newRelease()
		next.release.flaw, next.release.first, next.release.last = worseMetrics, 1, forEver
		s.drew("%s has worse metrics", next.release.name)
	default:
		next.release = s.drawRelease()
	}
	next.frozen, next.reshaped = s.oneIn(3), next.reshaped != s.oneIn(4)
	s.drew("%s, again or for the first time", next.release.name)
	return next
}

// drawTurnover has the group replace some of its instances, or all, between two deploys.
func (s *simulation) drawTurnover() {
	if !s.stable.frozen && s.stack().Status != cfn.UpdateFailed || s.oneIn(3) {
		return
	}
	instances := s.group().Instances()
	instances = instances[:min(1+s.IntN(2*len(instances)+1), len(instances))]
	s.drew("the group replaces %d instances", len(instances))
	for _, instance := range instances {
		if !instance.Warm() {
			instance.Interrupt()
		}
	}
	s.RunFor(10 * time.Minute)
}
