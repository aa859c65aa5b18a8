package spec

import "time"

// Rollout is one attempt to converge the fleet, across all the legs that it takes.
type Rollout struct {
	ID string
	// Sequence orders a group's history.
	Sequence int
	Kind     Kind
	Name     string
	StackID  string
	// Operation is when the stack operation began, which tells a retry from the next leg.
	Operation time.Time `json:",omitzero"`
	// PropertiesDigest and OldPropertiesDigest are of the request that began it.
	PropertiesDigest    string `json:"Properties"`
	OldPropertiesDigest string `json:"OldProperties,omitempty"`
	// ByDelete marks a rollback that runs in Delete requests, because the failed deploy created the legs.
	ByDelete bool `json:",omitempty"`
	// ByLookout marks a rollback that no leg has joined, because the failed deploy reached none.
	ByLookout bool `json:",omitempty"`
	// Adopting marks the first request for a group, and GroupReplaced one for a group that replaces another.
	Adopting      bool `json:",omitempty"`
	GroupReplaced bool `json:",omitempty"`
	// BringsRelease marks a replacement group with other launch settings or triggers than the old one.
	BringsRelease bool `json:",omitempty"`
	// Drops lists the types, subnets and placement which the stack had, and which the request rules out.
	Drops []string `json:",omitempty"`
	// Continues marks a rollback that follows one that ran out of time.
	Continues bool     `json:",omitempty"`
	Peers     []string `json:",omitempty"`
	Launch    Launch
	Options   Options

	Phase     Phase
	StartedAt time.Time
	UpdatedAt time.Time
	EndedAt   time.Time `json:",omitzero"`

	// TargetDigest fingerprints the group's launch settings when the plan was made.
	TargetDigest string `json:"Target,omitempty"`
	// ReleaseDigest fingerprints what instances launch with, whatever the version numbers.
	ReleaseDigest string `json:"Release,omitempty"`
	// Reasons are what makes instances stale. Why has them in words, and is all that an older record has.
	Reasons []Reason `json:",omitempty"`
	Why     []string `json:",omitempty"`
	// From is the label of the release that it replaces, and Images are those that it launches.
	From   string   `json:",omitempty"`
	Images []string `json:",omitempty"`
	// Returning marks the fast return to a release that has passed. IgnoredAlarms were firing when it began.
	Returning     bool     `json:",omitempty"`
	IgnoredAlarms []string `json:",omitempty"`
	// PausedAt is set while an operator holds it. Waived means that it was spared a gate or its bake, so that it proves nothing.
	PausedAt  time.Time `json:",omitzero"`
	Expedited bool      `json:",omitempty"`
	Waived    bool      `json:",omitempty"`
	// Undoes is what led to a rollback.
	Undoes string `json:",omitempty"`
	// Steps is the plan, with the bake as a step of its own. StepIndex is the current one.
	Steps     []Step `json:"Waves,omitempty"`
	StepIndex int    `json:"Wave"`
	// Protects is set while the rollout chooses which instances go, by protecting the others.
	Protects bool `json:",omitempty"`
	// Irreversible means that the stack's previous template pins this same release, so no rollback can restore the fleet.
	Irreversible bool `json:",omitempty"`
	// UntestedFrom is the first step, counted from 1, that went by with no capacity to test it on.
	UntestedFrom int `json:",omitempty"`
	// Beyond is the capacity that runs the release beyond an early step's share now, and MostBeyond the most that did.
	Beyond     int `json:",omitempty"`
	MostBeyond int `json:",omitempty"`
	// OneRefresh is set when neither protection nor skip matching can be used, so that steps are one refresh's checkpoints.
	OneRefresh bool         `json:",omitempty"`
	Progress   StepProgress `json:",omitzero"`
	Watch      Watch        `json:",omitzero"`

	// ToReplace counts the instances at the start, and Remaining those still left.
	ToReplace int
	Remaining int
	// Collateral counts the up-to-date instances that the refreshes replace as well, and CollateralLeft those still left.
	Collateral     int `json:",omitempty"`
	CollateralLeft int `json:",omitempty"`
	// Stale also counts those that are skipped or frozen.
	Stale int
	// Waiting says what the rollout is waiting for.
	Waiting string `json:",omitempty"`
	// Notes report what was skipped or could not be tested.
	Notes     []string   `json:",omitempty"`
	Decisions []Decision `json:",omitempty"`
	Orders    []Order    `json:",omitempty"`
	// Analyses are the latest few of its metric gates.
	Analyses []Analysis `json:",omitempty"`
	// AnomalyNoted is set once the notes name an anomalous instance.
	AnomalyNoted bool `json:",omitempty"`
	// TakesOrders is lost when a handler that reads none saves the record.
	TakesOrders bool `json:",omitempty"`

	Outcome Outcome  `json:",omitempty"`
	Failure *Failure `json:",omitempty"`
	// FailureDelivered is set once CloudFormation has been told of the failure. The next request is then a new attempt.
	FailureDelivered bool `json:"Spent,omitempty"`
}

