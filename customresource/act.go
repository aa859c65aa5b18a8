package customresource

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/smithy-go"

	"github.com/asgrefresh/asgrefresh/internal/aws/fleetapi"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// act makes a tick's calls, and returns what they taught.
func (v *invocation) act(ctx context.Context, record *spec.Record, seen fleet.Observation, effects rollout.Effects) (learned []rollout.Input, _ error) {
	var errs []error
	if len(effects.Terminate) > 0 {
		// An error is no failure: one may have left since it was seen, and any that remain are seen again.
		err := v.fleet.Terminate(ctx, record.Group, effects.Terminate)
		v.log.Info("terminating instances that do not serve", "instances", effects.Terminate.IDs(), "error", err)
		if err != nil && effects.CancelCanWait {
			effects.Protect, effects.Cancel = nil, ""
		}
	}
	if len(effects.Protect)+len(effects.Lift) > 0 {
		answer, err := v.setProtection(ctx, record.Group, effects)
		learned, errs = append(learned, answer), append(errs, err)
		if err != nil && effects.CancelCanWait {
			effects.Cancel = ""
		}
		if effects.Start != nil && (err != nil || len(answer.Denied) > 0) {
			learned, effects.Start = append(learned, rollout.StartAnswered{Refused: true}), nil
		}
	}
	if effects.Cancel != "" {
		if seen.Group == nil {
			v.trimUnseen(ctx, seen.Refreshes[0])
		}
		cancelled, err := v.fleet.Cancel(ctx, record.Group)
		v.log.Info("cancelling the instance refresh", "refresh", effects.Cancel, "error", err)
		if cancelled != "" && cancelled != effects.Cancel {
			learned = append(learned, rollout.CancelHitAnother{Ours: effects.Cancel, Theirs: cancelled})
		}
		errs = append(errs, err)
	}
	if effects.Collect {
		learned = append(learned, rollout.EvidenceGathered{Evidence: v.fleet.Evidence(ctx, record.Group, seen.Group, record.Rollout)})
	}
	if effects.Start != nil {
		answer, err := v.start(ctx, record.Group, *effects.Start)
		learned, errs = append(learned, answer), append(errs, err)
	}
	if effects.Ask != nil {
		answer, err := v.ask(ctx, record, *effects.Ask)
		learned, errs = append(learned, answer), append(errs, err)
	}
	v.wake(ctx, effects.Wake)
	return learned, errors.Join(errs...)
}

// setProtection protects before it lifts, so that a scale-in in between finds no proven instance free.
func (v *invocation) setProtection(ctx context.Context, group string, effects rollout.Effects) (answer rollout.ProtectionSet, _ error) {
	done, protecting := v.fleet.SetProtection(ctx, group, effects.Protect, true)
	if fleetapi.Denied(protecting) {
		answer.Denied, protecting = effects.Protect[len(done):], nil
	}
	var lifting error
	answer.Lifted, lifting = v.fleet.SetProtection(ctx, group, effects.Lift, false)
	err := errors.Join(protecting, lifting)
	v.log.Info("setting scale-in protection", "protected", done, "lifted", answer.Lifted, "denied", len(answer.Denied), "error", err)
	return answer, err
}

// liftOrphans is for a tick that could not save. Another loop may have taken the record, and lifted its protection before our call arrived.
func (v *invocation) liftOrphans(ctx context.Context, group string, protected []string) error {
	latest, err := v.store.Load(ctx)
	if err != nil {
		return err
	}
	orphans := slices.DeleteFunc(slices.Clone(protected), func(id string) bool { return slices.Contains(latest.Holds.Held, id) })
	_, err = v.fleet.SetProtection(ctx, group, orphans, false)
	return err
}

func (v *invocation) start(ctx context.Context, group string, preferences spec.Preferences) (rollout.StartAnswered, error) {
	id, err := v.fleet.Start(ctx, group, preferences)
	v.log.Info("starting an instance refresh", "refresh", id, "preferences", preferences, "error", err)
	if message, denied := fleetapi.LaunchDenied(err); denied {
		return rollout.StartAnswered{Refused: true, MayNotLaunch: message}, nil
	}
	switch code := fleetapi.ErrorCode(err); code {
	case "InstanceRefreshInProgress":
		return rollout.StartAnswered{Refused: true}, nil
	case "ValidationError":
		refusal, _ := errors.AsType[smithy.APIError](err)
		return rollout.StartAnswered{Refused: true, Invalid: refusal.ErrorMessage()}, nil
	default:
		// After any other error the refresh may have started, so the intent stands.
		return rollout.StartAnswered{ID: id, Refused: throttled(err) || code == "AccessDenied" || code == "LimitExceeded"}, err
	}
}
