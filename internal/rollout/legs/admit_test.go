package legs_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestFits(t *testing.T) {
	for _, row := range []struct {
		name string
		*situation
		want bool
	}{
		{"an Update during an update", given(), true},
		{"a Create during a creation", given(noRecord, create, status("CREATE_IN_PROGRESS")), true},
		{"an Update before the stack shows its operation", given(status("UPDATE_COMPLETE")), false},
		{"an Update during cleanup", given(status(cleaningUp)), false},
		{"the reverse Update", given(reached(1), reverse, status(rollingBack)), true},
		{"the reverse Update of a deploy that never reached the record", given(reverse, status(rollingBack)), true},
		{"the reverse Update, with no record", given(noRecord, reverse, status(rollingBack)), true},
		{"the reverse Update, when the rollback is continued", given(reached(1), nextOperation, reverse, status(rollingBack)), true},
		{"a forward Update that comes after the rollback began", given(status(rollingBack)), false},
		{"a Delete during the stack's deletion", given(deletion, status("DELETE_IN_PROGRESS")), true},
		{"a Delete during cleanup", given(deletion, status(cleaningUp)), true},
		{"a Delete before the stack shows its cleanup", given(deletion), false},
		{"a Delete before the stack shows its rollback's cleanup", given(deletion, status(rollingBack)), false},
		{"a Delete with no operation", given(deletion, status("UPDATE_COMPLETE")), false},
	} {
		if got := legs.Fits(&row.record, row.request, row.stack); got != row.want {
			t.Errorf("%s: Fits is %t", row.name, got)
		}
	}
}

func TestAdmitGivesTheRecordToARequest(t *testing.T) {
	const last, handsOver = true, false
	for _, row := range []struct {
		name string
		*situation
		purpose legs.Purpose
		last    bool
	}{
		{"a new deploy", given(), legs.Release, handsOver},
		{"the first request for a group", given(noRecord, create), legs.Release, handsOver},
		{"a request that seems a little older than its operation", given(issued(-10 * time.Second)), legs.Release, handsOver},
		{"the next leg", given(reached(1), toLeg(2)), legs.Join, handsOver},
		{"the last leg", given(reached(2), toLeg(3)), legs.Join, last},
		{"the same leg, asked twice in one second", given(reached(1), issued(0)), legs.Join, handsOver},
		{"a leg after the rollout passed", given(reached(1), ended(spec.Replaced), toLeg(2)), legs.Join, handsOver},
		{"the leg that delivers a failure", given(reached(2), ended(spec.Failed), toLeg(3)), legs.Join, last},
		{"a retry after the failure was delivered", given(reached(3), ended(spec.Failed), delivered, toLeg(3)), legs.Release, last},
		{"the same properties in a later operation", given(reached(1), ended(spec.Replaced), nextOperation), legs.Release, handsOver},
		{"a later operation while the rollout is watched", given(reached(1), nextOperation, later(15*time.Minute-time.Second)), legs.Join, handsOver},
		{"a later operation after it was abandoned", given(reached(1), nextOperation, later(15*time.Minute)), legs.Release, handsOver},
		{"later legs that have these properties already", given(reached(3), nextOperation), legs.Join, last},
		{"a later leg that may hold these properties still", given(toLeg(2), unsettled(3, "failed", "new")), legs.Release, last},
		{"a later leg that holds other properties either way", given(toLeg(2), unsettled(3, "failed", "old")), legs.Release, handsOver},

		{"the reverse Update, with every leg reached", given(reached(3), reverse, status(rollingBack)), legs.Reverse, handsOver},
		{"the reverse Update of the only leg reached", given(reached(1), reverse, status(rollingBack)), legs.Reverse, last},
		{"the reverse Update before the stack shows its rollback", given(reached(1), reverse), legs.Reverse, last},
		{"the reverse Update in a nested stack that claims to have none", given(reached(1), reverse, rollbackDisabled, nested), legs.Reverse, last},
		{"the reverse Update of a leg that the deploy did not reach", given(reached(1), reverse, toLeg(2)), legs.Reverse, last},
		{"the reverse Update of a leg that had older properties", given(reached(3), cameFrom(3, "older"), toLeg(3), reverse, digest("older")), legs.Reverse, last},
		{"other properties in the same operation", given(reached(3), toLeg(3), reverse, digest("other")), legs.Release, last},
		{"a revert in a later operation", given(reached(3), ended(spec.Replaced), nextOperation, reverse), legs.Release, handsOver},
		{"the rollback's next leg", given(reached(2), restoring, reverse, status(rollingBack), toLeg(2)), legs.Join, last},
		{"a rollback that is continued", given(reached(1), restoring, ended(spec.Failed), delivered, reverse, status(rollingBack)), legs.Reverse, last},
		{"a deploy of what a rollback is restoring", given(reached(1), restoring, nextOperation, reverse), legs.Release, last},
		{"a rollback that may pass over an unsettled leg", given(reached(3), unsettled(3, "new", "old"), reverse, status(rollingBack), toLeg(2)), legs.Reverse, last},
		{"the same in a nested stack", given(reached(3), unsettled(3, "new", "old"), reverse, status(rollingBack), toLeg(2), nested), legs.Reverse, handsOver},
		{"a deploy with rollback disabled", given(rollbackDisabled), legs.Release, handsOver},

		{"the Delete of a leg that the failed deploy created", given(reached(1), created(1), deletion, status(cleaningUp)), legs.Undo, last},
		{"the same, with another such leg to come", given(reached(2), created(1), created(2), deletion, status(cleaningUp), toLeg(2)), legs.Undo, handsOver},
		{"the same, after a leg that was only updated", given(reached(2), created(2), deletion, status(cleaningUp), toLeg(2)), legs.Undo, last},
		{"the same, with no record", given(noRecord, deletion, status(cleaningUp)), legs.Undo, last},
		{"the next such Delete", given(reached(2), undoing, deletion, status(cleaningUp)), legs.Join, last},
		{"such a Delete, tried again", given(reached(1), undoing, ended(spec.Failed), delivered, deletion, status(cleaningUp)), legs.Undo, last},
		{"the Delete of the leg that runs the rollout", given(reached(1), deletion, status("DELETE_IN_PROGRESS")), legs.Stop, last},
		{"the Delete of an idle leg while instances are protected", given(reached(1), holding, deletion, status("DELETE_IN_PROGRESS"), toLeg(2)), legs.Stop, last},
		{"a Delete after a failure that still guards", given(reached(3), ended(spec.Failed), delivered, holding, deletion, status("DELETE_IN_PROGRESS"), toLeg(3)), legs.Stop, last},
		{"a Delete to which the reverse Updates handed the rollback", given(reached(2), created(2), restoring, deletion, status(cleaningUp), toLeg(2)), legs.Join, last},
		{"the same, with another Delete to come", given(reached(2), created(1), created(2), restoring, deletion, status(cleaningUp), toLeg(2)), legs.Join, handsOver},
		{"the same, once that has failed", given(reached(2), created(2), restoring, ended(spec.Failed), deletion, status(cleaningUp), toLeg(2)), legs.Join, last},
		{"the Delete of an earlier attempt's leg during a rollback", given(reached(2), restoring, deletion, digest("first try"), status(cleaningUp)), legs.Join, last},
		{"the same during the lookout's", given(reached(2), restoring, byLookout, deletion, digest("first try"), status(cleaningUp)), legs.Undo, last},
	} {
		t.Run(row.name, func(t *testing.T) {
			request, want := row.request, row.snapshot()
			admission := legs.Admission{Purpose: row.purpose, Adopting: want.Legs == nil && !request.Delete}
			want.Owner = spec.Owner{
				Request: request.ID, IssuedAt: request.IssuedAt, Leg: key(int(request.Properties.Leg)),
				Last: row.last, OnlyStops: row.purpose == legs.Stop, RollbackDisabled: row.stack.RollbackDisabled, Nested: row.stack.Nested,
			}
			row.check(t, admission, withLegNoted(want, request))
		})
	}
}

