package judge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// group is what the judge remembers of one Auto Scaling group.
type group struct {
	*autoscaling.Group
	judge *Judge
	root  *cloudformation.Stack
	lives map[*autoscaling.Instance]*life
	// leg is the latest request, and triggeredAt when the triggers in the requests last changed.
	leg         *Leg
	triggeredAt time.Time
	// stableTriggers are those with which the stack last turned green.
	stableTriggers map[string]string
	// outlivedTrigger are the instances that were launched under triggers which a rollback has since taken back.
	outlivedTrigger map[*autoscaling.Instance]bool
	alarms          map[string]*alarm
	// pin is the one last seen, and pinnedAt when it changed.
	pin      autoscaling.Pin
	pinnedAt time.Time

	// suspendedAt is when launches or terminations last were.
	suspendedAt time.Time

	// accepted is the release that last passed. disproved are those that failed on an instance and have not passed since.
	accepted release
	// stable is the one with which the stack last turned green.
	stable release
	// createdOn is the types and subnets of the first request, if that created the group.
	createdOn string
	// failed and succeeded are the attempts of all changes, by their answer. A freeze is no success.
	failed, succeeded []*attempt
	// repinned are the freezes of a release that had failed, and the rollbacks to one.
	repinned  []*attempt
	disproved map[release]bool
	passes    []pass
	compared  map[comparison]bool
	// expeditesNext is an order for a deploy that has yet to reach the rollout.
	expeditesNext   *spec.Order
	expediteGivenAt time.Time

	// change is nil between deploys. attempt is nil until the operation reaches the rollout, and rollback until it is undone.
	change    *change
	attempt   *attempt
	rollback  *rollback
	capacity  capacityWatch
	unreached *undone
	// endedAt is when the latest change did.
	endedAt time.Time
}

// change runs from a deploy until the stack is green or rolled back, through any retries.
type change struct {
	// repinnedAt is when it first moved the pin.
	began, repinnedAt time.Time
	// creates is set if the group did not exist before.
	creates         bool
	triggeredBefore time.Time
	// found is the capacity that served at the start, less any scale-in since.
	found int
	// attempts are those that reached the rollout.
	attempts []*attempt
}

// attempt is one stack operation's try at a release.
type attempt struct {
	leg     *Leg
	release release
	// laterLegs counts those that it reached after the first.
	laterLegs int
	// changesRelease means that the stack had another before.
	changesRelease bool
	// converged means that nothing was stale at the start, and needsProof that the release had yet to pass.
	converged, needsProof     bool
	protectable               bool
	leastDesired, mostDesired int
	stale                     map[*autoscaling.Instance]bool
	exchange                  exchange
	steps                     stepWatch
	proof                     proof
	orders                    orders
	// returning is set if it may take the fast way back, and firingAtStart are the alarms that then cannot fail it.
	returning     bool
	firingAtStart []string
	// endedAt is when CloudFormation got the verdict, or stopped waiting for it. Then come its data or its reason.
	endedAt time.Time
	data    map[string]string
	reason  string
	// green means that it got a SUCCESS, and cutOff that it stopped waiting, of which the handler has yet to hear.
	green, cutOff bool
}

func (a *attempt) options() spec.Options { return a.leg.Spec.Options }

// life is one instance's history.
type life struct {
	inServiceAt, firstServedAt, stoppedAt time.Time
	anomalousAt                           time.Time
	// ownerProtectedAt is zero unless its owner protects it now, and ownerReleasedAt when that last ended.
	ownerProtectedAt, ownerReleasedAt time.Time
	serving, ended                    bool
	// failed means that it was seen not to work: a health check, a hook or the handler removed it for that.
	failed bool
	// warm is set while it is in the warm pool, and leftPoolAt when it came out.
	warm                                      bool
	leftPoolAt                                time.Time
	promotedForScaleOut, promotedInOurRefresh bool
	// trimmed means that the group shed it for a surplus of our making.
	trimmed bool
}