// Replaced counts the instances that are gone.
func (r *Rollout) Replaced() int { return max(0, r.ToReplace-r.Remaining) }

// Kind is why a rollout runs.
type Kind string

const (
	// Release converges the fleet on what the template now says.
	Release Kind = "Release"
	// Creation waits for a new group's first instances.
	Creation Kind = "Creation"
	// Rollback removes what a failed deploy brought in.
	Rollback Kind = "Rollback"
)

// Phase is how far a rollout is.
type Phase string

const (
	// Preparing waits until the group shows the template's settings, then plans.
	Preparing Phase = "Preparing"
	// Rolling works through the steps.
	Rolling Phase = "Rolling"
	// Stopping has a failure, and waits for our refresh to end.
	Stopping Phase = "Stopping"
	// Ended has an outcome.
	Ended Phase = "Ended"
)

// Outcome is how a rollout ended.
type Outcome string

// Failed and Interrupted are the only outcomes that fail a request.
const (
	Unchanged  Outcome = "Unchanged"
	Created    Outcome = "Created"
	Replaced   Outcome = "Replaced"
	Frozen     Outcome = "Frozen"
	RolledBack Outcome = "RolledBack"
	// NotRestored is a rollback that had to leave instances of the failed release. Its notes say why.
	NotRestored Outcome = "NotRestored"
	Failed      Outcome = "Failed"
	Interrupted Outcome = "Interrupted"
)

// Succeeded tells whether CloudFormation was answered SUCCESS.
func (o Outcome) Succeeded() bool { return o != "" && o != Failed && o != Interrupted }

// StepProgress starts afresh with each step.
type StepProgress struct {
	// Desired is the group's capacity when the step began. A later scale-out does not raise the bar.
	Desired int
	// RefreshEndedAt is when the step's latest refresh was seen to end, and LeftBefore how many
	// instances it found to replace. EmptyRefreshes counts the refreshes that replaced none.
	RefreshEndedAt time.Time `json:",omitzero"`
	LeftBefore     int       `json:",omitempty"`
	EmptyRefreshes int       `json:"Fruitless,omitempty"`
	// Held is set after we cancelled a refresh that was running ahead of its instances.
	Held bool `json:",omitempty"`
	// Watched is the seconds of the step's least wait that an earlier attempt did, until the step is reached.
	Watched int `json:",omitempty"`
	// DeniedSince is set while a start is refused for want of the rights to launch an instance.
	DeniedSince time.Time `json:",omitzero"`
	// YieldingTo is someone else's refresh, while ours waits for it.
	YieldingTo string `json:",omitempty"`
	// AwaitBefore: instances seen booting by then must serve. Later ones are unrelated churn.
	AwaitBefore time.Time `json:",omitzero"`
	ShortSince  time.Time `json:",omitzero"`
	// ReachedAt is when the step's share first served. The pause counts from it.
	ReachedAt time.Time    `json:",omitzero"`
	Gate      GateProgress `json:",omitzero"`
	// PassedAt is when only anomalous instances held the step. Those that turn so later do not.
	PassedAt time.Time `json:",omitzero"`
}

