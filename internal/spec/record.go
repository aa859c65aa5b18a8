package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// RecordFormat rises only with a change that an older handler could not safely ignore.
// A rollback runs the older handler on the newer one's record, so prefer adding a field.
const RecordFormat = 1

// Record is what the handler knows about one group between ticks.
type Record struct {
	Format int
	Group  string
	// Revision makes each write conditional on the one before.
	Revision int

	// Owner is the one request whose loop may act.
	Owner Owner
	// Legs notes what each leg was last asked, to tell which will be asked next.
	Legs map[string]Leg `json:",omitempty"`

	// AcceptedDigest fingerprints the last release that the fleet converged on.
	AcceptedDigest string `json:"Accepted,omitempty"`
	// TriggerDigests are the latest values of the triggers outside the launch template.
	// Instances launched before ReplaceBefore predate them.
	TriggerDigests map[string]string `json:"Triggers,omitempty"`
	ReplaceBefore  time.Time         `json:",omitzero"`
	// Blamed outlives a rollback: an alarm that failed a release is not tolerated when that release comes again.
	Blamed Blame `json:",omitzero"`

	// Releases is the ledger, oldest first. PinnedDigest is the release of the stack's stable template, to which a rollback returns.
	Releases     []Verdict `json:",omitempty"`
	PinnedDigest string    `json:"Pinned,omitempty"`
	// PinnedShapeDigest is that template's types and subnets.
	PinnedShapeDigest string `json:"PinnedShape,omitempty"`
	// PinIsFrozen means that it has Freeze, so the fleet may run others.
	PinIsFrozen bool `json:",omitempty"`
	// FrozenOver is nil if no freeze has begun under a handler that notes it.
	FrozenOver *FrozenOver `json:",omitempty"`
	// PinMayBeUnsettled means that its deploy had rollback disabled. If that failed elsewhere, the stack's stable template is an older one.
	PinMayBeUnsettled bool `json:",omitempty"`
	// Unsettled are the latest such deploys, oldest first. Only a rollback past one undoes it.
	Unsettled []UnsettledDeploy `json:",omitempty"`
	// Superseded is the launch data of versions that instances still run since the pin moved to an equal one. They may be deleted.
	Superseded map[string]LaunchData `json:",omitempty"`
	// Leftovers are the abandoned versions that a rollback has left running. They are no baseline, unless the stack takes their release after all.
	Leftovers []Template `json:",omitempty"`
	// Holds outlive the rollout that took them.
	Holds Holds `json:",omitzero"`
	// Unreached waits for the next rollout, whose change it is part of.
	Unreached Unreached `json:",omitzero"`

	Change Change `json:",omitzero"`
	// Refresh is our instance refresh, from just before we start it until we see it end.
	Refresh *OwnRefresh `json:",omitempty"`
	// PastRefreshes keeps a stale read of one of ours from passing for someone else's.
	PastRefreshes []string `json:",omitempty"`
	// Rollout is the latest one. Earlier ones are items of their own.
	Rollout *Rollout `json:",omitempty"`
}

// Unreached is what deploys with rollback disabled have pinned since the latest rollout began.
type Unreached struct {
	Since     time.Time
	Templates []Template `json:",omitempty"`
}

// Owner identifies a request.
type Owner struct {
	Request  string
	IssuedAt time.Time
	Leg      string
	// Last is set when no later leg is sure to get a request, so this one must deliver the verdict.
	Last bool `json:",omitempty"`
	// OnlyStops marks a Delete that only stops the rollout.
	OnlyStops        bool `json:"Sweeping,omitempty"`
	RollbackDisabled bool `json:",omitempty"`
	// Nested stacks may report RollbackDisabled whatever their root was told.
	Nested bool `json:",omitempty"`
	// CleanupFollows marks the last reverse Update when legs that the failed deploy created are still to get their Delete.
	CleanupFollows bool `json:",omitempty"`
}

// Leg is the last request that one leg received.
type Leg struct {
	// PropertiesDigest and OldPropertiesDigest are equal for all the legs of one request chain.
	PropertiesDigest    string `json:"Properties"`
	OldPropertiesDigest string `json:"OldProperties,omitempty"`
	Created             bool   `json:",omitempty"`
	// Unsettled means that the leg failed with rollback disabled, so CloudFormation may hold either set.
	Unsettled bool `json:",omitempty"`
}

