package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// This file words what people read: notes, the reason for a failure, and events.

func noteSkipped(t *tick) {
	if len(t.Skipped) > 0 {
		t.note("skipped %s, protected or on standby: %s", spec.Count(len(t.Skipped), "stale instance"), t.Skipped)
	}
}

// shortOfServing is empty unless more is missing than churn explains.
func shortOfServing(t *tick) string {
	serving, desired := t.group.Instances.Capacity(fleet.Instance.Serving), t.group.Desired
	if serving >= desired-fleet.ChurnAllowance(desired) {
		return ""
	}
	return fmt.Sprintf("a capacity of %d serves, of %d", serving, desired)
}

func noteLeftovers(t *tick) {
	noteSkipped(t)
	noteForeign(t)
}

func noteForeign(t *tick) {
	if foreign := t.refresh.foreign; foreign != nil {
		t.note("someone else's instance refresh, %s, is still running", foreign.ID)
	}
}

const blindNote = "untested: nothing can tell that the application works, so a broken release would be green too; " +
	"add a target group, an EC2 application status check, Readiness, an alarm or a gate"

func rollsBlind(group *fleet.Group, options spec.Options) bool {
	return group.Blind() && len(options.Alarms) == 0 && !slices.ContainsFunc(options.Steps, spec.Step.IsGated)
}

func noteUntested(t *tick) {
	switch from := t.rollout.UntestedFrom; {
	case from > 1:
		t.note("the group lost all its capacity, so nothing was tested from step %d on, and the release is untested", PositionAt(t.rollout, from-1).Step)
	case t.group.Desired == 0:
		t.note("the group has no capacity, so nothing was tested")
	case from == 1:
		t.note("skipped instances fill the group, so nothing was tested")
	}
	if forgiven := t.rollout.Watch.FailedInstances; len(forgiven) > 0 {
		t.note("%s failed within FailureBudget, such as %s", spec.Count(len(forgiven), "new instance"), forgiven[0].Instance)
	}
	if templates := t.group.Target.Templates(); len(templates) > 1 && t.group.Desired > 0 {
		for _, template := range templates {
			if !slices.ContainsFunc(t.Staying, func(i fleet.Instance) bool { return i.Template.ID == template.ID }) {
				t.note("untested: no instance runs launch template %s", fleet.VersionKey(template))
			}
		}
	}
	if t.rollout.Kind == spec.Release && t.rollout.UntestedFrom == 0 && t.group.Desired > 0 && rollsBlind(t.group, t.rollout.Options) {
		t.note("%s", blindNote)
	}
	for _, untested := range t.group.Untested {
		t.note("untested: %s", untested)
	}
	for _, name := range t.kind().alarms(t.rollout) {
		if alarm, exists := t.seen.Alarms[name]; exists && alarm.State != fleet.AlarmOK {
			t.note("untested: alarm %s is in %s", name, alarm.State)
		}
	}
}

// noteAnomaly names the first only, so that many cannot crowd out other notes.
func noteAnomaly(t *tick) {
	if len(t.rollout.Watch.Anomalous) == 0 || failsOnAnomaly(t.rollout) || t.rollout.AnomalyNoted {
		return
	}
	if found := t.view().StayedAnomalous(); found != nil {
		t.note("%s: %s", found.Instance, found.Cause)
		t.rollout.AnomalyNoted = true
	}
}

func noteBeyond(t *tick) {
	if most := t.rollout.MostBeyond; most > 0 {
		t.note("a scale-out, lost instances or an earlier attempt put the release on a capacity of %d beyond the share of a step that had not passed", most)
	}
}

func progressOf(r *spec.Rollout, now time.Time) string {
	if r.Phase == spec.Preparing {
		return "nothing was replaced in this attempt"
	}
	return kindOf(r).progress(r, now.Sub(r.StartedAt))
}

func replacedSoFar(r *spec.Rollout, elapsed time.Duration) string {
	return fmt.Sprintf("%d of %s replaced after %s", r.Replaced(), spec.Count(r.ToReplace, "instance"), spec.Span(elapsed))
}

// UnreachableReason is the stack event's text for a handler that never got to the record.
func UnreachableReason(name, message string) string {
	return reasonOf(&spec.Rollout{Name: name, Failure: unreachable(message)})
}