// GateProgress is the state of the gate being asked.
type GateProgress struct {
	Index    int
	Since    time.Time `json:",omitzero"`
	Attempts int       `json:",omitempty"`
	// FailingSince is set while attempts cannot run, and LastMessage is the latest word from the gate.
	FailingSince time.Time `json:",omitzero"`
	LastMessage  string    `json:"Said,omitempty"`
	Notified     bool      `json:",omitempty"`
	// WakingSince is set while Lambda readies the function. Woke is the seconds that it has taken before.
	WakingSince time.Time `json:",omitzero"`
	Woke        int       `json:",omitempty"`
	// WindowFrom is fixed at a metric gate's first read, so that it judges once. ReadAt is its latest read.
	WindowFrom time.Time `json:",omitzero"`
	ReadAt     time.Time `json:",omitzero"`
	// Comparison is its key in Verdict.Compared.
	Comparison string `json:",omitempty"`
}

// Watch is the failure detectors' memory. Its lists are capped, and history drops it.
type Watch struct {
	// Versions caches launch data by "id:version". A version never changes.
	Versions map[string]LaunchData `json:",omitempty"`
	// NeedsDetails is set when staleness depends on facts that only EC2 has.
	NeedsDetails bool      `json:",omitempty"`
	ObservedAt   time.Time `json:",omitzero"`
	// LaunchesFrom is when launches began to be this rollout's, and not an earlier release's.
	LaunchesFrom time.Time `json:",omitzero"`
	// DriftSince is when the group stopped showing the target.
	DriftSince time.Time `json:",omitzero"`

	// Booting holds the new instances that do not serve, and Departed when new instances left.
	Booting  map[string]Boot   `json:",omitempty"`
	Departed map[string]Offset `json:",omitempty"`
	// Bystanders were there before the change and need no replacing. They prove nothing, and their failures are not its doing.
	Bystanders []string `json:",omitempty"`
	// IdleBystanders holds since when some of them have been in service without serving.
	IdleBystanders map[string]Offset `json:",omitempty"`
	// SlowestBoot is the longest that a new instance took from in service to serving, in seconds.
	SlowestBoot     int              `json:",omitempty"`
	LaunchedAt      time.Time        `json:",omitzero"`
	FailedInstances []FailedInstance `json:"Casualties,omitempty"`
	// Served holds when each new instance first served, by the end of its id.
	Served map[string]Offset `json:",omitempty"`
	// Anomalous holds since when a load balancer has found new instances so.
	Anomalous map[string]Offset `json:",omitempty"`
	// Owed counts the instances that served and then failed, until as many serve in their place.
	Owed int `json:",omitempty"`
	// Dismissed are launches that we ended ourselves, which look like a hook's doing.
	Dismissed []string `json:",omitempty"`
	// Crowded is set once a rollback's one big batch was refused.
	Crowded bool `json:",omitempty"`
	// RanAhead is set once a refresh was about to take serving instances for ones that did not serve.
	RanAhead bool `json:",omitempty"`
	// TargetProblem is the latest reason that a target group gave for a new instance.
	TargetProblem string `json:",omitempty"`
	// AlreadyFiring alarms did so before the rollout, and count from their first OK.
	AlreadyFiring []string `json:"Firing,omitempty"`
	// WholeGroup is set once checkpoints prove to count the whole group.
	WholeGroup bool `json:",omitempty"`

	// SlowRegistration is set once a target group has taken minutes to check a new instance at all.
	SlowRegistration bool `json:",omitempty"`
	// FailedBefore is a target group that half or more of the old instances failed at the start.
	FailedBefore string `json:",omitempty"`
	// LeavingAt is when an instance was last seen on its way out.
	LeavingAt time.Time `json:",omitzero"`

	// Waited is the seconds since ProgressAt that went to waits with a deadline of their own.
	Waited      int       `json:",omitempty"`
	ProgressAt  time.Time `json:",omitzero"`
	FewestLeft  int       `json:",omitempty"`
	MostServing int       `json:",omitempty"`
	// The furthest that the running refresh has reported to be.
	Refresh        string `json:",omitempty"`
	RefreshPercent int    `json:",omitempty"`
	RefreshLeft    int    `json:",omitempty"`
}

// Offset is a time in seconds since the rollout began, counted from 1 so that 0 means never.
type Offset int

// OffsetOf returns the offset of t in a rollout that began at start.
func OffsetOf(t, start time.Time) Offset { return Offset(t.Sub(start)/time.Second) + 1 }

