package rollout

import (
	"fmt"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The tests that use these helpers each ask one tick one question, for which a transcript would need a long story.

// host serves a version, and was launched a day before the start.
func host(n string, changes ...func(*fleet.Instance)) fleet.Instance {
	instance := fleet.Instance{
		Template: version(n), Weight: 1, Stage: fleet.InService, Healthy: true, Carrying: true,
		Details: &fleet.Details{LaunchedAt: start.Add(-24 * time.Hour)},
	}
	for _, change := range changes {
		change(&instance)
	}
	return instance
}

func launched(after time.Duration) func(*fleet.Instance) {
	return func(i *fleet.Instance) { i.Details = &fleet.Details{LaunchedAt: start.Add(after)} }
}

func unread(i *fleet.Instance)    { i.Details = nil }
func booting(i *fleet.Instance)   { i.Stage, i.Carrying = fleet.Pending, false }
func leaving(i *fleet.Instance)   { i.Stage, i.Carrying = fleet.Leaving, false }
func protected(i *fleet.Instance) { i.Protected = true }

// launchingTwo is a full group that is pinned to version 2. Its instances are i-1, i-2 and so on, and no two versions are equal.
func launchingTwo(instances ...fleet.Instance) fleet.Observation {
	seen := staleFleet(0)
	seen.Group.Desired, seen.Group.TargetGroups, seen.Group.ELBChecks = len(instances), 1, true
	for n, instance := range append(instances, host("2")) {
		seen.Versions[fleet.VersionKey(instance.Template)] = spec.LaunchData{FieldDigests: map[string]string{"userData": instance.Template.Version}}
		if instance.ID = fmt.Sprint("i-", n+1); n < len(instances) {
			seen.Group.Instances = append(seen.Group.Instances, instance)
		}
	}
	return seen
}

// rolling has the release of version 2 in its only step.
func rolling() *spec.Record {
	record := admitted()
	record.Rollout.Phase, record.Rollout.Steps, record.Change.BeganAt = spec.Rolling, record.Rollout.Options.Steps, start
	return record
}

func looking(record *spec.Record, after time.Duration, seen fleet.Observation) *tick {
	t := &tick{record: record, rollout: record.Rollout, now: start.Add(after)}
	t.look(seen)
	return t
}

// refreshing gives a tick a running refresh of ours, which launches first.
func refreshing(t *tick) *tick {
	t.record.Refresh = &spec.OwnRefresh{ID: "ours", Rollout: t.rollout.ID, IntendedAt: start, Preferences: spec.Preferences{MinHealthy: 100, MaxHealthy: 125}}
	t.refresh = refreshes{busy: true, own: t.record.Refresh, running: &fleet.Refresh{ID: "ours", Status: "InProgress"}}
	return t
}

func TestVersionsAreReadOnceUnlessTheyWouldFillTheRecord(t *testing.T) {
	for versions, known := range map[int]int{maxCachedVersions: maxCachedVersions, maxCachedVersions + 1: 0} {
		var instances fleet.Instances
		for n := range versions {
			instances = append(instances, host(fmt.Sprint(n+1)))
		}
		record := rolling()
		looking(record, 0, launchingTwo(instances...))
		if got := len(nextRead(record, start).Known); got != known {
			t.Errorf("of %d, the next read knows %d", versions, got)
		}
	}
}

func TestAnEqualVersionOfAnotherTemplateOutlivesThatTemplate(t *testing.T) {
	ofTemplate := func(id string) func(*fleet.Instance) { return func(i *fleet.Instance) { i.Template.ID = id } }
	record := rolling()
	looking(record, 0, launchingTwo(host("2"), host("2", ofTemplate("equal")), host("1", ofTemplate("other")))).becomeEnded(spec.Unchanged)
	record.Rollout = rolling().Rollout
	if known := nextRead(record, start).Known; len(known) != 1 || len(known["equal:2"].FieldDigests) == 0 {
		t.Errorf("the next read knows %v", known)
	}
	if looking(record, 0, launchingTwo(host("2"))); record.Superseded != nil {
		t.Errorf("with its instances gone, the record keeps %v", record.Superseded)
	}

	var many fleet.Instances
	for n := range maxCachedVersions + 1 {
		many = append(many, host("2", ofTemplate(fmt.Sprint("equal", n))))
	}
	if looking(record, 0, launchingTwo(many...)); len(record.Superseded) != maxCachedVersions {
		t.Errorf("the record keeps %d", len(record.Superseded))
	}
}

func TestTheStacksOtherGroupsAreReadOnlyIfTheyAreOrderedWithOurs(t *testing.T) {
	record := rolling()
	record.Rollout.StackID = "stack"
	alone := nextRead(record, start).StackID
	record.Rollout.Peers = []string{"ZoneB"}
	if ordered := nextRead(record, start).StackID; alone != "" || ordered != "stack" {
		t.Errorf("it reads %q alone, and %q with a peer", alone, ordered)
	}
}

func TestTheRecordsListsAreBounded(t *testing.T) {
	var many fleet.Instances
	for range maxBystanders + 1 {
		many = append(many, host("2"))
	}
	now := looking(rolling(), 0, launchingTwo(many...))
	setBystandersAside(now, start)
	for n := range maxNotes + 1 {
		now.note("note %d", n)
	}
	watch := &now.rollout.Watch
	watch.Dismissed = make([]string, maxDismissed)
	terminate(now, host("2", booting, func(i *fleet.Instance) { i.ID, i.State = "hooked", "Pending:Wait" }))
	if len(watch.Bystanders) != maxBystanders || len(now.rollout.Notes) != maxNotes || len(watch.Dismissed) != maxDismissed || watch.Dismissed[maxDismissed-1] != "hooked" {
		t.Errorf("it has %d bystanders, %d notes and %d dismissed", len(watch.Bystanders), len(now.rollout.Notes), len(watch.Dismissed))
	}
}

func TestAFailureNamesTheGroupsHooksOnlyIfThereAreAny(t *testing.T) {
	record := rolling()
	record.Rollout.Phase, record.Rollout.Failure = spec.Stopping, &spec.Failure{AwaitsHook: true, Message: "It waits."}
	if Step(record, EvidenceGathered{Evidence: &spec.Evidence{}}, start); record.Rollout.Failure.Message != "It waits." {
		t.Errorf("it says %q", record.Rollout.Failure.Message)
	}
}
