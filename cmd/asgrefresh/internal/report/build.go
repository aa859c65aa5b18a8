package report

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/estimate"
	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/stacks"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Facts are all that was read about one group.
type Facts struct {
	Group  stacks.Group
	Record *spec.Record
	Seen   fleet.Observation
	// History is newest first, beginning with the record's own rollout.
	History []spec.Rollout
	// WholeHistory is read for a plan, where the handler would read it.
	WholeHistory []spec.Rollout
	// Drain is the longest deregistration delay of its target groups.
	Drain   time.Duration
	Setback *Setback
	// EarlyOrders are for the next rollout. Deploying is when the running deploy began, if one is running.
	EarlyOrders []spec.Order
	Deploying   time.Time
}

// StatusOf reports a group's fleet, and those of its rollouts that are listed.
func StatusOf(facts Facts, listed []spec.Rollout, now time.Time) GroupStatus {
	status := GroupStatus{Path: facts.Group.Path, Name: facts.Group.Name, Versions: []Version{}, Instances: []Instance{}, Rollouts: []Rollout{}, Setback: facts.Setback}
	group := facts.Seen.Group
	status.Expedites = WaitingExpedites(facts.EarlyOrders, cmp.Or(facts.Deploying, now))
	for _, r := range listed {
		described := rolloutOf(r, now)
		if described.Paused() {
			described.FinishBy = rollout.EndsAt(&spec.Record{Owner: facts.Record.Owner, Rollout: &r}).At.UTC().Truncate(time.Second)
		} else if r.Phase == spec.Rolling && group != nil {
			described.Left = EstimateOf(estimate.Of(asRunning(r, facts.Record.Refresh), group, facts.History, facts.Drain, now))
		}
		if described.Ticket != "" {
			described.DecideBy = rollout.GateDeadline(&spec.Record{Owner: facts.Record.Owner, Rollout: &r}).At.UTC().Truncate(time.Second)
		}
		status.Rollouts = append(status.Rollouts, described)
	}
	if group == nil {
		return status
	}
	status.Exists, status.Desired = true, group.Desired
	versions := map[string]*Version{}
	version := func(template spec.Template, configuration string) *Version {
		key := fleet.VersionKey(template)
		if versions[key+configuration] == nil {
			versions[key+configuration] = &Version{Template: cmp.Or(template.ID, configuration), Version: template.Version, Image: facts.Seen.Versions[key].ImageID}
		}
		return versions[key+configuration]
	}
	for _, template := range group.Target.Templates() {
		version(template, "").Target = true
	}
	standard := fleet.Standard{Target: group.Target, Versions: facts.Seen.Versions, ReplaceBefore: facts.Record.ReplaceBefore}
	held := fleet.Among(facts.Record.Holds.Held)
	for _, member := range group.Instances {
		instance := Instance{
			ID: member.ID, Version: member.Template.Version, Zone: member.Zone, State: member.State, Health: member.Condition(), Symptom: member.Symptom(),
			Serving: member.Serving(), Warm: member.Stage == fleet.Warm, Leaving: member.Stage == fleet.Leaving,
			Held: held(member) && member.Stage != fleet.Leaving, Stale: Reasons(standard.Stale(member), nil),
		}
		instance.New = rollout.RunsLatestRelease(facts.Record, standard, member)
		status.Instances = append(status.Instances, instance)
		if instance.Leaving {
			continue
		}
		own := version(member.Template, member.LaunchConfiguration)
		own.Instances++
		if instance.Serving {
			own.Serving++
			status.Serving++
		}
		if len(instance.Stale) > 0 {
			own.Stale++
			status.Stale++
		}
	}
	for _, own := range versions {
		status.Versions = append(status.Versions, *own)
	}
	slices.SortFunc(status.Versions, newestFirst)
	return status
}

// asRunning gives a rollback the batch of its refresh, which is usually larger than its options say.
func asRunning(r spec.Rollout, refresh *spec.OwnRefresh) *spec.Rollout {
	if r.Kind == spec.Rollback && refresh != nil && refresh.Rollout == r.ID {
		r.Options.MinHealthyPercentage = new(spec.Number(refresh.Preferences.MinHealthy))
		r.Options.MaxHealthyPercentage = new(spec.Number(refresh.Preferences.MaxHealthy))
	}
	return &r
}

func newestFirst(a, b Version) int {
	first, _ := strconv.Atoi(a.Version)
	second, _ := strconv.Atoi(b.Version)
	return cmp.Or(cmp.Compare(a.Template, b.Template), cmp.Compare(second, first), cmp.Compare(a.Version, b.Version))
}

