package scenario_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds the simulation runs (default 50, or 5 with -short)")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// What the simulation knows and the judge cannot: which releases are good.
const (
	doomedIsGreen judge.Kind = "a doomed release is green"
	goodFailed    judge.Kind = "a good release failed"
)

// TestSimulation lets a seed draw a stack, the readings, and up to ten deploys with their faults and outsiders.
// The promises must hold throughout, and once the faults stop the fleet must converge.
func TestSimulation(t *testing.T) {
	designs := simulatedDesigns()
	soak = openSoak(t)
	count := cmp.Or(*seeds, 50)
	if testing.Short() {
		count = cmp.Or(*seeds, 5)
	}
	var next, ran, deploys atomic.Uint64
	t.Cleanup(func() { t.Logf("%d seeds, %d deploys", ran.Load(), deploys.Load()) })
	for worker := range runtime.GOMAXPROCS(0) {
		t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
			t.Parallel()
			for n := next.Add(1); n <= count; n = next.Add(1) {
				seed := *firstSeed + n - 1
				if soak.passed(seed) {
					continue
				}
				deploys.Add(runSeed(t, seed, designs))
				if ran.Add(1)%100 == 0 {
					fmt.Print(soak.summary())
				}
			}
		})
	}
}

// runSeed lets even a panic fail only its own seed.
func runSeed(t *testing.T, seed uint64, designs []design) uint64 {
	var deploys atomic.Uint64
	t.Run(fmt.Sprint("seed ", seed), func(seedT *testing.T) {
		defer func() {
			if cause := recover(); cause != nil {
				seedT.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			if seedT.Failed() {
				t.Log("replay it with:", replayCommand(seed))
			}
			soak.record(seedT, seed, deploys.Load(), !seedT.Failed())
		}()
		simulate(seedT, seed, designs, &deploys)
	})
	return deploys.Load()
}

func replayCommand(seed uint64) string {
	return fmt.Sprintf("go test ./internal/sim/scenario -run Simulation -seed %d -seeds 1", seed)
}

// simulation is one seed's story.
type simulation struct {
	*story
	*rand.Rand
	design
	// elastic groups have a minimum of zero, and are scaled from outside.
	elastic bool
	// circles is set if the deploys go back and forth between a few releases.
	circles  bool
	releases []*release
	// waivesUntil is the latest start of a deploy in which an operator may pass over a gate, so that an approver's refusal dooms nothing.
	waivesUntil time.Time
	// leftStableAt is when a deploy last began on a stack that had not failed.
	leftStableAt time.Time
	// freshUntil is how long no read is stale.
	freshUntil time.Time
	liftedAt   map[*autoscaling.Instance]time.Time
	// stable is what the stack last went green with, and current the deploy under way.
	stable  deployment
	current *episode
	deploys *atomic.Uint64
}

// deployment is what a deploy asks for.
type deployment struct {
	release *release
	size    int
	variant
}

// episode is one deploy, with what was drawn for it.
type episode struct {
	deployment
	// began is when it was drawn, and startedAt when its latest try did.
	began, startedAt time.Time
	// calm is set once nothing goes wrong any more.
	calm bool
	// doomed is set if the deploy must fail, and troubled if it may.
	doomed, troubled bool
	// refused is set if an approver said no.
	refused bool
	// emptied is set if a group was scaled to zero, so that a bad release may go unseen.
	emptied bool
	// firstOld and fewestOld count the instances of other releases that served, which a comparison needs.
	firstOld, fewestOld int
	// inTheWay is someone else's refresh that an earlier deploy left running.
	inTheWay        *autoscaling.Refresh
	stopInterfering func()
}

func simulate(t *testing.T, seed uint64, designs []design, deploys *atomic.Uint64) {
	draw := rand.New(rand.NewPCG(seed, 0))
	readings := draw.Uint64()
	if draw.IntN(2) == 0 {
		// Logs from AWS show a rollback giving version N, so N+2 is the rarer draw.
		readings &^= 1
	}
	s := &simulation{story: newStory(t, readings), Rand: draw, design: designs[draw.IntN(len(designs))], deploys: deploys}
	if s.slow() && !s.oneIn(3) {
		s.design = designs[s.IntN(len(designs))]
	}
	if s.circles = s.oneIn(6); s.circles {
		s.design = s.drawGatedDesign(designs)
	}
	size, count := []int{1, 2, 2, 3, 3, 4, 5, 8}[s.IntN(8)], 1+s.IntN(10)
	switch {
	case s.slow():
		size, count = 1+s.IntN(2), 1+s.IntN(2)
	case s.circles:
		size, count = 4+s.IntN(3), 4+s.IntN(7)
	case s.oneIn(30):
		size, count = 100, 1+s.IntN(2)
	case s.compares:
		size += 3
	}
	s.elastic = !s.fixed && s.oneIn(2)
	s.drew("%s, %d instances, elastic %t, %v", s.name, size, s.elastic, s.World.Readings)
	s.EC2.Behave = s.behave
	s.answerGates()
	s.watchLifts()
	s.watchGroupRollbacks()
	s.AutoScaling.Observe(func(autoscaling.Event) { s.current.fewestOld = min(s.current.fewestOld, s.servingOld()) })
	s.createFleet(size)
	for range count {
		if s.circles {
			s.runEpisode(s.drawReturn())
			s.drawTurnover()
		} else {
			s.runEpisode(s.drawDeployment())
		}
	}
	s.converge()
}

func (s *simulation) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *simulation) drew(format string, args ...any) {
	fmt.Fprintf(&s.told, "drew: "+format+"\n", args...)
}

