package scenario

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/stepfunctions"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// readDelay is how old the handler's view may be when it acts: a poll and a stale read.
const readDelay = 45 * time.Second

func (s *Scenario) checkAnswer(leg *Leg) {
	switch leg.Outcome {
	case cloudformation.TimedOut, cloudformation.Malformed:
		s.violate("P6", "the %s of %s %s", leg.Type, leg.LogicalID, leg.Outcome)
	case cloudformation.Failed:
		if reason := leg.Answers[0].Reason; !strings.Contains(reason, "What to do") && !strings.Contains(reason, "nothing was replaced") {
			s.violate("P4", "the reason does not say what to do: %s", reason)
		}
	case cloudformation.Succeeded:
		group := s.groups[leg.Spec.Group]
		if group == nil || leg.Type == cloudformation.Delete {
			return
		}
		if data := leg.Answers[0].Data; data[spec.AttrOutcome] != "" {
			group.data = data
		}
	}
}

// checkSettled judges each group by how its stack's operation ended.
func (s *Scenario) checkSettled() {
	for _, group := range s.AutoScaling.Groups() {
		g := s.groups[group.Name]
		if g == nil || g.leg == nil || g.leg.Issued.Before(s.span.began) {
			continue
		}
		switch stack := s.CloudFormation.Stack(g.leg.StackID); {
		case stack.Status.Green():
			g.checkGreen()
		case stack.Status == cloudformation.UpdateRollbackComplete:
			g.checkRestored()
		}
	}
}

func (g *watched) checkGreen() {
	s, properties := g.scenario, g.leg.Spec
	outcome, notes := spec.Outcome(g.data[spec.AttrOutcome]), g.data[spec.AttrNotes]
	if pin, wanted := g.Pin(), properties.Launch.Templates[0]; pin.Version != wanted.Version {
		s.violate("P7", "the group launches version %s, and the template says %s", pin.Version, wanted.Version)
	}
	if outcome == spec.Frozen && bool(properties.Options.Freeze) {
		return
	}
	if _, closed := s.firstClosedGate(g.Name, properties.Options.Waves); closed && !g.operation.converged && g.Desired() > 0 && !strings.Contains(notes, "nothing was tested") {
		s.violate("P1", "green, but a gate has not passed")
	}
	skipped := strings.Contains(notes, "skipped")
	for _, instance := range g.Instances() {
		ignorable := instance.Protected() && properties.Options.ScaleInProtectedInstances == spec.Ignore ||
			instance.State() == autoscaling.Standby && properties.Options.StandbyInstances == spec.Ignore
		if reported := ignorable && skipped; g.stale(instance, properties.Launch) && !reported {
			s.violate("P1", "green, but %s is stale (version %d, %s)", instance.ID, instance.Launch.Version, instance.State())
		}
		if ours(instance.Launched.Refresh) && instance.Launched.At.After(g.operation.began) && !instance.Warm() && !g.lives[instance].everServed && g.Balanced() {
			s.violate("P1", "green, but replacement %s never served", instance.ID)
		}
	}
}

func (g *watched) checkRestored() {
	s := g.scenario
	if g.leg.Outcome == cloudformation.Failed && g.leg.Type == cloudformation.Delete {
		// The stack's events say what was left.
		return
	}
	if !g.operation.asked {
		// The deploy failed before it reached the rollout, which is a documented limit.
		return
	}
	if g.forward() {
		// No leg was asked to undo anything, which is right only if none had begun.
		if record := s.Record(g.Name); record == nil || !record.Change.Touched {
			return
		}
	}
	if record := s.Record(g.Name); record != nil && slices.ContainsFunc(record.Rollout.Notes, func(note string) bool {
		return strings.Contains(note, "the rollback left") || strings.Contains(note, "skipped")
	}) {
		return
	}
	pinned := []spec.Template{{ID: g.Pin().LaunchTemplateID, Version: g.Pin().Version}}
	if g.leg.Type == cloudformation.Update && g.leg.Rollback {
		pinned = append(pinned, g.leg.Spec.Launch.Templates...)
	}
	for _, instance := range g.Instances() {
		restored := slices.ContainsFunc(pinned, func(template spec.Template) bool { return g.launchedAs(instance, template) })
		if by := instance.Launched.Refresh; by != nil && !ours(by) && by.Status().Active() {
			// What someone else's refresh goes on launching is not the deploy's.
			continue
		}
		if !restored && instance.Launch.TemplateID != "" && instance.Launched.At.After(g.operation.began) && !bool(g.leg.Spec.Options.Freeze) {
			s.violate("P5", "rolled back, but %s runs version %d", instance.ID, instance.Launch.Version)
		}
	}
}

