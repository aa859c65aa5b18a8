package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/kit"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// proof is the evidence for and against an attempt's release.
type proof struct {
	// soundAt is when the capacity last served with no alarm against it, and unsound is why it has not since.
	soundAt time.Time
	unsound string
	// baked is how long the release has been watched as the whole fleet.
	baked    time.Duration
	lookedAt time.Time
	// noRoomAt is when the release last had no place to run, and untested is set if the result rightly says so.
	noRoomAt time.Time
	untested bool
	// failures counts the release's instances that failed, and hopelessAt is when they became most of it.
	failures   int
	hopelessAt time.Time
	// anomalous is an instance that stayed so.
	anomalous string
	// verdict holds the objections to the attempt's SUCCESS, which count if the stack turns green.
	verdict []Violation
}

// census weighs a group against the attempt's release.
type census struct {
	// old counts what must still go, warm pool included.
	old int
	// serving is all that serves as far as can be seen, and proving the part of it that runs the release.
	serving, proving int
	// brought is the release's capacity that the change launched, and down the part of it that served and has stopped.
	brought, down int
	// booting has yet to serve, and still has time to.
	skipped, booting int
}

func (g *group) census() (fleet census) {
	balanced := g.Balanced()
	for _, instance := range g.Instances() {
		if g.mustGo(instance) {
			fleet.old++
		}
		if !live(instance) {
			continue
		}
		serves := instance.Serves() || !balanced && instance.State() == autoscaling.InService
		if serves {
			fleet.serving += instance.Weight
		} else if g.booting(instance) {
			fleet.booting += instance.Weight
		}
		switch {
		case g.stale(instance) && g.skippable(instance):
			fleet.skipped += instance.Weight
		case g.stale(instance):
			continue
		case serves:
			fleet.proving += instance.Weight
		case !g.predates(instance) && !g.lives[instance].firstServedAt.IsZero():
			fleet.down += instance.Weight
		}
		if g.brought(instance) {
			fleet.brought += instance.Weight
		}
	}
	return fleet
}

// booting gives no new allowance to what replaces a failed instance, or a release that never serves would always have one.
func (g *group) booting(instance *autoscaling.Instance) bool {
	seen := g.lives[instance]
	allowance := max(g.bootAllowance(), kit.Seconds(g.settings().HealthCheckGracePeriod.Or(0)))
	return seen.firstServedAt.IsZero() && (seen.inServiceAt.IsZero() || g.since(seen.inServiceAt) < allowance) &&
		(instance.Launched.Reason != autoscaling.ForHealth || g.attempt.proof.failures == 0)
}

func (g *group) watchProof(fleet census) {
	a, now := g.attempt, g.judge.now()
	p := &a.proof
	if g.Desired() <= fleet.skipped {
		p.noRoomAt = now
	}
	// A scale-out raises the bar once its instances have had their time, and a group that has capacity must serve.
	bar := max(g.Desired()-fleet.booting, a.leastDesired, min(g.Desired(), 1))
	against := g.alarmAgainst()
	switch {
	case against != "":
		p.unsound = "alarm " + against + " fired"
	case fleet.serving < bar-churn(bar)-g.rounding():
		p.unsound = fmt.Sprintf("%d of %d serve", fleet.serving, g.Desired())
	case fleet.proving == 0 && g.Desired() > fleet.skipped:
		p.unsound = "no instance of the release serves"
	case fleet.down > churn(g.Desired()):
		p.unsound = fmt.Sprintf("%d of the release's capacity has stopped serving", fleet.down)
	default:
		p.soundAt, p.unsound = now, ""
	}
	if _, closed := g.closedStep(); fleet.old == 0 && fleet.proving > 0 && !closed && !p.lookedAt.IsZero() {
		p.baked += now.Sub(p.lookedAt)
	}
	p.lookedAt = now
	g.checkForgiveness()
}

// noteFailure counts an instance that left because it did not work.
func (g *group) noteFailure(instance *autoscaling.Instance) {
	machine, ended := instance.Machine(), instance.Ended
	seen := g.lives[instance]
	seen.failed = ended.Reason == autoscaling.ForHealth && !machine.Ending() ||
		ended.Reason == autoscaling.ForLaunchFailure && machine.EverBooted() && !ended.ByFunction ||
		ended.ByFunction && machine.Booted() && !machine.Works() && g.since(seen.inServiceAt) > g.bootAllowance()+g.judge.blindness() && !seen.inServiceAt.IsZero()
	if a := g.running(); a != nil && seen.failed && g.brought(instance) {
		a.proof.failures++
	}
}

// checkForgiveness finds a rollout that goes on although most of what it launched has failed.
func (g *group) checkForgiveness() {
	const fewest, timeToStop = 3, 10 * time.Minute
	a := g.attempt
	p := &a.proof
	if budget := a.options().FailureBudget; p.failures < fewest || budget != nil && p.failures <= int(*budget) {
		return
	}
	sound := 0
	for instance, seen := range g.lives {
		if g.brought(instance) && !seen.failed && !seen.firstServedAt.IsZero() {
			sound++
		}
	}
	switch {
	case p.failures <= sound+1:
		p.hopelessAt = time.Time{}
	case p.hopelessAt.IsZero():
		p.hopelessAt = g.judge.now()
	case g.since(p.hopelessAt) > timeToStop:
		g.judge.violate(EndlessForgiving, "most of the release's instances have failed, and the rollout goes on")
	}
}

