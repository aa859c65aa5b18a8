package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Experiment is a stack with one small group, and what is done to it.
type Experiment struct {
	Name string
	// instances is the most that it has at once.
	instances int
	shape     shape
	steps     func(*trial)
	rows      []row
}

// experiments start in this order as far as they fit, so the longest and the largest come first.
var experiments = []Experiment{
	{"blocked", 2, shape{}, blockRefresh, []row{blockedHour}},
	{"no-capacity", 1, shape{MissingKey: true, Desired: new(1)}, createWithoutCapacity, []row{noCapacity}},
	{"checkpoint", 7, shape{}, countCheckpoint, []row{checkpointCounts, checkpointOthers, checkpointEnds, preferencesKept}},
	{"small-group", 6, shape{}, checkpointInSmallGroup, []row{firstCheckpoint}},
	{"grace", 2, shape{Targets: true, Listener: true, Grace: 15 * time.Minute}, refreshInGrace, []row{graceInRefresh}},
	{"warm-pool", 5, shape{Prepared: 4}, useWarmPool, []row{attachTime, checkpointAtMost}},
	{"protection", 4, shape{}, protectOldest, []row{ignoresProtected, protectionAtOnce, loweredMaximum, refusedID}},
	{"unhealthy", 3, shape{Targets: true, Listener: true, Grace: 4 * time.Minute}, refreshUnhealthy, []row{takenFirst, activityWording}},
	{"slow-boot", 2, shape{Targets: true, Listener: true, Grace: 12 * time.Minute}, bootSlowly, []row{waitsForTargets, batchOverhead}},
	{"back-off", 1, shape{MissingKey: true}, failLaunches, []row{launchBackOff}},
	{"resize", 1, shape{Hook: launchHook, Desired: new(0)}, resizeByUpdate, []row{updateWaits}},
	{"rights", 2, shape{Roles: true, Hook: launchHook}, actAsHandler, []row{startRights, groupTag, launchGrant, instanceTag, applicationStatus, logAlarms}},
	{"drain", 4, shape{Targets: true, Listener: true, Drain: 2 * time.Minute}, timeDrains, []row{refreshEnd, nextBatch, batchOverhead}},
	{"termination-hook", 3, shape{Targets: true, Hook: terminationHook}, timeTerminationHooks, []row{refreshEnd, nextBatch, notInUse}},
	{"change", 3, shape{}, changeDuringRefresh, []row{changeInRefresh}},
	{"cancel", 2, shape{}, cancelBatch, []row{cancelSurplus, readDelay}},
	{"launch-hook", 2, shape{Hook: launchHook}, holdLaunches, []row{terminateInHook, activityWording, creationEvent}},
	{"basic-metric", 1, shape{}, timeMetric, []row{metricDelay}},
	{"detailed-metric", 1, shape{Detailed: true}, timeMetric, []row{metricDelay}},
	{"anomalies", 0, shape{Targets: true, TCP: true}, askForAnomalies, []row{anomalyRefusal}},
	{"rollback", 0, shape{Legs: 3}, rollBack, []row{rollbackVersion, lookoutFirst, rollbackOrder, rollbackStatus, handlerTimestamp, answerURL, firstAnswer}},
	{"no-rollback", 0, shape{Legs: 1}, disableRollback, []row{reverseUpdate, loneLeg}},
	{"express", 0, shape{Legs: 1}, deployExpress, []row{expressRollback}},
	{"long-tag", 0, shape{LongTag: true}, exceedTagLimit, []row{tagLimits}},
}

// Choose returns the experiments with these names, or all if there are none.
func Choose(names ...string) ([]Experiment, error) {
	var known []string
	for _, experiment := range experiments {
		known = append(known, experiment.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no experiment %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(experiments), func(e Experiment) bool { return len(names) > 0 && !slices.Contains(names, e.Name) }), nil
}