func (s *Scenario) checkNothingLeft() {
	for _, group := range s.AutoScaling.Groups() {
		if refresh := group.ActiveRefresh(); ours(refresh) && refresh.Status() != autoscaling.Cancelling {
			s.violate("P7", "our instance refresh is still %s", refresh.Status())
		}
	}
	for _, execution := range s.StepFunctions.Executions() {
		if execution.Status != stepfunctions.Succeeded && execution.Status != stepfunctions.Aborted && !execution.Started.Before(s.span.began) {
			s.violate("P6", "an execution is %s: %s %s", execution.Status, execution.Error, execution.Cause)
		}
	}
	for _, line := range s.Lambda.Output() {
		if strings.HasPrefix(line, "panic: ") {
			s.violate("P6", "the handler had a %s", line)
		}
	}
}

func (g *watched) checkRefresh(refresh *autoscaling.Refresh) {
	if g.leg == nil {
		return
	}
	if refresh.Status() == autoscaling.Cancelling && refresh.CancelledBy == autoscaling.ByAPI && !ours(refresh) &&
		g.leg.Spec.Options.OnConflict != spec.ConflictCancel && !g.raced(refresh) {
		g.scenario.violate("P7", "we cancelled someone else's instance refresh")
	}
}

// raced tells whether the refresh began just as ours ended, the race that Cancel's lack of an id leaves open.
func (g *watched) raced(refresh *autoscaling.Refresh) bool {
	return slices.ContainsFunc(g.Refreshes(), func(earlier *autoscaling.Refresh) bool {
		return ours(earlier) && g.scenario.World.Now().Sub(earlier.EndedAt()) < readDelay && earlier != refresh
	})
}

// checkLaunch sees that a refresh of ours stays within the step whose gates have not passed.
func (g *watched) checkLaunch(instance *autoscaling.Instance) {
	if !ours(instance.Launched.Refresh) || !g.forward() || instance.Launched.Refresh.RequestedAt.Before(g.operation.began) {
		return
	}
	wave, closed := g.scenario.firstClosedGate(g.Name, g.leg.Spec.Options.Waves)
	if !closed || wave.Percent == 100 {
		return
	}
	replacements := 0
	for _, other := range g.Instances() {
		if ours(other.Launched.Refresh) && other != instance && other.Launch.Version == instance.Launch.Version {
			replacements += other.Weight
		}
	}
	// A refresh takes whole percentages.
	most := g.operation.mostDesired
	if allowed := (int(wave.Percent)*most+99)/100 + most/100; replacements >= allowed {
		g.scenario.violate("gates hold", "%s is replacement %d of %d, past the closed gate at %d%%", instance.ID, replacements+1, most, wave.Percent)
	}
}

func (g *watched) checkTermination(instance *autoscaling.Instance, seen *life) {
	s, ended := g.scenario, instance.Ended
	if g.leg == nil {
		return
	}
	if ended.Reason == autoscaling.ForRequest && ended.WasServing && s.World.Now().Sub(seen.servingSince) > readDelay {
		s.violate("P3", "we terminated %s, which served", instance.ID)
	}
	if !ours(ended.Refresh) {
		return
	}
	if g.forward() && g.operation.converged && instance.Launched.At.Before(g.operation.began) {
		s.violate("P2", "nothing was stale, but we replaced %s", instance.ID)
	}
	preferences := ended.Refresh.Preferences
	if !g.forward() && bool(*preferences.SkipMatching) && !s.World.Readings.RollbackMakesVersion &&
		ended.Refresh.RequestedAt.After(g.leg.Issued) && strconv.Itoa(instance.Launch.Version) == g.Pin().Version && instance.Launch.TemplateID == g.Pin().LaunchTemplateID {
		s.violate("P5", "the rollback replaced %s, which ran the release that it restores", instance.ID)
	}
	if g.forward() && ended.WasServing && !g.operation.proven && g.Balanced() {
		g.operation.lost += instance.Weight
		spread := preferences.MaxHealthyPercentage.Or(100) - preferences.MinHealthyPercentage.Or(0)
		if batch := max((spread*g.operation.mostDesired+99)/100, instance.Weight); g.operation.lost > batch {
			s.violate("P3", "%d of capacity was traded for instances that never served, and a batch is %d", g.operation.lost, batch)
		}
	}
}