func newGroup(j *Judge, existing *autoscaling.Group) *group {
	root := j.cloud.CloudFormation.Stack(existing.StackID).Root()
	return &group{
		Group: existing, judge: j, root: root, change: &change{began: j.began[root], creates: true},
		lives: map[*autoscaling.Instance]*life{}, alarms: map[string]*alarm{}, disproved: map[release]bool{}, compared: map[comparison]bool{},
		outlivedTrigger: map[*autoscaling.Instance]bool{},
	}
}

func (g *group) since(t time.Time) time.Duration { return g.judge.now().Sub(t) }

// running returns the attempt if CloudFormation is waiting for its verdict.
func (g *group) running() *attempt {
	if a := g.attempt; a != nil && a.endedAt.IsZero() {
		return a
	}
	return nil
}

func (g *group) beginAttempt() {
	if g.change == nil {
		g.change = &change{began: g.judge.now(), triggeredBefore: g.triggeredAt, found: min(g.Serving(), g.Desired())}
	}
	g.attempt, g.rollback, g.unreached = nil, nil, nil
}

func (g *group) endChange() {
	g.change, g.attempt, g.rollback, g.endedAt = nil, nil, nil, g.judge.now()
}

func (g *group) requested(leg *Leg) {
	if g.change == nil || leg.Type == cloudformation.Delete && !leg.Rollback {
		return
	}
	previous := g.leg
	g.leg = leg
	if leg.Rollback {
		if g.rollback != nil {
			g.rollback.requested(leg)
		}
		return
	}
	if g.attempt != nil {
		g.attempt.laterLegs++
		return
	}
	if previous != nil && !g.adopts(leg) && !maps.Equal(spec.ComparableTriggers(g.triggers(), leg.Spec.Triggers)) {
		g.triggeredAt = leg.Issued
	}
	if g.adopts(leg) {
		// An adoption that was rolled back has taken the table with it.
		clear(g.disproved)
		clear(g.compared)
	}
	a := &attempt{
		leg: leg, release: g.judge.content.releaseOf(leg.Spec), stale: map[*autoscaling.Instance]bool{},
		leastDesired: g.Desired(), mostDesired: g.Desired(), exchange: exchange{since: g.judge.began[g.root]},
	}
	g.attempt, a.protectable = a, g.protectable(leg)
	anyStale := slices.ContainsFunc(g.Instances(), g.mustGo)
	a.converged = !slices.ContainsFunc(g.Instances(), g.stale) && (previous == nil || shapeOf(previous.Spec.Launch) == shapeOf(leg.Spec.Launch))
	if !anyStale && g.needsNoRollout(leg) {
		g.accepted = a.release
	}
	if g.change.creates {
		g.createdOn = a.placement()
	}
	a.changesRelease = previous != nil && g.judge.content.releaseOf(previous.Spec) != a.release
	if !anyStale && a.release == g.accepted && g.Desired() > 0 {
		g.notePass(a)
	}
	a.returning = g.mayReturnFast(a)
	g.takeEarlyOrder()
	g.watchAlarms()
	a.needsProof = anyStale || a.release != g.accepted
	a.steps = stepWatch{firstMessage: len(g.judge.cloud.SNS.Messages()), passes: map[check]int{}, refused: map[check]bool{}}
	g.resized()
	g.change.attempts = append(g.change.attempts, a)
}

// triggers are those in force before a request. A resource that was put back alone, with rollback disabled, undid nothing.
func (g *group) triggers() map[string]string {
	if earlier := g.change.attempts; len(earlier) > 0 {
		return earlier[len(earlier)-1].leg.Spec.Triggers
	}
	return g.stableTriggers
}

// needsNoRollout tells whether the group is new, or ran this release before it had a rollout.
func (g *group) needsNoRollout(leg *Leg) bool {
	if g.change.creates {
		return leg.Type == cloudformation.Create
	}
	return g.adopts(leg) && (g.Desired() == 0 || slices.ContainsFunc(g.Instances(), g.predates))
}

