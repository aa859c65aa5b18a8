package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Actions are to be carried out, in this order, once the record is saved.
// The next observation shows whether they took effect, so losing one is safe.
type Actions struct {
	// Terminate lists instances that do not serve.
	Terminate []string
	// Cancel is the id of the refresh to cancel. With CancelCanWait, it is left for the next step if
	// Terminate fails, since a group that is too large after a cancel may remove instances that serve.
	Cancel        string
	CancelCanWait bool
	// Collect asks for the failure's evidence.
	Collect bool
	Start   *spec.Preferences
	Ask     *GateCall
	Events  []spec.Event
}

// step is one decision in the making. Detectors only read it.
type step struct {
	survey
	record  *spec.Record
	rollout *spec.Rollout
	seen    Observation
	group   *Group
	now     time.Time

	refresh     refreshes
	actions     Actions
	terminating map[string]bool
}

// maxCachedVersions keeps a fleet of many versions from filling the record.
const maxCachedVersions = 30

// Advance takes the record's rollout one step further.
func Advance(record *spec.Record, seen Observation, now time.Time) Actions {
	s := &step{record: record, rollout: record.Rollout, seen: seen, group: seen.Group, now: now, terminating: map[string]bool{}}
	s.rollout.UpdatedAt = now
	s.refresh = recognize(record, seen.Refreshes, now)
	if s.group != nil {
		s.rollout.Watch.Versions = nil
		if len(seen.Versions) <= maxCachedVersions {
			s.rollout.Watch.Versions = seen.Versions
		}
		s.survey = surveyOf(record, seen)
	}
	if s.rollout.Phase == spec.Preparing {
		s.prepare()
	}
	if s.rollout.Phase == spec.Rolling {
		s.roll()
	}
	if s.rollout.Phase == spec.Stopping {
		s.stop()
	}
	if s.refresh.cancelled && s.group != nil {
		s.trimSurplus()
	}
	return s.actions
}

// Hurried tells whether the next step should come sooner than usual, because something is about to end.
func Hurried(record *spec.Record) bool {
	rollout := record.Rollout
	return rollout.Phase == spec.Preparing || rollout.Phase == spec.Stopping || record.Refresh != nil && record.Refresh.Cancelled()
}

// detector returns a reason to stop, or nil. Each lives in a file of its own.
type detector func(*step) *spec.Failure

// failed stops the rollout on the first detector that finds something.
func (s *step) failed(detectors ...detector) bool {
	for _, detect := range detectors {
		if failure := detect(s); failure != nil {
			Stop(s.record, failure, s.now)
			return true
		}
	}
	return false
}

func (s *step) waitFor(format string, args ...any) {
	s.rollout.Waiting = spec.Plain(fmt.Sprintf(format, args...), 300)
}

// maxNotes keeps notes within an answer.
const maxNotes = 12

// Note reports something that was skipped or could not be tested.
func Note(rollout *spec.Rollout, format string, args ...any) {
	note := spec.Plain(fmt.Sprintf(format, args...), 300)
	if len(rollout.Notes) < maxNotes && !slices.Contains(rollout.Notes, note) {
		rollout.Notes = append(rollout.Notes, note)
	}
}

func (s *step) offset(t time.Time) spec.Offset {
	return spec.Offset(t.Sub(s.rollout.StartedAt)/time.Second) + 1
}

func (s *step) since(offset spec.Offset) time.Duration {
	return time.Duration(s.offset(s.now)-offset) * time.Second
}

func (s *step) isRollback() bool { return s.rollout.Kind == spec.Rollback }