func (s *simulation) createFleet(size int) {
	start := s.apps[variant{}]()
	if s.stock != nil && s.oneIn(8) {
		s.drew("the next deploy adopts the construct")
		start = *s.stock
	}
	s.stable = deployment{release: s.newRelease(), size: size}
	if s.oneIn(15) && !s.hooked {
		s.drew("the old release is broken")
		s.stable.release.breakAll()
	}
	if s.elastic {
		s.stable.size = 0
	}
	s.current = &episode{deployment: s.stable, calm: true}
	s.create(start, s.stable.size)
	for _, group := range s.AutoScaling.Groups() {
		s.must(group.Scale(size))
	}
	s.RunFor(5 * time.Minute)
}

// drawDeployment chooses a new release, a revert, a freeze or a thaw, and perhaps another size, Timeout or shape.
func (s *simulation) drawDeployment() deployment {
	next := s.stable
	switch drawn := s.IntN(10); {
	case next.frozen && drawn < 6:
		next.frozen = false
	case drawn == 0:
		next.release = s.releases[s.IntN(len(s.releases))]
	case drawn == 1:
	default:
		next.release, next.frozen = s.drawRelease(), drawn == 2
	}
	if s.oneIn(5) && !s.elastic {
		next.size = max(1, []int{next.size - 1, next.size + 1, 2 * next.size}[s.IntN(3)]%20)
	}
	if s.oneIn(6) {
		next.retimed = !next.retimed
	}
	if s.oneIn(8) || next == s.stable && s.oneIn(2) {
		next.reshaped = !next.reshaped
	}
	return next
}

func (s *simulation) start(next deployment, disabled bool) {
	s.deploys.Add(1)
	s.drew("size %d, %+v, rollback disabled %t", next.size, next.variant, disabled)
	e := s.current
	if s.stack().Status != cfn.UpdateFailed {
		s.leftStableAt = s.World.Now()
	}
	s.size, e.firstOld, e.fewestOld, e.inTheWay = next.size, s.servingOld(), s.servingOld(), nil
	for _, group := range s.AutoScaling.Groups() {
		if refresh := group.ActiveRefresh(); refresh != nil && refresh.StartedBy == autoscaling.ByOutsider {
			e.inTheWay = refresh
		}
	}
	e.startedAt = s.World.Now()
	s.begin(s.apps[next.variant](), next.release.name, func(request *cfn.Deploy) { request.DisableRollback = disabled })
}

func (s *simulation) stack() *cfn.Stack { return s.CloudFormation.Stack(fixture.StackName) }

