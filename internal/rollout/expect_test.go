package rollout_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
)

func (s *script) expectNotes(text string) error {
	var parts []string
	if text != "" {
		parts = strings.Split(text, " | ")
	}
	if notes := s.load().Rollout.Notes; !slices.EqualFunc(notes, parts, strings.Contains) {
		return fmt.Errorf("the notes are %q", notes)
	}
	return nil
}

func (s *script) expectSays(text string) error {
	r := s.load().Rollout
	says := r.Waiting
	if r.Failure != nil {
		says = r.Failure.Cause
	}
	if !strings.Contains(says, text) {
		return fmt.Errorf("it says %q", says)
	}
	return nil
}

func (s *script) expectRefresh(text string) error {
	if len(s.refreshes) == 0 {
		return errors.New("there is no refresh")
	}
	status := s.refreshes[0].Status
	if own := s.load().Refresh; status == "InProgress" && own != nil && own.Cancelled() {
		status = "CancelDue"
	}
	if status != text {
		return errors.New("it is " + status)
	}
	return nil
}

func (s *script) expectLeaving(text string) error {
	if leaving := s.group.Instances.Where(func(i fleet.Instance) bool { return i.Stage == fleet.Leaving }).IDs(); !slices.Equal(leaving, expand(text)) {
		return fmt.Errorf("the leaving instances are %q", leaving)
	}
	return nil
}

func expectPrinted(want bool) func(*script, string) error {
	return func(s *script, text string) error {
		if printed := strings.Join(strings.Fields(strings.Join(s.latest, " ")), " "); strings.Contains(printed, text) != want {
			return fmt.Errorf("it printed: %s", printed)
		}
		return nil
	}
}

func (s *script) expectLeftovers(text string) error {
	var got []string
	for _, template := range s.load().Leftovers {
		got = append(got, template.Version)
	}
	if !slices.Equal(got, strings.Fields(text)) {
		return fmt.Errorf("the leftovers are %q", got)
	}
	return nil
}
