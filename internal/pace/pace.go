// Package pace estimates how long a rollout takes, from the group's past rollouts or else its settings.
package pace

import (
	"cmp"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	// launchTime is a guess at how long a batch takes beyond its warm-up.
	launchTime = time.Minute
	// Sample is how much history to read. Older rollouts say little about today's boot time.
	Sample = 20
	// maxUsed is how many of those are timed.
	maxUsed = 5
)

// Estimate is how long a rollout has left, not counting waits at gates.
type Estimate struct {
	Left time.Duration
	// Rollouts counts the past ones that it rests on. With none, it rests on the group's settings and the batches so far.
	Rollouts int
}

// Waves returns how many instances each of the rollout's waves replaces.
func Waves(r *spec.Rollout, desired int) []int {
	counts := make([]int, len(r.Waves))
	// Instances that are already up to date count towards a wave's share.
	current, done := max(0, desired-r.ToReplace), 0
	for i, wave := range r.Waves {
		upTo := min(max(rollout.Share(wave.Percent, desired)-current, done), r.ToReplace)
		if wave.Percent == 100 {
			upTo = r.ToReplace
		}
		counts[i], done = upTo-done, upTo
	}
	return counts
}

// Of estimates the rest of a planned rollout. History is newest first.
func Of(r *spec.Rollout, group *rollout.Group, history []spec.Rollout, now time.Time) Estimate {
	var timed []time.Duration
	for _, past := range history {
		// A person's decision took time that says nothing about the fleet.
		if past.Outcome != spec.Replaced || past.Replaced() == 0 || len(past.Decisions) > 0 || len(timed) == maxUsed {
			continue
		}
		working := past.EndedAt.Sub(past.StartedAt) - pauses(past.Waves)
		if n := batches(&past, group, max(past.Progress.Desired, 1), 0); n > 0 && working > 0 {
			timed = append(timed, working/time.Duration(n))
		}
	}
	perBatch := max(rollout.Warmup(r.Options, group), time.Duration(r.Watch.SlowestBoot)*time.Second) + launchTime
	if len(timed) > 0 {
		slices.Sort(timed)
		perBatch = timed[len(timed)/2]
	} else {
		perBatch = max(perBatch, soFar(r, group))
	}
	left := perBatch * time.Duration(batches(r, group, group.Desired, r.Replaced()))
	if r.OneRefresh && r.Replaced() == 0 {
		left += pauses(r.Waves[:r.Wave])
	}
	if len(r.Waves) > 0 {
		left += pauses(r.Waves[r.Wave:])
		if reached := r.Progress.ReachedAt; !reached.IsZero() {
			left -= min(max(now.Sub(reached), 0), r.Waves[r.Wave].Pause.Seconds())
		} else {
			// The last batch counts as replaced while it is still warming up.
			left = max(left, perBatch/2)
		}
	}
	return Estimate{left, len(timed)}
}

// soFar is how long the rollout's own batches have taken, or zero if that cannot be told from its waits.
func soFar(r *spec.Rollout, group *rollout.Group) time.Duration {
	done := batches(r, group, group.Desired, 0) - batches(r, group, group.Desired, r.Replaced())
	if done == 0 || slices.ContainsFunc(r.Waves[:r.Wave], func(wave spec.Wave) bool { return len(wave.Gates) > 0 }) {
		return 0
	}
	working := cmp.Or(r.Progress.ReachedAt, r.Watch.ProgressAt).Sub(r.StartedAt) - pauses(r.Waves[:r.Wave])
	return max(working, 0) / time.Duration(done)
}

// batches counts those that remain once some instances are replaced. No batch spans two waves.
func batches(r *spec.Rollout, group *rollout.Group, desired, replaced int) int {
	healthy := rollout.Healthy(r.Options, group)
	size := max(1, (desired*(healthy.Max-healthy.Min)+99)/100)
	total := 0
	for _, count := range Waves(r, desired) {
		done := min(count, replaced)
		replaced -= done
		total += (count - done + size - 1) / size
	}
	return total
}

func pauses(waves []spec.Wave) time.Duration {
	var total time.Duration
	for _, wave := range waves {
		total += wave.Pause.Seconds()
	}
	return total
}
