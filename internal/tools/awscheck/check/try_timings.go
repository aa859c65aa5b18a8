package check

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	balancing "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	timedWarmup = 2 * time.Minute
	// longestTag is the most characters that a tag's value may have.
	longestTag = 256
)

// twoBatches is the record of a refresh that replaced two instances, one at a time.
type twoBatches struct {
	refresh                scaling.InstanceRefresh
	launches, terminations []activity
}

func (t *trial) refreshTwo(old []string) (seen twoBatches) {
	t.release(prompt)
	seen.refresh = t.requireSuccess(t.follow(t.start(launchFirst(oneAtATime, timedWarmup))))
	for _, id := range old {
		seen.terminations = append(seen.terminations, t.nthActivity(id, 1, true))
	}
	for _, id := range t.awaitService(len(old)) {
		seen.launches = append(seen.launches, t.launchOf(id))
	}
	byStart := func(a, b activity) int { return a.start.Compare(b.start) }
	slices.SortFunc(seen.launches, byStart)
	slices.SortFunc(seen.terminations, byStart)
	if seen.refresh.StartTime == nil || seen.refresh.EndTime == nil {
		t.stop("the refresh shows no times")
	}
	return seen
}

func (b twoBatches) end(with string) Finding {
	late := between(b.terminations[1].end, *b.refresh.EndTime)
	// A refresh's times are in whole seconds.
	if late < -time.Second {
		return differs("With %s, the refresh ended %v before its last termination.", with, -late)
	}
	return holds("With %s, the refresh ended %v after its last termination.", with, max(late, 0))
}

// pause runs from the beginning of the first termination to the second launch.
func (b twoBatches) pause() time.Duration {
	return between(b.terminations[0].start, b.launches[1].start)
}

func timeDrains(t *trial) {
	t.createGroup()
	old := t.grow(2)
	for _, id := range old {
		t.awaitHealthy(id)
	}
	seen, drain := t.refreshTwo(old), t.blueprint.Drain
	t.found(refreshEnd, seen.end("a drain"))
	t.found(nextBatch, holdsIf(seen.pause() < drain, "The next batch launched %v after a drain of %v began.", seen.pause(), drain))
	beyond := between(seen.launches[0].start, seen.terminations[0].start) - timedWarmup
	t.found(batchOverhead, holdsIf(beyond >= 55*time.Second && beyond <= 105*time.Second,
		"From a launch to the old instance's termination took %v beyond the warm-up. The first launch came %v after the refresh began, and a termination took %v with its drain.",
		beyond, between(*seen.refresh.StartTime, seen.launches[0].start), between(seen.terminations[0].start, seen.terminations[0].end)))
}

// timeTerminationHooks also has a target group with no listener.
func timeTerminationHooks(t *trial) {
	t.createGroup()
	old := t.grow(2)
	var health balancing.TargetHealth
	t.await("a target to be registered", patience, func() bool {
		health = t.targetHealth(old[0])
		return health.State != "" && health.State != balancing.TargetHealthStateEnumInitial
	})
	text := aws.ToString(health.Description)
	t.found(notInUse, holdsIf(health.Reason == balancing.TargetHealthReasonEnumNotInUse && !strings.Contains(text, "Availability Zone"),
		"With no listener, a target is %s: %s, %q.", health.State, health.Reason, text))

	seen, hook := t.refreshTwo(old), t.blueprint.Hook.Timeout
	t.found(refreshEnd, seen.end("a termination hook"))
	t.found(nextBatch, holdsIf(seen.pause() >= hook, "With a termination hook of %v, it launched %v after the termination began.", hook, seen.pause()))
}

func failLaunches(t *trial) {
	guessed := []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute}
	t.createGroup()
	t.setDesired(1)
	var failures []activity
	t.within(22*time.Minute, func() bool {
		t.wait(settling)
		if len(t.look().in(scaling.LifecycleStateInService)) > 0 {
			t.stop("an instance whose key does not exist entered service")
		}
		failures = slices.DeleteFunc(t.activities(), func(a activity) bool { return !a.failed() || a.end.IsZero() })
		return len(failures) > len(guessed)
	})
	if len(failures) == 0 {
		t.stop("no launch was seen to fail")
	}
	var waits []time.Duration
	for i, next := range failures[1:min(len(failures), len(guessed)+1)] {
		waits = append(waits, between(failures[i].end, next.start))
	}
	near := func(a, b time.Duration) bool { return (a - b).Abs() <= 30*time.Second }
	t.found(launchBackOff, holdsIf(slices.EqualFunc(waits, guessed, near), "Between failed launches the group waited %v.", waits))
}

func createWithoutCapacity(t *trial) {
	const guessed, margin = time.Hour, 10 * time.Minute
	t.beginCreate(t.blueprint.template)
	began := t.clock.Now()
	var read cfn.Stack
	ended := t.within(guessed+margin, func() bool {
		t.wait(settling)
		read = t.readStack()
		return t.current(read) && read.StackStatus != cfn.StackStatusCreateInProgress
	})
	took := t.clock.Now().Sub(began).Round(time.Minute)
	switch failure := t.firstFailure(); {
	case !ended:
		t.found(noCapacity, differs("A group whose launches all fail was still being created after %v.", took))
	case read.StackStatus == cfn.StackStatusCreateComplete:
		t.found(noCapacity, differs("A group whose launches should all fail was created after %v.", took))
	case aws.ToString(failure.ResourceType) != groupType:
		t.stop("its stack failed for another reason: %s", aws.ToString(failure.ResourceStatusReason))
	default:
		t.found(noCapacity, holdsIf(took >= guessed-margin, "The creation of a group whose launches should all fail ended after %v, with %q.",
			took, aws.ToString(failure.ResourceStatusReason)))
	}
}

func exceedTagLimit(t *trial) {
	if t.create(t.blueprint.template).StackStatus == cfn.StackStatusCreateComplete {
		t.found(tagLimits, differs("A template and its empty group were created with a tag of %d characters.", longestTag+1))
		return
	}
	failure := t.firstFailure()
	refuser, reason := aws.ToString(failure.ResourceType), aws.ToString(failure.ResourceStatusReason)
	if !strings.Contains(strings.ToLower(strings.ReplaceAll(reason, t.blueprint.Name, "")), "tag") {
		t.stop("its stack failed for another reason: %s", reason)
	}
	t.found(tagLimits, holdsIf(refuser == groupType, "A tag of %d characters failed the %s.", longestTag+1, refuser))
}
