// Package fleet says what a group looks like, and which of its instances are stale. It does no I/O and reads no clock.
package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Query says what to observe beyond the group, its refreshes and its targets' health.
type Query struct {
	Group string
	// Known launch template versions are not read again.
	Known map[string]spec.LaunchData
	// Details asks EC2 about the instances.
	Details bool
	Alarms  []string
	// IgnoredTargetGroups are ARNs.
	IgnoredTargetGroups []string
	// Activities are read only from a time that is set.
	FailedLaunchesSince, LossesSince time.Time
	// LaunchesSince asks for Launches, but only if an alarm has begun to fire since.
	LaunchesSince time.Time
	// MayHaveLost spares the read of losses on most ticks.
	MayHaveLost func(*Group) bool
	// Peers are logical ids of other groups in the stack.
	StackID string
	Peers   []string
	// Stack asks for StackIsIdle and StackRollsBack.
	Stack bool
	// DecisionsOf is the rollout whose decisions are wanted, if any.
	DecisionsOf string
	// Gate and Ticket name an approval whose own approvers' decision is wanted too.
	Gate, Ticket string
	// OrdersOf is the sequence number of the rollout whose orders are wanted, if any.
	OrdersOf int
	// RefreshesSuffice means that if the rest cannot be read, the refreshes alone will do.
	RefreshesSuffice bool
}

// Observation is one look at a group. Any part of it may be a little out of date.
type Observation struct {
	// Group is nil when it does not exist, or when it could not be read while stopping.
	Group *Group
	// Versions has the launch data of every version in the target or in use.
	Versions map[string]spec.LaunchData
	// Refreshes are the latest few, newest first.
	Refreshes []Refresh
	// FailedLaunches are those since the rollout began, and Losses the recent ones.
	FailedLaunches []Activity
	Losses         []Activity
	// Launches are those that gave an instance.
	Launches []Activity
	// Alarms lacks those that do not exist.
	Alarms    map[string]Alarm
	Decisions []spec.Decision
	Orders    []spec.Order
	// StackIsIdle means that CloudFormation is known to have no more requests to send. StackRollsBack includes a rollback that has failed.
	StackIsIdle, StackRollsBack bool
	// ShortPeers names the ordered groups that serve less than they should.
	ShortPeers []string
}

// Group is an Auto Scaling group with its instances, warm pool included.
type Group struct {
	Name      string
	CreatedAt time.Time
	Target    Target
	Desired   int
	Instances Instances

	// Policy is the instance maintenance policy, if there is one.
	Policy        *HealthyRange
	DefaultWarmup *time.Duration
	GracePeriod   time.Duration
	ELBChecks     bool
	Suspended     []string
	// ProtectsNew means that instances are protected from scale-in from their launch.
	ProtectsNew bool
	// TargetGroups are those whose health says something. Untested explains the others.
	TargetGroups int
	Untested     []string
	// SharesTraffic means that one of them has healthy targets that are not the group's.
	SharesTraffic bool
	// With no such target group, StatusChecks means that EC2 probes the application,
	// and AwaitsReadiness that a launch hook abandons an instance that does not report.
	StatusChecks, AwaitsReadiness bool
}

// Stage is an instance's lifecycle state, reduced to what matters here.
type Stage string

// Leaving covers every state from which an instance does not come back.
const (
	Pending   Stage = "Pending"
	InService Stage = "InService"
	Standby   Stage = "Standby"
	Warm      Stage = "Warm"
	Leaving   Stage = "Leaving"
)

// Instance is one member of a group.
type Instance struct {
	ID, Type, Zone      string
	Template            spec.Template
	LaunchConfiguration string
	// ImageID is set only when it overrides the template's.
	ImageID string
	Weight  int

	Stage Stage
	// State is Auto Scaling's own word, such as Pending:Wait.
	State     string
	Healthy   bool
	Protected bool
	// TargetProblem is why the target group named in TargetGroup sends it no traffic. With no name, it is an application status check's.
	TargetGroup, TargetProblem string
	// Carrying is set if any target group does send it traffic, and Failing if any has checked it and found it unfit.
	// One that is registering with a new target group may be neither.
	Carrying, Failing bool
	// Registering means that a target group has yet to finish its first check.
	Registering bool
	// AnomalousIn names a target group in which it returns more errors than its peers.
	AnomalousIn string
	// Details is nil unless asked for, or when EC2 does not list the instance yet.
	Details *Details
}

// Details are the facts that only EC2 has.
type Details struct {
	LaunchedAt     time.Time
	Subnet         string
	PlacementGroup string
	PrivateAddress string
	ImageID        string
}

// Serving tells whether the instance does its job, as far as anything can see.
func (i Instance) Serving() bool {
	return i.Stage == InService && i.Healthy && i.TargetProblem == ""
}

// LaunchedBefore is false if the time of the launch is not known.
func (i Instance) LaunchedBefore(at time.Time) bool {
	return i.Details != nil && i.Details.LaunchedAt.Before(at)
}

// LaunchedSince is false if the time of the launch is not known.
func (i Instance) LaunchedSince(at time.Time) bool { return i.Details != nil && !i.LaunchedBefore(at) }

// InHook tells whether a lifecycle hook holds the instance.
func (i Instance) InHook() bool { return strings.HasSuffix(i.State, ":Wait") }

// Retained tells whether an abandoned termination hook has parked the instance for good.
func (i Instance) Retained() bool { return strings.HasSuffix(i.State, ":Retained") }

// Live tells whether the instance counts towards the desired capacity.
func (i Instance) Live() bool { return i.Stage == Pending || i.Stage == InService }

// Condition is Symptom, with the target group that shows it.
func (i Instance) Condition() string {
	if i.Stage == InService && i.TargetGroup != "" && i.TargetProblem != "" {
		return "target group " + i.TargetGroup + ": " + i.TargetProblem
	}
	return i.Symptom()
}

// Symptom describes the instance's health in a few words.
func (i Instance) Symptom() string {
	switch {
	case i.Stage != InService:
		return i.State
	case i.TargetProblem != "":
		return i.TargetProblem
	case !i.Healthy:
		return "unhealthy"
	default:
		return "serving"
	}
}

// Hook is a lifecycle hook, of launch or of termination.
type Hook struct {
	Name, DefaultResult string
	Launch              bool
	Timeout             time.Duration
}

// Refresh is an instance refresh, ours or not.
type Refresh struct {
	ID, Status, Reason string
	Percent, ToUpdate  int
	Preferences        spec.Preferences
	// StartedAt is zero while it is pending.
	StartedAt time.Time
	// LocksGroup means that it has a desired configuration, so that the group's launch template cannot be changed while it is active.
	LocksGroup bool
}

// Active tells whether the refresh blocks another from starting.
func (r Refresh) Active() bool {
	return !slices.Contains([]string{"Successful", "Failed", "Cancelled", "RollbackSuccessful", "RollbackFailed"}, r.Status)
}

// Activity is a launch, or the termination of an unhealthy instance.
type Activity struct {
	// Instance is empty for a launch that got none.
	Instance string
	At       time.Time
	Message  string
	// Abandoned means by a launch hook.
	Abandoned bool
	// ShutDown means that the instance was stopped or terminated without Auto Scaling.
	ShutDown bool
}

// Alarm is a CloudWatch alarm's state.
type Alarm struct {
	State, Reason string
	// Since is when it entered the state.
	Since time.Time
}

// The alarm states that say something.
const (
	AlarmOK     = "OK"
	AlarmFiring = "ALARM"
)
