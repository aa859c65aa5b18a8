package rollout

import (
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Proposal is a request that has not been sent yet.
type Proposal struct {
	Options spec.Options
	// Adopting means that the group has had no rollout so far.
	Adopting bool
	// Triggered means that a trigger outside the launch template changes.
	Triggered bool
	// OldHandler means that a failure would put back a handler that cannot lift protection.
	OldHandler bool
	// History is the group's, newest first.
	History []spec.Rollout
}

// Planned is what the handler would do.
type Planned struct {
	*spec.Rollout
	// Collateral counts the instances that are up to date, but that the rollout's refreshes replace all the same.
	Collateral int
	// Passed is the verdict of a recent pass of this very release, if there is one.
	Passed *spec.Verdict
	// Untested is the note that the result will have if nothing can test the release.
	Untested string
}

// Preview plans for a group that looks as seen does. It changes nothing.
// Alarms are not looked at, since the deploy may yet create them.
func Preview(record spec.Record, proposal Proposal, seen fleet.Observation, now time.Time) Planned {
	blind := rollsBlind(seen.Group, proposal.Options)
	proposal.Options.Alarms, seen.Refreshes, record.Refresh = nil, nil, nil
	ledger{&record}.recall(record.Rollout, proposal.History)
	record.Rollout = &spec.Rollout{
		Kind: spec.Release, Phase: spec.Preparing, Options: proposal.Options, Adopting: proposal.Adopting,
		// The deploy begins after everything that exists now.
		Operation: now.Add(2 * time.Second), StartedAt: now,
	}
	if !record.Change.Open {
		record.Change = spec.Change{}
	}
	if proposal.Adopting && !record.Change.Open {
		ledger{&record}.forget()
	}
	record.Change.OldHandler = record.Change.OldHandler || proposal.OldHandler
	if proposal.Triggered {
		record.TriggerDigests, record.ReplaceBefore = map[string]string{"": "changed"}, record.Rollout.Operation
	}
	t := &tick{record: &record, rollout: record.Rollout, now: now}
	t.look(seen)
	before := record
	planRelease(t)
	planned := Planned{Rollout: t.rollout, Collateral: len(collateral(t))}
	t.record = &before
	planned.Passed = passedBefore(t)
	if blind && t.rollout.Phase == spec.Rolling && t.rollout.Kind == spec.Release {
		planned.Untested = blindNote
	}
	return planned
}
