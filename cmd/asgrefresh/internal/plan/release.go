package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/report"
	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/resolve"
	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/stacks"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// labelOf shows a label that only the deploy can resolve as what it depends on.
func labelOf(side *resolve.Side, chain *stacks.Chain) string {
	if chain == nil {
		return ""
	}
	if label := side.Property(chain.Legs[0], "Options", "Release"); resolve.IsText(label) {
		return spec.Plain(fmt.Sprint(label), spec.MaxLabel)
	}
	return ""
}

// preview has the handler plan, with the orders that wait. It counts on a fast return only for a release that is known in full.
func (p *prediction) preview(facts report.Facts, proposal rollout.Proposal, seen fleet.Observation, now time.Time) rollout.Planned {
	record := *facts.Record
	if digests, known := p.triggerDigests(); known && proposal.Triggered {
		// With their real values, the release can be found in the ledger. Every instance that exists now predates them.
		proposal.Triggered, record.TriggerDigests, record.ReplaceBefore = false, digests, now.Add(2*time.Second)
	}
	if !p.knowsRelease() {
		proposal.Options.FastReturn = false
	}
	proposal.Options.Release, proposal.History, seen.Orders = labelOf(p.stack.After, p.after), facts.WholeHistory, facts.EarlyOrders
	return rollout.Preview(record, proposal, seen, now)
}

func (p *prediction) triggerDigests() (digests map[string]string, known bool) {
	triggers, _ := p.stack.After.Property(p.after.Legs[0], "Triggers").(map[string]any)
	digests = map[string]string{}
	for name, value := range triggers {
		text, literal := resolve.Literal(value)
		if !literal {
			return nil, false
		}
		digests[name] = fleet.Digest(text)
	}
	return digests, true
}

// knowsRelease tells whether the handler will give the release the fingerprint that we do.
func (p *prediction) knowsRelease() bool {
	if _, known := p.triggerDigests(); len(p.doubts) > 0 || len(p.triggers) > 0 && !known {
		return false
	}
	return !slices.ContainsFunc(p.seen.Group.Target.Templates(), func(template spec.Template) bool {
		return slices.Contains(slices.Collect(maps.Values(p.seen.Versions[fleet.VersionKey(template)].FieldDigests)), pending)
	})
}

// noteRelease says what is known of the release by its name and its past, and what an expedite does to it.
func (p *prediction) noteRelease(ctx context.Context, plan *report.GroupPlan, facts report.Facts) error {
	rolls := p.planned != nil && (plan.Verdict == report.Rolls || plan.Verdict == report.Unknown)
	noteExpedites(plan, report.WaitingExpedites(facts.EarlyOrders, p.cloud.Now()), rolls && p.expedited)
	if plan.Verdict == report.Unchanged && plan.Release != plan.PreviousRelease && p.before != nil && !p.launchChanges && len(p.triggers) == 0 {
		plan.Notes = append(plan.Notes, "only the release's name changes: its instances launch with what they did before")
	}
	if !rolls {
		return nil
	}
	passed, recent := p.planned.Passed, rollout.RecentlyPassed(facts.Record)
	if !p.knowsRelease() {
		passed = nil
	}
	if passed != nil {
		notePassed(plan, *passed, p.planned.Returning, p.fastReturn)
	}
	namesake := slices.IndexFunc(recent, func(v spec.Verdict) bool { return v.Label != "" && v.Label == plan.Release })
	switch {
	case namesake >= 0 && (passed == nil || passed.Label != plan.Release):
		return p.noteNamesake(ctx, plan, recent[namesake])
	case !p.knowsRelease() && p.fastReturn && len(recent) > 1:
		plan.Notes = append(plan.Notes, "only the deploy can tell whether this release has passed before"+ifSo)
	}
	return nil
}

const ifSo = "; if so, FastReturn deploys it in one step, with no gates, pauses or bake"

func notePassed(plan *report.GroupPlan, passed spec.Verdict, returning, allowed bool) {
	plan.Passed, plan.FastReturn = &report.Passed{Release: passed.Label, At: passed.At.UTC().Truncate(time.Second)}, returning
	note := "this is " + cmp.Or(passed.Label, "a release with no name") + ", which passed on " + report.Moment(passed.At)
	if returning {
		note += ", so it takes one step, with no gates, pauses or bake, and an alarm that is firing at its start cannot fail it"
	} else if !allowed {
		note += "; with FastReturn set, it would skip the steps, gates, pauses and bake"
	}
	plan.Notes = append(plan.Notes, note)
}

// noteNamesake tells how the release differs from one that passed under the same label.
func (p *prediction) noteNamesake(ctx context.Context, plan *report.GroupPlan, passed spec.Verdict) error {
	reasons, err := p.differencesFrom(ctx, passed)
	if err != nil {
		return err
	}
	which := "the " + passed.Label + " that passed on " + report.Moment(passed.At)
	note := "this is not " + which + ": "
	switch {
	case len(reasons) > 0 && reasons[0].Kind == spec.ReasonVersionDeleted && p.knowsRelease():
		note += "how it differs is not known, since that launch template version was deleted"
	case len(reasons) > 0 && reasons[0].Kind != spec.ReasonVersionDeleted && len(p.doubts) == 0:
		note += "it differs in " + strings.Join(report.Reasons(reasons, p.word), "; ")
	case !p.knowsRelease():
		if note = "only the deploy can tell whether this is " + which; p.fastReturn {
			note += ifSo
		}
	case p.planned.ReleaseDigest == passed.ReleaseDigest:
		note += "it differs in its instance types, subnets or placement"
	default:
		note += "it differs outside the launch template, in a trigger or an override"
	}
	plan.Notes = append(plan.Notes, note)
	return nil
}

// differencesFrom compares each launch template with the version that a release passed with. It leaves out settings whose digest is not known.
func (p *prediction) differencesFrom(ctx context.Context, passed spec.Verdict) (reasons []spec.Reason, err error) {
	templates := p.seen.Group.Target.Templates()
	for _, then := range passed.Templates {
		at := slices.IndexFunc(templates, func(template spec.Template) bool { return template.ID == then.ID || len(templates) == 1 })
		if at < 0 {
			continue
		}
		old, err := p.cloud.LaunchData(ctx, then)
		if err != nil {
			return nil, err
		}
		next := p.seen.Versions[fleet.VersionKey(templates[at])]
		next.FieldDigests = maps.Clone(next.FieldDigests)
		for field, digest := range next.FieldDigests {
			if digest == pending && old.FieldDigests[field] != "" {
				next.FieldDigests[field] = old.FieldDigests[field]
			}
		}
		for _, reason := range fleet.Differences(old, next) {
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons, nil
}

func noteExpedites(plan *report.GroupPlan, waiting []report.Order, applies bool) {
	plan.Expedites = waiting
	for _, order := range waiting {
		plan.Notes = append(plan.Notes, order.Waiting())
	}
	if applies {
		warn(plan, report.Expedited, "this rollout is expedited: it has no pauses, gates, bake or alarms, and the release will count as untested")
	}
}