// Blame names the alarms that failed a release.
type Blame struct {
	ReleaseDigest string `json:"Release"`
	Alarms        []string
}

// Change is what a rollback would have to undo. It spans retries.
type Change struct {
	// Open is set once an attempt fails or is interrupted, until the fleet converges or is restored.
	Open bool `json:",omitempty"`
	// BeganAt is when the first attempt's stack operation did.
	BeganAt time.Time `json:",omitzero"`
	// StableAt is when an attempt last began on a stack that was stable, although the fleet had not converged. No rollback goes back further.
	StableAt time.Time `json:",omitzero"`
	// ReleaseDigest and TargetDigest are the latest attempt's, and Templates lists the pins of all attempts.
	ReleaseDigest string     `json:"Release,omitempty"`
	TargetDigest  string     `json:"Target,omitempty"`
	Templates     []Template `json:",omitempty"`
	// BeforeFreeze are the attempts before each frozen deploy, oldest first. Only a rollback past that deploy undoes them.
	BeforeFreeze []FrozenDeploy `json:",omitempty"`
	// KeepsVersion means that proven instances have the latest attempt's launch data, as with an outside trigger.
	KeepsVersion bool `json:",omitempty"`
	// EqualTemplates are other versions with that launch data, where only freezes may have brought it in.
	EqualTemplates []Template `json:",omitempty"`
	// Creating is set while the group has never passed its first wait.
	Creating bool `json:",omitempty"`
	// RefreshStarted is set once a release may have started a refresh.
	RefreshStarted bool `json:"Touched,omitempty"`
	// Found is the old release's health before the first attempt.
	Found *Health `json:",omitempty"`
	// TriggeredAt is when triggers outside the template changed. ReplaceBefore and TriggerDigests are the record's until then.
	TriggeredAt    time.Time         `json:",omitzero"`
	ReplaceBefore  time.Time         `json:",omitzero"`
	TriggerDigests map[string]string `json:"Triggers,omitempty"`
	// OldHandler means that a rollback would run a handler that cannot lift our protection.
	OldHandler bool `json:",omitempty"`
	// Protects and Irreversible are those of the latest attempt.
	Protects     bool `json:",omitempty"`
	Irreversible bool `json:",omitempty"`
	// PinWasUnproved means that the release which a rollback returns to was not accepted when the stack left it.
	PinWasUnproved bool `json:",omitempty"`
	// Resume is where the latest attempt ran out of CloudFormation's time.
	Resume *Resume `json:",omitempty"`
	// The attempt's choices, for a rollback whose own template makes none.
	Protected Handling `json:",omitempty"`
	Standby   Handling `json:",omitempty"`
}

// Attempts has the fields of Change that tell what its attempts found and brought in.
type Attempts struct {
	Templates                           []Template        `json:",omitempty"`
	BeganAt, TriggeredAt, ReplaceBefore time.Time         `json:",omitzero"`
	TriggerDigests                      map[string]string `json:"Triggers,omitempty"`
	RefreshStarted                      bool              `json:"Touched,omitempty"`
	Found                               *Health           `json:",omitempty"`
	PinWasUnproved                      bool              `json:",omitempty"`
}

// FrozenDeploy is the release of one, with the failed attempts before it.
type FrozenDeploy struct {
	FrozenDigest string    `json:"Frozen"`
	FrozenAt     time.Time `json:",omitzero"`
	Attempts
}

// UnsettledDeploy is one whose rollout succeeded with rollback disabled, with the attempts that it took.
type UnsettledDeploy struct {
	// FromDigest and FromShapeDigest are what was pinned before it, and FromFrozen whether that had Freeze.
	FromDigest      string `json:"From"`
	FromShapeDigest string `json:"FromShape"`
	FromFrozen      bool   `json:",omitempty"`
	Attempts
}

// Resume lets a retry of the same properties carry on. With rollback disabled it reaches only one leg, so a long pause could never pass otherwise.
type Resume struct {
	PropertiesDigest string `json:"Properties"`
	StepIndex        int    `json:"Step"`
	// Watched is the seconds of the step's least wait that are done, and GatesPassed its gates.
	Watched     int `json:",omitempty"`
	GatesPassed int `json:",omitempty"`
}

// Health is how much of a fleet served.
type Health struct {
	Desired int
	// Share is from 0 to 1.
	Share float64
}