// adopts tells whether the request is the first that the group's rollout gets.
func (g *group) adopts(leg *Leg) bool {
	return leg.Type == cloudformation.Create && leg.Spec.Leg == 1 && len(g.change.attempts) == 0 &&
		!slices.ContainsFunc(g.judge.cloud.CloudFormation.Stack(g.StackID).Resources(spec.ResourceType), func(r *cloudformation.Resource) bool {
			properties, _ := spec.DecodeProperties(r.Properties) // only the group's name matters
			return r.LogicalID != leg.LogicalID && properties.Group == g.Name
		})
}

func (g *group) predates(instance *autoscaling.Instance) bool {
	return instance.Launched.At.Before(g.change.began)
}

func (g *group) answered(leg *Leg) {
	if leg.Rollback {
		if g.rollback != nil {
			if g.rollback.endedAt.IsZero() {
				g.rollback.servedAtAnswer = g.missing() == 0
				g.rollback.suspendedAtAnswer = g.since(g.suspendedAt) < readDelay
			}
			g.rollback.answered(leg, g.judge.now())
		}
		if leg.Type == cloudformation.Update && g.disproved[g.judge.content.releaseOf(leg.Spec)] {
			g.repinned = append(g.repinned, &attempt{leg: leg, release: g.judge.content.releaseOf(leg.Spec)})
		}
		return
	}
	a := g.running()
	if a == nil || leg.Type == cloudformation.Delete {
		return
	}
	if leg.Outcome == cloudformation.Succeeded {
		if a.data = leg.Answers[0].Data; a.data[spec.AttrOutcome] == "" && leg.Spec.Leg < leg.Spec.Legs {
			return
		}
		if a.green = true; !bool(a.options().Freeze) || !a.needsProof {
			g.succeeded = append(g.succeeded, a)
		} else if g.disproved[a.release] {
			g.repinned = append(g.repinned, a)
		}
		a.settleDoubt()
		g.look()
		a.proof.untested = g.confirmsUntested(leg)
		a.proof.verdict = g.objectionsToGreen(leg)
		if _, closed := g.closedStep(); a.needsProof && len(a.proof.verdict) == 0 && !closed && !a.proof.untested && !a.saysWaived() && !bool(a.options().Freeze) {
			g.notePass(a)
			delete(g.disproved, a.release)
		} else if !a.needsProof && g.Desired() > 0 {
			g.notePass(a)
		}
	} else if len(leg.Answers) > 0 {
		a.reason, g.failed = leg.Answers[0].Reason, append(g.failed, a)
	}
	a.endedAt, a.cutOff = g.judge.now(), len(leg.Answers) == 0
	if a.orders.early && g.since(g.expediteGivenAt) > g.judge.blindness() {
		g.expeditesNext = nil
	}
	if leg.Outcome == cloudformation.Failed && (a.proof.failures > 0 || g.refusedByGate() || g.alarmAgainst() != "") {
		// A change that keeps the stack's release, as of subnets, says nothing against it.
		g.disproved[a.release] = g.disproved[a.release] || a.release != g.accepted || a.release != g.stable
		g.passes = slices.DeleteFunc(g.passes, func(p pass) bool { return a.changesRelease && p.release == a.release })
	}
}

func (g *group) look() {
	if g.suspended() {
		g.suspendedAt = g.judge.now()
	}
	g.watchAlarms()
	g.checkScaleInIsHonoured()
	if a := g.running(); a != nil && a.needsProof {
		fleet := g.census()
		g.watchSteps(fleet)
		g.watchProof(fleet)
		g.watchAnomalies()
	}
	g.watchShortage()
	g.checkRollbackMoves()
}

func (g *group) resized() {
	if a := g.attempt; a != nil {
		a.leastDesired, a.mostDesired = min(a.leastDesired, g.Desired()), max(a.mostDesired, g.Desired())
		if g.Desired() == 0 {
			a.proof.noRoomAt = g.judge.now()
		}
	}
	if g.change != nil {
		g.change.found = min(g.change.found, g.Desired())
	}
	if pin := g.Pin(); pin != g.pin {
		g.pin, g.pinnedAt = pin, g.judge.now()
		if g.change != nil {
			g.change.repinnedAt = cmp.Or(g.change.repinnedAt, g.pinnedAt)
		}
	}
	if watch := &g.capacity; watch.desired != g.Desired() {
		watch.unwanted = max(0, watch.unwanted+watch.desired-g.Desired())
		watch.grown = max(0, watch.grown+g.Desired()-watch.desired)
		watch.desired, watch.resizedAt = g.Desired(), g.judge.now()
	}
}

