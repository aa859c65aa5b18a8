package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// survey sorts a group's instances by what the rollout wants of them.
type survey struct {
	judge Judge
	// outgoing are to be replaced, warm pool and standby included. skipped would be, but the user said to ignore them.
	outgoing, skipped instances
	// draining are outgoing instances that have begun to leave.
	draining instances
	// staying are the live instances that are not outgoing, and departing those of them that have begun to leave.
	staying, departing instances
	// fresh are those of staying that are not bystanders.
	fresh      instances
	bystanders map[string]bool
	warm       instances
	stale      int
	why        []string
}

// maxWhy keeps a fleet of many versions from filling the record.
const maxWhy = 8

func surveyOf(record *spec.Record, seen Observation) survey {
	rollout := record.Rollout
	s := survey{judge: Judge{seen.Group.Target, seen.Versions, record.ReplaceBefore}}
	if rollout.Kind == spec.Rollback && !record.Change.TriggeredAt.IsZero() {
		s.judge.ReplaceBefore = record.Change.ReplaceBefore
	}
	protected, standby := handling(record)
	for _, instance := range seen.Group.Instances {
		why := s.judge.Stale(instance)
		unwanted := len(why) > 0
		if rollout.Kind == spec.Rollback {
			unwanted = broughtIn(record, instance, unwanted)
		}
		if instance.Stage != Leaving && (unwanted || len(why) > 0) {
			s.stale++
		}
		switch {
		case unwanted && instance.Stage == Leaving:
			s.draining = append(s.draining, instance)
		case unwanted && (instance.Protected && protected == spec.Ignore || instance.Stage == Standby && standby == spec.Ignore):
			s.skipped = append(s.skipped, instance)
		case unwanted:
			s.outgoing = append(s.outgoing, instance)
			s.explain(why)
		case instance.Stage == Leaving:
			s.departing = append(s.departing, instance)
		case instance.Stage == Warm:
			s.warm = append(s.warm, instance)
		case instance.Live():
			s.staying = append(s.staying, instance)
		}
	}
	s.setAside(rollout.Watch.Bystanders)
	return s
}

func (s *survey) setAside(bystanders []string) {
	s.bystanders = make(map[string]bool, len(bystanders))
	for _, id := range bystanders {
		s.bystanders[id] = true
	}
	s.fresh = s.staying.where(func(i Instance) bool { return !s.bystanders[i.ID] })
}

func (s *survey) bystanding() int {
	return s.staying.capacity(func(i Instance) bool { return s.bystanders[i.ID] })
}

func (s *survey) explain(why []string) {
	for _, reason := range why {
		if len(s.why) < maxWhy && !slices.Contains(s.why, reason) {
			s.why = append(s.why, reason)
		}
	}
}

// broughtIn tells whether the instance runs what a rollback is undoing.
func broughtIn(record *spec.Record, instance Instance, stale bool) bool {
	change := record.Change
	if details := instance.Details; details != nil && !change.TriggeredAt.IsZero() &&
		!details.LaunchedAt.Before(change.TriggeredAt) && details.LaunchedAt.Before(record.ReplaceBefore) {
		return true
	}
	return stale && pins(change.Templates, instance.Template)
}

// handling returns the choices for protected and standby instances. A rollback always has one, so that it cannot be refused.
func handling(record *spec.Record) (protected, standby spec.Handling) {
	options := record.Rollout.Options
	protected, standby = options.ScaleInProtectedInstances, options.StandbyInstances
	if record.Rollout.Kind != spec.Rollback {
		return protected, standby
	}
	choose := func(own, failed spec.Handling) spec.Handling {
		for _, choice := range []spec.Handling{own, failed} {
			if choice != "" && choice != spec.Wait {
				return choice
			}
		}
		return spec.Ignore
	}
	return choose(protected, record.Change.Protected), choose(standby, record.Change.Standby)
}

type instances []Instance

func (list instances) where(keep func(Instance) bool) instances {
	var kept instances
	for _, instance := range list {
		if keep(instance) {
			kept = append(kept, instance)
		}
	}
	return kept
}

// capacity sums the weights of the instances that count.
func (list instances) capacity(counts func(Instance) bool) int {
	total := 0
	for _, instance := range list {
		if counts(instance) {
			total += instance.Weight
		}
	}
	return total
}

// String names the first few.
func (list instances) String() string {
	const named = 5
	var ids []string
	for _, instance := range list[:min(len(list), named)] {
		ids = append(ids, instance.ID)
	}
	if len(list) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ", "), len(list)-named)
	}
	return strings.Join(ids, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