// Boot is a new instance on its way to serving. The keys are short because there may be thousands.
type Boot struct {
	Seen      Offset `json:"s"`
	InService Offset `json:"i,omitempty"`
	// Registering is when a target group last had yet to check it.
	Registering Offset `json:"r,omitempty"`
	// Lapsed means that it has served before.
	Lapsed bool `json:"l,omitempty"`
}

// FailedInstance is a new instance that failed.
type FailedInstance struct {
	Instance string
	At       Offset
	// Lasted is the seconds for which it had served.
	Lasted int `json:",omitempty"`
	// ShutDown means that it was stopped or terminated without Auto Scaling.
	ShutDown bool `json:",omitempty"`
	// Abandoned means by a launch hook. Only the latest few keep their Message.
	Abandoned bool   `json:",omitempty"`
	Message   string `json:",omitempty"`
}

// TagFieldPrefix begins the keys of LaunchData.FieldDigests that stand for tags.
const TagFieldPrefix = "tag "

// LaunchData summarizes a launch template version.
type LaunchData struct {
	// Missing means that the version was deleted.
	Missing      bool   `json:",omitempty"`
	ImageID      string `json:",omitempty"`
	InstanceType string `json:",omitempty"`
	// FieldDigests holds a digest for each setting, and for each tag under TagFieldPrefix and its key.
	FieldDigests map[string]string `json:"Fields,omitempty"`
}

// Failure says why a rollout stopped.
type Failure struct {
	Code Code
	// Cause is one line. Message is AWS's or a gate's own text.
	Cause    string
	Instance string `json:",omitempty"`
	Message  string `json:",omitempty"`
	Fix      string
	At       time.Time
	// Unrelated means that the obstacle is not the deploy's doing, as with no capacity or a long drain.
	Unrelated bool `json:",omitempty"`
	// AwaitsHook means that a lifecycle hook holds the instance, so the message should name the group's hooks.
	AwaitsHook bool `json:",omitempty"`
	// Progress is how far the rollout had come.
	Progress string `json:",omitempty"`
	// Tolerated marks the failure of a rollback that must not wedge the stack.
	Tolerated bool      `json:"Excused,omitempty"`
	Evidence  *Evidence `json:",omitempty"`
}

// Evidence is kept in the record only. Console output may hold secrets.
type Evidence struct {
	Activities []string `json:",omitempty"`
	Instances  []string `json:",omitempty"`
	Hooks      []string `json:",omitempty"`
	Console    string   `json:",omitempty"`
}

// Code classifies a failure. docs/troubleshooting.md has an entry for each.
type Code string

// The ways in which a rollout fails.
const (
	CodeSuspended             Code = "ProcessSuspended"
	CodeAlarmMissing          Code = "AlarmMissing"
	CodeProtected             Code = "InstancesProtected"
	CodeStandby               Code = "InstancesOnStandby"
	CodeGatesNeedSkipMatching Code = "GatesNeedSkipMatching"
	CodeCannotFit             Code = "CannotFitTimeout"
	CodeConflict              Code = "RefreshConflict"
	CodeDrift                 Code = "GroupChanged"
	CodeLaunchFailed          Code = "LaunchFailed"
	CodeUnhealthy             Code = "InstancesUnhealthy"
	CodeAbandoned             Code = "LaunchAbandoned"
	CodeAlarm                 Code = "AlarmFired"
	CodeStalled               Code = "Stalled"
	CodeTimeout               Code = "TimedOut"
	CodeOutOfLegs             Code = "OutOfTime"
	CodeRefreshCancelled      Code = "RefreshCancelled"
	CodeRefreshFailed         Code = "RefreshFailed"
	CodeStillStale            Code = "StillStale"
	CodeGateFailed            Code = "GateFailed"
	CodeGateError             Code = "GateCouldNotRun"
	CodeGateTimeout           Code = "GateTimedOut"
	CodeInconclusive          Code = "GateInconclusive"
	CodeAnomalous             Code = "InstancesAnomalous"
	CodeRejected              Code = "Rejected"
	CodeAborted               Code = "Aborted"
	CodeUnproved              Code = "ReleaseUnproved"
	CodeNotRestored           Code = "NotRestored"
	CodeUnwatched             Code = "DeployStopped"
	CodeUnreachable           Code = "CannotReachAWS"
)