func (g *group) instanceChanged(instance *autoscaling.Instance) {
	now, seen := g.judge.now(), g.lives[instance]
	if seen == nil {
		seen = &life{}
		g.lives[instance] = seen
		g.checkLaunch(instance)
		if ours(instance.Launched.Refresh) {
			g.checkPause()
		}
		g.checkRollbackBatch(instance)
	}
	if seen.warm && !instance.Warm() {
		seen.leftPoolAt, seen.promotedForScaleOut = now, g.weigh(always)-instance.Weight < g.Desired() && g.capacity.grown > 0
		seen.promotedInOurRefresh = ours(g.ActiveRefresh())
		g.notePromotion(instance)
	}
	seen.warm = instance.Warm()
	if protected := instance.ProtectedByOwner(); protected && seen.ownerProtectedAt.IsZero() {
		seen.ownerProtectedAt = now
	} else if !protected && !seen.ownerProtectedAt.IsZero() {
		seen.ownerProtectedAt, seen.ownerReleasedAt = time.Time{}, now
	}
	if instance.State() == autoscaling.InService && seen.inServiceAt.IsZero() {
		seen.inServiceAt = now
	}
	if serves := instance.Serves(); serves != seen.serving {
		if seen.serving = serves; !serves {
			seen.stoppedAt = now
		} else if seen.firstServedAt.IsZero() {
			seen.firstServedAt = now
		}
	}
	if instance.Leaving() && !seen.ended {
		seen.ended = true
		g.noteFailure(instance)
		g.checkTermination(instance)
		if instance.Ended.Reason == autoscaling.ForCapacity && !instance.Warm() {
			g.capacity.unwanted = max(0, g.capacity.unwanted-instance.Weight)
		}
	}
	g.checkProtectionIsKept(instance)
}

func (g *group) checkTermination(instance *autoscaling.Instance) {
	if g.leg == nil || g.change == nil || g.Deleting() {
		return
	}
	if a := g.running(); a != nil && takenByUs(instance) && g.predates(instance) && (a.converged && ours(instance.Ended.Refresh) || bool(a.options().Freeze)) {
		g.judge.violate(NeedlessReplace, "nothing was to be replaced, but we took out %s", instance.ID)
	}
	if ours(instance.Ended.Refresh) {
		g.checkPause()
	}
	g.checkUnwatchedShrink(instance)
	g.checkRollbackVictim(instance)
	g.checkDisplacement(instance)
	g.checkLoss(instance)
}

func ours(refresh *autoscaling.Refresh) bool {
	return refresh != nil && refresh.StartedBy == autoscaling.ByAPI
}

func takenByUs(instance *autoscaling.Instance) bool {
	return ours(instance.Ended.Refresh) || instance.Ended.ByFunction
}

// live tells whether the instance counts towards the desired capacity.
func live(instance *autoscaling.Instance) bool {
	return !instance.Leaving() && !instance.Warm() && instance.State() != autoscaling.Standby
}

func (g *group) weigh(counts func(*autoscaling.Instance) bool) (total int) {
	for _, instance := range g.Instances() {
		if live(instance) && counts(instance) {
			total += instance.Weight
		}
	}
	return total
}

func always(*autoscaling.Instance) bool { return true }

// rounding is how far weights can keep a group from an exact capacity.
func (g *group) rounding() (most int) {
	for _, instance := range g.History() {
		most = max(most, instance.Weight-1)
	}
	return most
}

// churn is how much of a large fleet may be between instances at any moment, for reasons that are not the deploy's.
func churn(capacity int) int { return capacity / 20 }

func percentOf(percent, capacity int) int { return (percent*capacity + 99) / 100 }