func (s *simulation) runEpisode(next deployment) {
	e := &episode{deployment: next, began: s.World.Now(), troubled: next.release.flawed()}
	s.current = e
	e.doomed = next.release.alwaysFails() && next.release != s.stable.release && !next.frozen && !s.anyRuns(next.release)
	e.emptied = slices.ContainsFunc(s.AutoScaling.Groups(), func(g *autoscaling.Group) bool { return g.Desired() == 0 })
	e.troubled = e.troubled || s.stable.release.flawed()
	if s.oneIn(15) || s.circles && s.oneIn(8) {
		s.drew("an expedite beforehand")
		s.Do(func() { s.order(s.group(), spec.VerbExpedite) })
	}
	// Too much trouble would keep a circling seed from getting anywhere.
	if !s.circles || s.oneIn(3) {
		if s.oneIn(2) {
			s.drawFaults()
		}
		s.drawOutsiders()
	}
	s.drawFailingSibling()
	disabled := s.oneIn(6) || s.stack().Status == cfn.UpdateFailed
	s.start(next, disabled)
	result := s.finish()
	s.expectOf(result)
	next.release.hasFailed = next.release.hasFailed && !passedEverywhere(result) || s.aLegFailed()
	s.calmDown()
	s.recover(result)
}

// aLegFailed asks CloudFormation about every leg of the latest deploy, since a result gives only the first failure.
func (s *simulation) aLegFailed() bool {
	return slices.ContainsFunc(s.Legs(), func(leg *scenario.Leg) bool {
		return !leg.Issued.Before(s.current.startedAt) && !leg.Rollback && leg.Outcome == cfn.Failed && len(leg.Answers) > 0
	})
}

func passedEverywhere(result scenario.Result) bool {
	return result.Status.Green() && !slices.ContainsFunc(result.Groups, func(g scenario.GroupResult) bool {
		return g.Data[spec.AttrOutcome] != string(spec.Replaced) || strings.Contains(g.Data[spec.AttrNotes], "untested")
	})
}

var failureCode = regexp.MustCompile(`failed \((\w+)\)`)

func (s *simulation) expectOf(result scenario.Result) {
	switch e := s.current; {
	case result.Status == "":
	case result.Status.Green() && (e.doomed || e.refused && s.waivesUntil.Before(e.began)) && !e.emptied:
		s.judged(judge.Violation{Kind: doomedIsGreen})
	case e.emptied && (e.release.flaw.NeverHealthy || e.release.hasFailed) && strings.Contains(result.Reason, string(spec.CodeUnproved)):
		// A failure, even of one bad host, is forgiven only if others take its place.
	case s.couldNotCompare(result), s.waitedInVain(result):
	case !result.Status.Green() && !e.doomed && !e.troubled:
		kind := goodFailed
		if code := failureCode.FindStringSubmatch(result.Reason); code != nil {
			kind += judge.Kind(" with " + code[1])
		}
		s.judged(judge.Violation{Kind: kind, What: result.Reason})
	}
}

func (s *simulation) servingOld() (count int) {
	for _, group := range s.AutoScaling.Groups() {
		for _, instance := range group.Instances() {
			if instance.Serves() && !instance.Machine().Behaviour.Unpublished && !s.current.release.runsOn(instance) && s.isProven(instance) {
				count++
			}
		}
	}
	return count
}

// isProven is false for a release that has failed, and for what a failed deploy has brought in.
func (s *simulation) isProven(instance *autoscaling.Instance) bool {
	return slices.ContainsFunc(s.releases, func(r *release) bool {
		return !r.hasFailed && r.runsOn(instance) && (r == s.stable.release || instance.Launched.At.Before(s.leftStableAt))
	})
}

// couldNotCompare counts the canary's place among the old instances, since the gate may refuse before it is taken.
func (s *simulation) couldNotCompare(result scenario.Result) bool {
	e := s.current
	left := min(e.firstOld-1, e.fewestOld)
	if !slices.ContainsFunc(result.Groups, func(g scenario.GroupResult) bool { return len(g.Replaced) > 0 }) {
		left = e.fewestOld - 1
	}
	return s.compares && strings.Contains(result.Reason, string(spec.CodeInconclusive)) && left < spec.FewestOld
}

// waitedInVain tells whether someone else's refresh, which we must wait for, took more than half of the shortest Timeout.
func (s *simulation) waitedInVain(result scenario.Result) bool {
	theirs := s.current.inTheWay
	return theirs != nil && strings.Contains(result.Reason, string(spec.CodeTimeout)) &&
		(theirs.Status().Active() || theirs.EndedAt().Sub(s.current.startedAt) > 25*time.Minute)
}

