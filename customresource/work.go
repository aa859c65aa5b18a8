package customresource

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/asgrefresh/asgrefresh/internal/aws/fleetapi"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// work loads, observes, steps, saves and acts. gaveUp is the trouble to fail the rollout for, if any.
func (v *invocation) work(ctx context.Context, gaveUp string) error {
	if err := v.findGroup(ctx); err != nil {
		return err
	}
	record, err := v.store.Load(ctx)
	if v.request.Delete && fleetapi.ErrorCode(err) == "ResourceNotFoundException" {
		v.release(&legs.Answer{})
		return nil
	}
	if err != nil {
		return err
	}
	woke := rollout.Woke{Request: v.request, Seat: v.loop.Seat, HasAnswer: v.loop.Answer != nil, GaveUp: gaveUp}
	next := rollout.Step(record, woke, v.now)
	if next.ReadStack {
		if next, err = v.admit(ctx, record); err != nil || next.Seat == nil {
			return err
		}
		next = rollout.Step(record, woke, v.now)
	}
	if v.heed(next); next.Seat == nil {
		v.loop.Refresh, v.loop.Holding = "", false
		return nil
	}
	v.loop.Seat, v.log = *next.Seat, v.log.With("rollout", next.Seat.Rollout)
	if next.Read != nil {
		err = v.advance(ctx, record, *next.Read)
	}
	_, concluding := v.step(ctx, record, rollout.AnswerDue{Unsaved: err != nil})
	return errors.Join(err, concluding)
}

// step feeds the state machine, and saves what it asks to. Nothing of the effects counts unless that worked.
func (v *invocation) step(ctx context.Context, record *spec.Record, input rollout.Input) (rollout.Effects, error) {
	effects := rollout.Step(record, input, v.now)
	if effects.Archive != nil {
		if err := v.store.Archive(ctx, effects.Archive); err != nil {
			return effects, err
		}
	}
	if effects.Save {
		if err := v.store.Save(ctx, record); err != nil {
			return effects, err
		}
	}
	v.heed(effects)
	return effects, nil
}

// heed notes in the loop what the effects say of it. An earlier answer stands.
func (v *invocation) heed(effects rollout.Effects) {
	v.loop.Answer, v.loop.Released = cmp.Or(v.loop.Answer, effects.Answer), effects.Released
	v.loop.WaitSeconds = cmp.Or(int(effects.Wait/time.Second), v.loop.WaitSeconds)
}

func (v *invocation) stack(ctx context.Context) (legs.Stack, error) {
	out, err := v.stacks.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &v.request.StackID})
	if err != nil {
		return legs.Stack{}, err
	}
	if len(out.Stacks) == 0 {
		return legs.Stack{}, errors.New("CloudFormation does not list stack " + v.request.StackID)
	}
	stack := out.Stacks[0]
	disabled, certain := fleetapi.RollbackDisabled(stack)
	return legs.Stack{
		Status:           string(stack.StackStatus),
		RollbackDisabled: disabled,
		Nested:           stack.ParentId != nil || !certain,
		Operation:        aws.ToTime(cmp.Or(stack.LastUpdatedTime, stack.CreationTime)),
	}, nil
}

func (v *invocation) admit(ctx context.Context, record *spec.Record) (rollout.Effects, error) {
	stack, err := v.stack(ctx)
	if err != nil {
		return rollout.Effects{}, err
	}
	if stack.HandlerIsSettled, err = v.handlerIsSettled(ctx, stack.Operation); err != nil {
		return rollout.Effects{}, err
	}
	seen := rollout.StackSeen{Request: v.request, Waited: v.now.Sub(v.began), Stack: stack}
	if seen.NeedsHistory(record) {
		if seen.History, err = v.store.ReadableHistory(ctx, record); err != nil {
			return rollout.Effects{}, err
		}
	}
	return v.step(ctx, record, seen)
}

// handlerIsSettled is asked for a Create, which has no old properties to tell what handler a rollback would run.
func (v *invocation) handlerIsSettled(ctx context.Context, operation time.Time) (bool, error) {
	function := v.request.Properties.Handler
	if !v.request.Create || function == "" {
		return false, nil
	}
	out, err := v.stacks.DescribeStackResource(ctx, &cloudformation.DescribeStackResourceInput{StackName: &v.request.StackID, LogicalResourceId: &function})
	if fleetapi.Denied(err) || fleetapi.ErrorCode(err) == "ValidationError" {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	resource := out.StackResourceDetail
	return resource.ResourceStatus == "CREATE_COMPLETE" || aws.ToTime(resource.LastUpdatedTimestamp).Before(operation), nil
}

func (v *invocation) advance(ctx context.Context, record *spec.Record, query fleet.Query) error {
	seen, err := v.observe(ctx, query)
	if err != nil {
		return err
	}
	effects, err := v.step(ctx, record, rollout.Observed(seen))
	if err != nil {
		return err
	}
	v.remember(effects.Fallback)
	learned, err := v.act(ctx, record, seen, effects)
	if len(learned) > 0 {
		var latest rollout.Effects
		for _, input := range learned {
			latest = rollout.Step(record, input, v.now)
		}
		// What a call did is so, whether or not the record comes to know of it.
		v.remember(latest.Fallback)
		v.heed(latest)
		saving := v.store.Save(ctx, record)
		if err = errors.Join(err, saving); saving != nil && len(effects.Protect) > 0 {
			err = errors.Join(err, v.liftOrphans(ctx, record.Group, effects.Protect))
		}
	}
	v.report(ctx, record, effects)
	return err
}

func (v *invocation) observe(ctx context.Context, query fleet.Query) (fleet.Observation, error) {
	seen, err := v.fleet.Observe(ctx, query)
	if err == nil && query.DecisionsOf != "" {
		seen.Decisions, err = v.store.Decisions(ctx, query.DecisionsOf)
	}
	if err == nil && query.Gate != "" {
		var own []spec.Decision
		own, err = v.store.GateDecisions(ctx, query.Gate, query.Ticket)
		seen.Decisions = append(seen.Decisions, own...)
	}
	if err == nil && query.OrdersOf != 0 {
		seen.Orders, err = v.store.Orders(ctx, query.OrdersOf)
	}
	if err == nil && query.Stack {
		var stack legs.Stack
		stack, err = v.stack(ctx)
		seen.StackIsIdle, seen.StackRollsBack = !stack.Busy(), stack.RollsBack()
	}
	if err != nil && query.RefreshesSuffice {
		refreshes, err := v.fleet.Refreshes(ctx, query.Group)
		return fleet.Observation{Refreshes: refreshes}, err
	}
	return seen, err
}

func (v *invocation) remember(fallback rollout.Fallback) {
	v.loop.Refresh, v.loop.Reason, v.loop.Holding = fallback.Refresh, cmp.Or(fallback.Reason, v.loop.Reason), fallback.Holding
	v.loop.HandsOver, v.loop.Urgent = fallback.HandsOver, fallback.Urgent
}