func TestAdmitOnlyAnswers(t *testing.T) {
	refused := legs.Admission{Answer: legs.Superseded(false), Unchanged: true}
	stillFailed := legs.Admission{
		Answer: &legs.Answer{Failure: "Rollback is disabled, so the group keeps the failed release, and this resource cannot be put back alone. " +
			"What to do: deploy again, or run `aws cloudformation rollback-stack`."},
		Unchanged: true,
	}
	deleted := legs.Admission{Answer: &legs.Answer{}}
	ignored := legs.Admission{Answer: &legs.Answer{}, Unchanged: true}
	for _, row := range []struct {
		name string
		*situation
		want legs.Admission
	}{
		{"a request older than the owner's", given(reached(1), issued(-time.Second)), refused},
		{"a request of an earlier operation", given(issued(-11 * time.Second)), refused},
		{"a request with no operation", given(status("UPDATE_COMPLETE")), refused},
		{"a forward Update that the rollback overtook", given(reached(1), toLeg(2), status(rollingBack)), refused},
		{"a Create that the rollback overtook", given(noRecord, create, status("ROLLBACK_IN_PROGRESS")), refused},
		{"the reverse Update with rollback disabled", given(reached(1), reverse, rollbackDisabled), legs.Admission{
			Answer: &legs.Answer{Outcome: spec.Unchanged, Stale: 2, Notes: []string{"rollback is disabled, so the fleet was left as it is"}},
		}},
		{"the same for a lone leg whose rollout failed", given(reached(3), ended(spec.Failed), loneLeg, reverse, rollbackDisabled), stillFailed},
		{"the same, when it was alone before too", given(reached(3), ended(spec.Failed), loneLeg, wasAlone, reverse, rollbackDisabled), stillFailed},
		{"cleanup of a leg that the latest release never had", given(deletion, status(cleaningUp)), deleted},
		{"cleanup after a rollback whose failure was delivered", given(reached(2), restoring, ended(spec.Failed), delivered, deletion, status(cleaningUp), toLeg(2)), deleted},
		{"cleanup of an earlier attempt's leg after a rollback failed", given(reached(2), restoring, ended(spec.Failed), deletion, digest("first try"), status(cleaningUp)), deleted},
		{"a Delete older than the owner's request", given(reached(1), deletion, status("DELETE_IN_PROGRESS"), issued(-time.Second)), ignored},
		{"a Delete with no record", given(noRecord, deletion, status("DELETE_IN_PROGRESS")), ignored},
		{"a Delete after the rollout ended", given(deletion, status("DELETE_IN_PROGRESS"), toLeg(3)), deleted},
		{"the Delete of an idle leg", given(reached(1), deletion, status("DELETE_IN_PROGRESS"), toLeg(2)), deleted},
		{"cleanup after reverse Updates restored the fleet", given(reached(2), restoring, ended(spec.RolledBack), deletion, status(cleaningUp), toLeg(2)), deleted},
	} {
		t.Run(row.name, func(t *testing.T) {
			want := row.snapshot()
			if !row.want.Unchanged {
				want = withLegNoted(want, row.request)
			}
			row.check(t, row.want, want)
		})
	}
}

