package asgrefresh

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

// Users acknowledge warnings by these ids, so they never change.
const (
	warnUpdatePolicyRemoved = "asgrefresh:updatePolicyRemoved"
	warnSignals             = "asgrefresh:signalsOnlyOnCreate"
	warnHealthyTwice        = "asgrefresh:healthyPercentagesTwice"
	warnLatestImage         = "asgrefresh:latestImage"
	warnLaunchTimeImage     = "asgrefresh:imageResolvedAtLaunch"
	warnDesiredCapacity     = "asgrefresh:fixedDesiredCapacity"
	warnEC2HealthChecks     = "asgrefresh:ec2HealthChecksOnly"
	warnTrafficHealth       = "asgrefresh:trafficHealthUnused"
	warnFixedInterface      = "asgrefresh:fixedInterface"
	warnTargetedReservation = "asgrefresh:targetedReservation"
	warnLongGates           = "asgrefresh:gatesOutlastTimeout"
	warnBasicMonitoring     = "asgrefresh:basicMonitoring"
	warnFewOld              = "asgrefresh:tooFewOldInstances"
	warnStatistic           = "asgrefresh:unknownStatistic"
	warnLongTrigger         = "asgrefresh:triggerMayNotFit"
)

func (r *rollout) addWarning(id, format string, args ...any) {
	awscdk.Validations_Of(r.group).AddWarning(&id, new(fmt.Sprintf(format, args...)), nil)
}

// warn reports what works, but probably not as the user expects.
func (r *rollout) warn(g *graph, group *node, images []image) {
	if slices.Contains(group.policies, "resourceSignal") {
		r.addWarning(warnSignals, "Signals are awaited only when the group is created; set Refresh.Readiness to have rollouts wait for the boot script too")
	}
	if group.properties["instanceMaintenancePolicy"] != nil && r.plan.options.MinHealthyPercentage != nil {
		r.addWarning(warnHealthyTwice,
			"healthy percentages are set both on the group and in Refresh; rollouts use those of Refresh, and all other replacements the group's")
	}
	if group.properties["desiredCapacity"] != nil {
		r.addWarning(warnDesiredCapacity,
			"DesiredCapacity is fixed, so a rollback resets a group that has scaled out to that size; leave it out and set MinCapacity")
	}
	r.warnOfUnusedHealth(group)
	r.warnOfLaunchingFirst(g, group)
	r.warnOfLongGates()
	r.warnOfMetricGates(g, group)
	for _, image := range images {
		switch {
		case image.resolvedAtLaunch():
			r.addWarning(warnLaunchTimeImage, "MachineImage is %s, which EC2 resolves at each launch: a new image starts no rollout, "+
				"and a rollback cannot bring back the old one; use MachineImage_FromSsmParameter", image.id)
		case image.followsParameter:
			r.addWarning(warnLatestImage, "MachineImage follows the parameter %s, so any deploy may replace the fleet; "+
				"set CachedInContext or name the image to choose when", image.id)
		}
	}
}