// objectionsToGreen judges a SUCCESS at the moment that the handler first tried to send it.
func (g *group) objectionsToGreen(leg *Leg) (objections []Violation) {
	a := g.attempt
	object := func(kind Kind, format string, args ...any) {
		objections = append(objections, Violation{kind, fmt.Sprintf(format, args...)})
	}
	notes := a.data[spec.AttrNotes]
	if !a.needsProof || bool(a.options().Freeze) && strings.Contains(notes, "frozen") {
		return nil
	}
	if a.proof.unsound != "" && !a.proof.untested && g.firstTry(leg).Sub(a.proof.soundAt) > g.judge.blindness() {
		object(UnprovedGreen, "%s", a.proof.unsound)
	}
	if a.proof.untested {
		return objections
	}
	if step, closed := g.closedStep(); closed {
		object(UnprovedGreen, "step %d has not passed", step+1)
	}
	if baked, wanted := g.baked(), a.options().BakeTime.Seconds(); baked < wanted-readDelay && !a.excuses(spec.StepWait{Step: len(a.options().Steps)}) {
		object(UnprovedGreen, "the release baked for %s of %s", spec.Span(baked), spec.Span(wanted))
	}
	if broken := g.weigh(g.isBroken); broken > churn(g.Desired()) && !g.Balanced() && !strings.Contains(notes, "untested") {
		object(BlindGreen, "%d of %d do not work, nothing could see that, and no note says so", broken, g.Desired())
	}
	for _, name := range a.watchedAlarms() {
		if g.alarms[name].firingFor(g) > g.judge.blindness()+g.since(g.firstTry(leg)) && !strings.Contains(notes, name) {
			object(UnprovedGreen, "alarm %s is firing, and no note says so", name)
		}
	}
	return slices.Concat(objections, g.untoldOverruns(notes), g.objectionsFromOrders(leg), a.objectionsFromAnomalies())
}

func (g *group) isBroken(instance *autoscaling.Instance) bool {
	return !g.stale(instance) && instance.Machine().Behaviour.NeverHealthy
}

// confirmsUntested confirms a result that says so: the release had nowhere to run when it was given, and has never failed.
func (g *group) confirmsUntested(leg *Leg) bool {
	a := g.attempt
	notes := a.data[spec.AttrNotes]
	failed := g.disproved[a.release] || slices.ContainsFunc(g.sameRelease(), func(earlier *attempt) bool { return earlier.proof.failures > 0 })
	return (strings.Contains(notes, "nothing was tested") || strings.Contains(notes, "release is untested")) &&
		g.firstTry(leg).Sub(a.proof.noRoomAt) <= g.judge.blindness() && !failed
}

// sameRelease lists the change's attempts at the present release, the present one included.
func (g *group) sameRelease() []*attempt {
	return slices.DeleteFunc(slices.Clone(g.change.attempts), func(a *attempt) bool { return a.release != g.attempt.release })
}

// baked adds up the attempts, since a retry may carry on where time ran out.
func (g *group) baked() (total time.Duration) {
	for _, a := range g.sameRelease() {
		if total += a.proof.baked; a != g.attempt && a.proof.unsound != "" {
			total = 0
		}
	}
	return total
}

// firstTry is when the answer would have arrived had its URL worked.
func (g *group) firstTry(leg *Leg) time.Time {
	first := g.judge.now()
	for _, call := range slices.Backward(g.judge.cloud.Door.Calls()) {
		if call.At.Before(leg.Issued) {
			break
		}
		if call.Service == frontdoor.Answers && call.Fault.Kind != "" {
			first = call.At
		}
	}
	return first
}

// leftPoolTooLate tells whether the warm pool gave the instance up only as the rollout ended, and not for our refresh.
func (g *group) leftPoolTooLate(instance *autoscaling.Instance) bool {
	seen := g.lives[instance]
	return !seen.leftPoolAt.IsZero() && !seen.promotedInOurRefresh && g.attempt.endedAt.Sub(seen.leftPoolAt) < readDelay
}

// checkGreen runs when the stack turns green.
func (g *group) checkGreen() {
	a := g.attempt
	defer g.endChange()
	if g.change != nil {
		// The last attempt may have been in an earlier operation, which failed elsewhere.
		g.stableTriggers = g.triggers()
	}
	if a == nil {
		return
	}
	g.stable = a.release
	g.checkPin(a.leg.Spec.Launch.Templates[0].Version)
	for _, objection := range a.proof.verdict {
		g.judge.report(objection)
	}
	notes := a.data[spec.AttrNotes]
	if bool(a.options().Freeze) && strings.Contains(notes, "frozen") {
		return
	}
	for _, instance := range g.Instances() {
		if g.mustGo(instance) || g.stale(instance) && !strings.Contains(notes, "skipped") {
			g.judge.violate(StaleGreen, "%s has version %d and is %s", instance.ID, instance.Launch.Version, instance.State())
		}
		if ours(instance.Launched.Refresh) && g.brought(instance) && live(instance) && g.lives[instance].firstServedAt.IsZero() && g.Balanced() && !g.leftPoolTooLate(instance) {
			g.judge.violate(UnprovedGreen, "replacement %s never served", instance.ID)
		}
	}
	if _, closed := g.closedStep(); a.needsProof && len(a.proof.verdict) == 0 && !closed && !a.proof.untested && (a.returning || !a.saysWaived()) {
		g.accepted = a.release
		delete(g.disproved, a.release)
	}
}
