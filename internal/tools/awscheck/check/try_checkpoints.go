package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scaling "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	machines "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// countCheckpoint has 2 of 6 instances up to date and a checkpoint of 50,
// so that each meaning replaces another number of them, with no rounding.
func countCheckpoint(t *trial) {
	t.createGroup()
	stale := t.grow(4)
	t.release(prompt)
	t.grow(6)
	sent := launchFirst(oneAtATime, 0, 50)
	refresh := t.follow(t.start(sent))
	t.found(preferencesKept, comparePreferences(sent, refresh.Preferences))

	replaced := len(without(stale, t.look().members()...))
	seen := fmt.Sprintf("With 2 of 6 instances up to date, a last checkpoint of 50 replaced %d", replaced)
	if replaced == 0 || replaced == len(stale) {
		t.requireSuccess(refresh)
		t.found(checkpointEnds, notSeen("%s of the other 4, so it was not seen to stop a refresh.", seen))
	} else {
		t.found(checkpointEnds, holdsIf(succeeded(refresh), "After %d of 4 stale instances, the refresh is %s.", replaced, refresh.Status))
		t.requireSuccess(refresh) // or the count may not be the checkpoint's
	}
	switch replaced {
	case 1:
		t.found(checkpointCounts, holds("%s: it counts the whole group.", seen))
		t.found(checkpointOthers, holds("%s, so it has neither meaning.", seen))
	case 2:
		t.found(checkpointCounts, differs("%s: it counts the instances to replace.", seen))
		t.found(checkpointOthers, holds("%s, so it has neither meaning.", seen))
	case 3:
		t.found(checkpointCounts, notSeen("%s, which is a meaning from the next row.", seen))
		t.found(checkpointOthers, differs("%s: it counts only this refresh's replacements.", seen))
	case 4:
		t.found(checkpointCounts, notSeen("%s, which is all that were stale.", seen))
		t.found(checkpointOthers, differs("%s: it does not stop the refresh.", seen))
	default:
		t.found(checkpointCounts, unforeseen("%s.", seen))
		t.found(checkpointOthers, unforeseen("%s.", seen))
	}
}

// comparePreferences looks at those by which the handler knows its own refresh.
func comparePreferences(sent scaling.RefreshPreferences, read *scaling.RefreshPreferences) Finding {
	if read == nil {
		return differs("The refresh shows no preferences.")
	}
	describe := func(p scaling.RefreshPreferences) string {
		return fmt.Sprintf("%d to %d%% healthy, warm-up %d, skip matching %t, checkpoints %v", aws.ToInt32(p.MinHealthyPercentage),
			aws.ToInt32(p.MaxHealthyPercentage), aws.ToInt32(p.InstanceWarmup), aws.ToBool(p.SkipMatching), p.CheckpointPercentages)
	}
	if describe(sent) != describe(*read) {
		return differs("Sent: %s. Read: %s.", describe(sent), describe(*read))
	}
	return holds("Sent and read: %s.", describe(sent))
}

func checkpointInSmallGroup(t *trial) {
	t.createGroup()
	stale := t.grow(4)
	t.release(prompt)
	t.requireSuccess(t.follow(t.start(launchFirst(halfAtATime, 0, 1))))
	const seen = "In a group of 4 with batches of 2, a checkpoint of 1% replaced"
	switch replaced := len(without(stale, t.look().members()...)); replaced {
	case 1:
		t.found(firstCheckpoint, holds("%s one instance.", seen))
	case 2:
		t.found(firstCheckpoint, differs("%s one batch.", seen))
	case len(stale):
		t.found(firstCheckpoint, notSeen("%s all, so it did not stop the refresh.", seen))
	default:
		t.found(firstCheckpoint, unforeseen("%s %d.", seen, replaced))
	}
}

func useWarmPool(t *trial) {
	t.createGroup()
	warm := t.awaitWarmPool(4)
	firstLaunch := map[string]time.Time{}
	for _, id := range warm {
		firstLaunch[id] = aws.ToTime(t.machine(id).LaunchTime)
	}
	t.wait(2 * time.Minute) // so that a second start cannot be taken for the first
	serving := t.grow(2)
	t.found(attachTime, t.compareAttachTime(serving[0], firstLaunch[serving[0]]))

	stale := append(t.awaitWarmPool(2), serving...)
	t.release(prompt)
	t.requireSuccess(t.follow(t.start(launchFirst(oneAtATime, 0, 50))))
	replaced := len(without(stale, append(t.look().members(), t.warmPool().members()...)...))
	seen := fmt.Sprintf("With 2 instances in service and 2 in the warm pool, a last checkpoint of 50 replaced %d", replaced)
	if replaced == len(stale) {
		t.found(checkpointAtMost, notSeen("%s, so it did not stop the refresh.", seen))
	} else {
		t.found(checkpointAtMost, holdsIf(replaced <= 2, "%s.", seen))
	}
}

func (t *trial) compareAttachTime(id string, firstLaunch time.Time) Finding {
	interfaces := t.machine(id).NetworkInterfaces
	primary := slices.IndexFunc(interfaces, func(i machines.InstanceNetworkInterface) bool {
		return i.Attachment != nil && aws.ToInt32(i.Attachment.DeviceIndex) == 0
	})
	if firstLaunch.IsZero() || primary < 0 {
		return notSeen("The scale-out took no instance from the warm pool that shows a primary interface.")
	}
	apart := between(firstLaunch, aws.ToTime(interfaces[primary].Attachment.AttachTime))
	return holdsIf(apart.Abs() <= 15*time.Second, "After a stop in the warm pool and a second start, the attach time is %v from the first launch.", apart)
}

func (t *trial) warmPool() fleet {
	out, err := t.groups.DescribeWarmPool(t.ctx, &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: t.group()})
	t.must(err)
	return fleet{instances: out.Instances}
}

func (t *trial) awaitWarmPool(size int) (ids []string) {
	t.await("the warm pool to stop its instances", patience, func() bool {
		ids = t.warmPool().in(scaling.LifecycleStateWarmedStopped)
		return len(ids) == size
	})
	return ids
}
