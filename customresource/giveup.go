package customresource

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/asgrefresh/asgrefresh/internal/aws/fleetapi"
	"github.com/asgrefresh/asgrefresh/internal/aws/store"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

type trouble struct {
	Message string
	// Patience is how long ticks may keep failing this way before the rollout is stopped.
	Patience time.Duration
}

const (
	// deniedPatience covers new IAM rights taking effect.
	deniedPatience    = 150 * time.Second
	defaultPatience   = 5 * time.Minute
	throttledPatience = 15 * time.Minute
	// stopTime is how long an orderly stop may take once patience is used up, and cancelTime how long a bare cancel may crash.
	stopTime   = 4 * time.Minute
	cancelTime = time.Minute
	// liftDeadline is how long after its request a loop that has given up still tries to lift protection.
	liftDeadline = 100 * time.Minute

	// These are in seconds.
	firstSlowdown, urgentSlowdown, maxSlowdown = 2, 5, 50
)

// stage is how far a loop whose ticks keep failing has given up.
type stage int

const (
	working stage = iota
	// stopping fails the rollout in good order.
	stopping
	// cancelling does without the record: it cancels the refresh, and answers.
	cancelling
	// answering does nothing else, since anything else has crashed.
	answering
)

// stageAt takes in the crash of the last tick, if there was one.
func (l *loop) stageAt(now, began, issuedAt time.Time) stage {
	crashed := l.Crash != nil
	if crashed {
		l.Trouble, l.Crash = &trouble{"the handler crashed or timed out (" + spec.Plain(l.Crash.Error, 100) + ")", defaultPatience}, nil
	}
	var overdue time.Duration
	if l.Trouble != nil {
		overdue = now.Sub(cmp.Or(l.WorkedAt, began)) - l.Trouble.Patience
	}
	// The last minutes of CloudFormation's hour count as the last stages.
	if late := now.Sub(issuedAt) - legs.AnswerBy; l.Answer == nil && late > 0 {
		overdue = max(overdue, stopTime+late)
	}
	switch {
	case overdue <= 0:
		return working
	case overdue <= stopTime:
		return stopping
	case !crashed || overdue <= stopTime+cancelTime:
		return cancelling
	default:
		return answering
	}
}

func (v *invocation) workOrGiveUp(ctx context.Context) {
	state := v.loop
	if state.HandsOver && state.Answer == nil && (state.Trouble != nil || state.Crash != nil) && v.now.Sub(v.request.IssuedAt) >= legs.HandOverAt {
		// Passing the rollout on claims nothing, so it needs no record, and the end of this leg's hour costs no patience.
		state.Answer, state.WaitSeconds = &legs.Answer{Rollout: state.Rollout}, shortestRetry
		return
	}
	var gaveUp string
	reached := state.stageAt(v.now, v.began, v.request.IssuedAt)
	switch reached {
	case working:
	case stopping:
		gaveUp = state.Trouble.Message
	case cancelling, answering:
		if state.Answer == nil || !state.Holding || v.now.Sub(v.request.IssuedAt) > liftDeadline {
			v.abandon(ctx, reached)
			return
		}
		// CloudFormation has its answer, and the protection is still to be lifted.
		gaveUp = state.Trouble.Message
	}
	switch err := v.work(ctx, gaveUp); {
	case err == nil && reached == working:
		state.WorkedAt, state.Trouble = v.now, nil
		state.Slowdown = max(state.Slowdown-1, 0)
		state.WaitSeconds += state.extraWait()
	case errors.Is(err, store.ErrConflict):
		state.WaitSeconds = shortestRetry
	case err != nil:
		v.log.Warn("the tick failed, and will be tried again", "error", err)
		state.noteTrouble(err, v.request.ID+v.now.String())
	}
}

// extraWait is as much of the slowdown as the rollout can afford.
func (l *loop) extraWait() int {
	switch {
	case l.Reason != "":
		return 0
	case l.Urgent:
		return min(l.Slowdown, urgentSlowdown)
	default:
		return l.Slowdown
	}
}

// noteTrouble sets the patience and the wait. The salt spreads the waits of different loops.
func (l *loop) noteTrouble(err error, salt string) {
	patience, longest := defaultPatience, longestRetry
	switch {
	case throttled(err):
		patience = throttledPatience
		l.Slowdown = min(max(2*l.Slowdown, firstSlowdown), maxSlowdown)
		longest += l.extraWait()
	case fleetapi.Denied(err):
		patience = deniedPatience
	}
	if earlier := l.Trouble; earlier != nil {
		// One denial after minutes of throttling must not use up the patience at once.
		patience = max(patience, earlier.Patience)
	}
	l.Trouble = &trouble{spec.Plain(err.Error(), 700), patience}
	l.WaitSeconds = shortestRetry + int(crc32.ChecksumIEEE([]byte(salt))%uint32(longest-shortestRetry+1))
}

func throttled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary || fleetapi.ErrorCode(err) == "RateExceeded"
}

// abandon answers without the record.
func (v *invocation) abandon(ctx context.Context, reached stage) {
	state, message := v.loop, "the request reached the handler too late"
	if state.Trouble != nil {
		message = state.Trouble.Message
	}
	reason := cmp.Or(state.Reason, rollout.UnreachableReason(v.request.Properties.Name, message))
	if state.Refresh != "" && (reached == answering || v.cancelIfRunning(ctx, state.Refresh) != nil) {
		reason += " Instance refresh " + state.Refresh + " may still be running: cancel it."
	}
	if state.Holding {
		reason += " Instances may still be protected from scale-in: `asgrefresh status` names them."
	}
	answered := state.Answer != nil
	v.release(giveUp(state.Request, reason))
	state.Released = answered || !state.Holding || state.Trouble == nil
}

func (v *invocation) cancelIfRunning(ctx context.Context, id string) error {
	refreshes, err := v.fleet.Refreshes(ctx, v.store.Group)
	if len(refreshes) > 0 && refreshes[0].ID == id && refreshes[0].Active() {
		v.trimUnseen(ctx, refreshes[0])
		_, err = v.fleet.Cancel(ctx, v.store.Group)
	}
	return err
}

// trimUnseen does what it can before a cancel that the state machine could not prepare.
// A group that is left too large may scale in by taking the old instances, which serve.
func (v *invocation) trimUnseen(ctx context.Context, refresh fleet.Refresh) {
	surplus, err := v.fleet.Surplus(ctx, v.store.Group, refresh)
	err = errors.Join(err, v.fleet.Terminate(ctx, v.store.Group, surplus))
	v.log.Info("terminating what the refresh launched ahead", "instances", surplus.IDs(), "error", err)
}