// EstimateOf reports an estimate.
func EstimateOf(expected estimate.Estimate) *Estimate {
	return &Estimate{Seconds: int(expected.Left / time.Second), PastRollouts: expected.Rollouts}
}

func rolloutOf(r spec.Rollout, now time.Time) Rollout {
	described := Rollout{
		ID: r.ID, Kind: Kind(strings.ToLower(string(r.Kind))), State: State(strings.ToLower(cmp.Or(string(r.Outcome), string(r.Phase)))),
		StartedAt: r.StartedAt.UTC().Truncate(time.Second), EndedAt: r.EndedAt.UTC().Truncate(time.Second),
		Seconds:  max(0, int(cmp.Or(r.EndedAt, now).Sub(r.StartedAt)/time.Second)),
		Replaced: r.Replaced() + r.Collateral - r.CollateralLeft, ToReplace: r.ToReplace + r.Collateral, Beyond: r.Beyond,
		Why: Reasons(r.AllReasons(), nil), Notes: cleanAll(r.Notes), Undoes: r.Undoes, Waiting: r.Waiting, Decisions: []Decision{},
	}
	if r.Outcome.Succeeded() {
		// It was done before a refresh came to these.
		described.ToReplace -= r.CollateralLeft
	}
	switch r.Outcome {
	case spec.RolledBack:
		described.State = StateRolledBack
	case spec.NotRestored:
		described.State, r.Failure = StateNotRestored, cmp.Or(r.Failure, notRestored(r))
	}
	at := rollout.PositionOf(&r)
	described.Step, described.Steps, described.Percent, described.Baking = at.Step, at.Steps, at.Percent, at.InBake && r.Phase == spec.Rolling
	state := rollout.StateOf(&spec.Record{Rollout: &r})
	described.CountingDown = state == rollout.Pausing || state == rollout.Baking
	_, described.Ticket = rollout.AwaitedApproval(&r)
	described.addPeople(r)
	if f := r.Failure; f != nil {
		described.Waiting = ""
		described.Failure = &Failure{string(f.Code), f.Cause, f.Instance, f.Message, f.Progress, f.Fix, f.At.UTC().Truncate(time.Second)}
	}
	return described
}

// notRestored stands in for a failure, which such a rollback has only if it also met an obstacle.
func notRestored(r spec.Rollout) *spec.Failure {
	return &spec.Failure{
		Code: spec.CodeNotRestored, Cause: "the fleet is not as it was before the deploy", At: r.EndedAt,
		Fix: "remove what the note names, or deploy the last good release",
	}
}

// lastFailure finds the newest. A rollback that only fell short gives way to the failure that it undid, which has the evidence.
func lastFailure(history []spec.Rollout) int {
	for i, r := range history {
		undidFailure := i+1 < len(history) && history[i+1].Outcome == spec.Failed
		if r.Failure != nil || r.Outcome == spec.NotRestored && !undidFailure {
			return i
		}
	}
	return -1
}

// pointerToExplain is the part of a fix that is for readers of the stack's event.
var pointerToExplain = regexp.MustCompile("(;|, for which) `asgrefresh explain` has the evidence")

// LastFailureOf reports the newest failure in a group's history.
func LastFailureOf(group stacks.Group, history []spec.Rollout, now time.Time) GroupFailure {
	last := GroupFailure{Path: group.Path, Name: group.Name, Since: []Rollout{}}
	at := lastFailure(history)
	if last.MetricGates = metricGatesOf(history, at); at < 0 {
		return last
	}
	last.Rollout = new(rolloutOf(history[at], now))
	last.Rollout.Failure.Fix = pointerToExplain.ReplaceAllString(last.Rollout.Failure.Fix, "")
	for _, later := range slices.Backward(history[:at]) {
		last.Since = append(last.Since, rolloutOf(later, now))
	}
	if failure := history[at].Failure; failure != nil && failure.Evidence != nil {
		last.Evidence = EvidenceOf(failure.Evidence)
	}
	return last
}

// EvidenceOf reports evidence.
func EvidenceOf(gathered *spec.Evidence) *Evidence {
	evidence := &Evidence{cleanAll(gathered.Activities), cleanAll(gathered.Instances), cleanAll(gathered.Hooks), []string{}}
	if console := strings.Trim(gathered.Console, "\r\n"); console != "" {
		evidence.Console = cleanAll(strings.Split(console, "\n"))
	}
	return evidence
}