func TestARollbackIsHandedToTheCleanupOfLegsThatTheDeployCreated(t *testing.T) {
	for _, row := range []struct {
		name string
		*situation
		handsOver bool
	}{
		{"the last reverse Update, with a created leg", given(reached(3), created(1), loneLeg, reverse, status(rollingBack)), true},
		{"the same with none", given(reached(3), loneLeg, reverse, status(rollingBack)), false},
		{"a leg that an earlier deploy created", given(reached(3), createdEarlier(1), toLeg(3), reverse, status(rollingBack)), false},
		{"the last leg of a release", given(reached(2), createdEarlier(1), toLeg(3)), false},
	} {
		legs.Admit(&row.record, row.request, row.stack, row.now)
		owner := row.record.Owner
		answer := legs.Conclude(&row.record, "", row.now.Add(legs.AnswerBy))
		if !owner.Last || legs.MustFinish(owner) == row.handsOver || (answer != nil) != row.handsOver {
			t.Errorf("%s: the owner is %+v, and answers %+v at the end of its hour", row.name, owner, answer)
		}
	}
}

func TestAGroupThatTheStackComesBackToIsAdoptedAfresh(t *testing.T) {
	replaces := func(s *situation) { s.request.Old.Group, s.request.Properties.Group = "other", "web" }
	first, second := given(replaces), given(replaces, toLeg(2))
	if !legs.Admit(&first.record, first.request, first.stack, first.now).Adopting {
		t.Error("the first leg trusts a record that missed the other group's deploys")
	}
	if legs.Admit(&second.record, second.request, second.stack, second.now).Adopting {
		t.Error("the second leg forgets the first")
	}
}

func withLegNoted(record spec.Record, request legs.Request) spec.Record {
	leg := key(int(request.Properties.Leg))
	if request.Delete {
		delete(record.Legs, leg)
		return record
	}
	if record.Legs == nil {
		record.Legs = map[string]spec.Leg{}
	}
	record.Legs[leg] = spec.Leg{PropertiesDigest: request.Digest, OldPropertiesDigest: request.OldDigest, Created: request.Create}
	return record
}

func (s *situation) check(t *testing.T, admission legs.Admission, record spec.Record) {
	t.Helper()
	if diff := cmp.Diff(admission, legs.Admit(&s.record, s.request, s.stack, s.now)); diff != "" {
		t.Errorf("admission (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(record, s.record, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("record (-want +got):\n%s", diff)
	}
}

// Another resource's failure kept the first try's from being told, so only time and the leg tell the tries apart.
func TestARollbackThatFailedUntoldIsTriedAgainOnlyByANewTry(t *testing.T) {
	const gap = 2 * time.Minute
	for name, test := range map[string]struct {
		id                     string
		leg                    spec.Number
		sinceOwner, sinceEnded time.Duration
		want                   legs.Purpose
	}{
		"the same leg asks again":           {"this", 1, time.Second, time.Second, legs.Reverse},
		"the same request comes twice":      {"running", 1, time.Hour, time.Hour, legs.Join},
		"the next leg follows the failure":  {"this", 2, time.Hour, gap, legs.Join},
		"it follows a leg with nothing due": {"this", 2, gap, time.Hour, legs.Join},
		"it comes well after both":          {"this", 2, gap + time.Second, gap + time.Second, legs.Reverse},
	} {
		s := given(reached(1), restoring, ended(spec.Failed), reverse, status(rollingBack), toLeg(test.leg), issued(2*time.Hour), later(2*time.Hour))
		s.request.ID = test.id
		s.record.Owner.IssuedAt, s.record.Rollout.EndedAt = s.request.IssuedAt.Add(-test.sinceOwner), s.request.IssuedAt.Add(-test.sinceEnded)
		if got := legs.Admit(&s.record, s.request, s.stack, s.now).Purpose; got != test.want {
			t.Errorf("%s: the purpose is %d", name, got)
		}
	}
}