// OwnRefresh is written before the call that starts it, since a refresh cannot be labelled.
type OwnRefresh struct {
	Rollout     string
	Preferences Preferences
	Templates   []Template `json:",omitempty"`
	IntendedAt  time.Time
	// After is the newest refresh that existed before ours. ID is empty until ours is seen.
	After string `json:",omitempty"`
	ID    string `json:",omitempty"`
	// Outgoing is how many instances were left to replace.
	Outgoing int
	// Victims are the instances that we left unprotected for it, in an early step.
	Victims []string `json:",omitempty"`
	// Desired is the highest capacity that the group has had since.
	Desired int `json:",omitempty"`
	// Unchecked means that it takes instances for ready whether or not they serve, so that only we can stop it in time.
	Unchecked bool `json:",omitempty"`
	// CancelledAt is when we decided to cancel it.
	CancelledAt time.Time `json:",omitzero"`
}

// Cancelled tells whether we have decided to cancel the refresh.
func (r *OwnRefresh) Cancelled() bool { return !r.CancelledAt.IsZero() }

// Preferences are those of StartInstanceRefresh that we set. Times are in seconds.
type Preferences struct {
	MinHealthy, MaxHealthy int
	Warmup                 int
	SkipMatching           bool
	Checkpoints            []int `json:",omitempty"`
	CheckpointDelay        int   `json:",omitempty"`
	Protected, Standby     Handling
}

// DecodeRecord reads a stored record, and refuses one that the handler could not act on.
func DecodeRecord(data []byte) (*Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("the rollout record is damaged: %w", err)
	}
	if record.Format != RecordFormat {
		return nil, fmt.Errorf("the rollout record has Format %d, and this version of asgrefresh reads %d: upgrade it", record.Format, RecordFormat)
	}
	if record.Rollout == nil && record.Owner.Request != "" {
		return nil, errors.New("the rollout record is damaged: Rollout is missing")
	}
	if record.Rollout != nil {
		if err := record.Rollout.check(); err != nil {
			return nil, err
		}
	}
	return &record, nil
}

// DecodeRollout reads an item of a group's history.
func DecodeRollout(data []byte) (*Rollout, error) {
	var rollout Rollout
	if err := json.Unmarshal(data, &rollout); err != nil {
		return nil, fmt.Errorf("the rollout record is damaged: %w", err)
	}
	return &rollout, rollout.check()
}

func (r *Rollout) check() error {
	planned := r.Phase == Rolling || len(r.Steps) > 0
	switch {
	case planned && (r.StepIndex < 0 || r.StepIndex >= len(r.Steps) || r.Progress.Gate.Index < 0 || r.UntestedFrom < 0 || r.UntestedFrom > r.StepIndex+1):
		return errors.New("the rollout record is damaged: Rollout.Wave is not one of Rollout.Waves")
	case r.Phase == Preparing && (len(r.Options.Steps) == 0 || r.StepIndex != 0 || r.Progress.Gate.Index != 0):
		return errors.New("the rollout record is damaged: Rollout.Options.Waves is missing, or the plan is ahead of its phase")
	case slices.ContainsFunc(slices.Concat(r.Steps, r.Options.Steps), lacksAWindow):
		return errors.New("the rollout record is damaged: a metric gate has no Window or Period")
	case r.Failure == nil && (r.Outcome == Failed || r.Phase == Stopping):
		return errors.New("the rollout record is damaged: Rollout.Failure is missing")
	default:
		return nil
	}
}

func lacksAWindow(step Step) bool {
	return slices.ContainsFunc(step.Gates, func(g Gate) bool { return g.Metric != nil && (g.Metric.Period < 1 || g.Metric.Points() < 1) })
}

// Decision is a person's word on a rollout.
type Decision struct {
	// Ticket binds it to one gate of one rollout, or to that rollout's abort.
	Ticket   string
	Approved bool
	// By is the name that the writer claimed, and Identity the ARN that STS gave the command. Nothing in the table proves either.
	By       string
	Identity string `json:",omitempty"`
	// Gate is the gate's name, in the handler's copy.
	Gate   string `json:",omitempty"`
	Reason string `json:",omitempty"`
}

// GateTicket names the decision for a gate. Step and gate count from 0.
func GateTicket(rollout string, step, gate int) string {
	return fmt.Sprintf("%s-%d-%d", rollout, step+1, gate+1)
}

// AbortTicket names the decision that aborts a rollout.
func AbortTicket(rollout string) string { return rollout + "-abort" }