// calmDown ends the faults, and undoes what outsiders did.
func (s *simulation) calmDown() {
	s.current.calm, s.Door.Faults, s.Lambda.Deliveries, s.IAM.Propagation = true, nil, nil, 0
	if stop := s.current.stopInterfering; stop != nil {
		stop()
	}
	s.CloudWatch.SetState(alarmName, cloudwatch.OK)
	// Outsiders' own undoing is on its way.
	s.RunFor(3 * time.Minute)
}

// recover does what an operator would after a deploy, until the stack can take another.
func (s *simulation) recover(result scenario.Result) {
	switch status := s.stack().Status; {
	case result.Status.Green():
		s.stable = s.current.deployment
	case status == cfn.UpdateRollbackFailed:
		s.stable.release.cure(s.AutoScaling.Groups())
		s.waitOutGrace()
		s.must(s.CloudFormation.ContinueRollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	case status == cfn.UpdateFailed && s.oneIn(3):
		s.stable.release.cure(s.AutoScaling.Groups())
		s.drew("rollback-stack")
		s.must(s.CloudFormation.Rollback(fixture.StackName))
		s.status(s.finish(), cfn.UpdateRollbackComplete)
	case status == cfn.UpdateFailed && s.oneIn(2):
		s.drew("a retry, once the cause is mended")
		s.current.release.cure(s.AutoScaling.Groups())
		s.deployCalmly(s.current.deployment)
	}
}

// waitOutGrace does as the manual advises, where the cloud lets no refresh take an instance that is in its grace period.
func (s *simulation) waitOutGrace() {
	abandoned := slices.DeleteFunc(s.group().Instances(), s.stable.release.runsOn)
	if s.World.Readings.Grace != sim.GraceOfExistingHolds || len(abandoned) == 0 {
		return
	}
	if left := abandoned[len(abandoned)-1].Launched.At.Add(s.grace).Sub(s.World.Now()); left > 0 {
		s.drew("the grace period is waited out")
		s.RunFor(left)
	}
}

// deployCalmly expects green. A bake may need several tries, since a retry reaches only the last leg.
func (s *simulation) deployCalmly(next deployment) {
	s.current = &episode{deployment: next, calm: true}
	for _, group := range s.AutoScaling.Groups() {
		s.must(group.Scale(max(group.Desired(), 1)))
	}
	s.RunFor(5*time.Minute + s.longWait)
	for tries := 1; ; tries++ {
		s.start(next, s.stack().Status == cfn.UpdateFailed)
		result := s.finish()
		if s.couldNotCompare(result) && tries == 1 {
			if result.Status == cfn.UpdateRollbackFailed {
				s.recover(result)
			}
			s.drew("an expedite, as the reason advises")
			s.Do(func() { s.order(s.group(), spec.VerbExpedite) })
			continue
		}
		if s.waitedInVain(result) {
			s.drew("their refresh is waited out, as the reason advises")
			s.RunUntil(func() bool { return !s.current.inTheWay.Status().Active() }, 2*time.Hour)
			continue
		}
		if strings.Contains(result.Reason, "another Release name") {
			s.drew("another Timeout, which reaches every leg as a name would")
			next.retimed = !next.retimed
		}
		if result.Status != cfn.UpdateFailed || !s.slow() || tries == 30 {
			s.expectOf(result)
			next.release.hasFailed = next.release.hasFailed && !passedEverywhere(result)
			break
		}
	}
	s.stable = next
}

// converge takes the stack to a good release, with nothing in the way.
func (s *simulation) converge() {
	if s.hooked {
		// A group's update that waits for capacity would fail for launches that were under way, before any rollout.
		s.stable.release.cure(s.AutoScaling.Groups())
	}
	last := deployment{release: s.newRelease(), size: s.stable.size}
	s.deployCalmly(last)
	s.runs(last.release.name)
}

func (s *simulation) anyRuns(drawn *release) bool {
	return slices.ContainsFunc(s.AutoScaling.Groups(), func(g *autoscaling.Group) bool { return slices.ContainsFunc(g.Instances(), drawn.runsOn) })
}