// reasonOf words a failure for the stack event, where it must stand on its own. It is empty if there is none.
func reasonOf(r *spec.Rollout) string {
	if r == nil || r.Failure == nil {
		return ""
	}
	var reason strings.Builder
	sentence := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&reason, "%s: %s. ", label, strings.TrimRight(text, ". "))
		}
	}
	noun, then := kindOf(r).reason(r)
	sentence(fmt.Sprintf("%s of %s failed (%s)", noun, spec.Plain(r.Name, 100), r.Failure.Code), r.Failure.Cause)
	sentence("Instance", r.Failure.Instance)
	sentence("Message", r.Failure.Message)
	sentence("Progress", r.Failure.Progress)
	sentence("What to do", r.Failure.Fix)
	sentence("Then", then)
	return strings.TrimSpace(reason.String())
}

// announce sends an event. Without a cause of its own, it says why instances are being replaced.
func announce(t *tick, eventType spec.EventType, cause string) {
	r, at := t.rollout, PositionOf(t.rollout)
	event := spec.Event{
		Type:     eventType,
		StackID:  r.StackID,
		Group:    t.record.Group,
		Name:     r.Name,
		Rollout:  r.ID,
		Rollback: r.Kind == spec.Rollback,
		Step:     at.Step,
		Steps:    at.Steps,
		Percent:  at.Percent,
		Replaced: r.Replaced(),
		Stale:    r.Stale,
		Seconds:  int(t.now.Sub(r.StartedAt) / time.Second),
		Cause:    cmp.Or(cause, strings.Join(r.Why, "; ")),
		Notes:    r.Notes,
		Release:  r.Options.Release, PreviousRelease: r.From,
	}
	if r.Outcome == spec.Failed {
		event.Code = string(r.Failure.Code)
	}
	if r.Outcome == spec.NotRestored {
		event.Code = string(spec.CodeNotRestored)
	}
	event.Summary = summaryOf(event, r)
	t.effects.Events = append(t.effects.Events, event)
}

// maxSummary fits a line of chat.
const maxSummary = 400

// inertInChat is for rules, which put a value into JSON unescaped, and for chat, which makes mentions and links of it.
var inertInChat = strings.NewReplacer(`"`, "'", `\`, "＼", "<", "‹", "@", "＠", "](", "] (")

func summaryOf(event spec.Event, r *spec.Rollout) string {
	what := "the rollout"
	if event.Release != "" {
		what = "release " + event.Release
	}
	var news string
	switch took := spec.Span(time.Duration(event.Seconds) * time.Second); {
	case event.Type == spec.EventStarted:
		news = fmt.Sprintf("%s has started, to replace %s (%s)", what, spec.Count(r.ToReplace, "instance"), event.Cause)
	case event.Type == spec.EventStepCompleted:
		news = fmt.Sprintf("%s passed step %d of %d (%d%%)", what, event.Step, event.Steps, event.Percent)
	case event.Type == spec.EventSucceeded:
		news = fmt.Sprintf("%s succeeded, with %s replaced in %s", what, spec.Count(event.Replaced, "instance"), took)
		if len(r.Notes) > 0 {
			news += ". Notes: " + strings.Join(r.Notes, "; ")
		}
	case event.Type == spec.EventOrder:
		news = what + ": " + event.Cause
	case event.Type == spec.EventRolledBack:
		news = fmt.Sprintf("rolled back to %s in %s, since %s", cmp.Or(event.Release, "the previous release"), took, event.Cause)
	case r.Outcome == spec.NotRestored:
		news = "NOT RESTORED: " + event.Cause
	case event.Rollback:
		news = "the rollback FAILED: " + r.Failure.Cause
	default:
		news = what + " FAILED: " + r.Failure.Cause
	}
	return spec.Plain(inertInChat.Replace(fmt.Sprintf("%s/%s: %s", spec.StackName(event.StackID), event.Name, news)), maxSummary)
}

// label is the release's name as it may be shown. A token can resolve to anything.
func label(properties spec.Properties) string {
	return spec.Plain(properties.Options.Release, spec.MaxLabel)
}
