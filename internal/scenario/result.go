package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/stepfunctions"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// lingerLimit is longer than any loop may run.
const lingerLimit = 3 * time.Hour

// span is what has been seen since the last result.
type span struct {
	began      time.Time
	firstLeg   int
	timeline   Timeline
	violations []string
	failure    *cloudformation.Event
	status     cloudformation.Status
}

// Result is what a stack operation came to. Its times are virtual, and count from its start.
type Result struct {
	// Status is that of the last stack to change, or empty if nothing was updated.
	Status cloudformation.Status
	// Reason is the first failure's, and FailedAfter when it came.
	Reason                string
	FailedAfter, Duration time.Duration
	// Groups are oldest first.
	Groups   []GroupResult
	Timeline Timeline
	// Violations are the promises that were broken.
	Violations []string
}

// GroupResult is what became of one group.
type GroupResult struct {
	*autoscaling.Group
	// Path is the construct's, if the group has a rollout.
	Path          string
	LowestServing int
	// Launched and Replaced list the instances that came, and those that a refresh or the handler removed.
	Launched, Replaced []*autoscaling.Instance
	// Data is that of the last leg's latest successful answer.
	Data map[string]string
}

func (s *Scenario) mark() {
	s.span = span{began: s.World.Now(), firstLeg: len(s.legs)}
	for _, group := range s.groups {
		group.mark()
	}
}

// Begin starts a deploy. Finish runs it to its end.
func (s *Scenario) Begin(request cloudformation.Deploy) error {
	s.Do(s.restart)
	_, err := s.Start(request)
	return err
}

// restart begins a result's figures afresh, but loses no violation.
func (s *Scenario) restart() {
	violations := s.span.violations
	s.mark()
	s.span.violations = violations
}

// Run is Begin and then Finish.
func (s *Scenario) Run(request cloudformation.Deploy) (Result, error) {
	if err := s.Begin(request); err != nil {
		return Result{}, err
	}
	return s.Finish(), nil
}

// Finish runs the clock until no stack is busy and no loop is running, and reports on everything since Begin or the last Finish.
func (s *Scenario) Finish() Result {
	hung := s.Settle()
	result := Result{Duration: s.Now().Sub(s.span.began)}
	s.Do(func() {
		if hung != nil {
			s.violate("P6", "%v", hung)
		}
		s.checkSettled()
	})
	s.RunUntil(s.idle, lingerLimit)
	s.Do(func() {
		s.checkNothingLeft()
		s.fill(&result)
		s.mark()
	})
	return result
}

// Violations returns the promises broken since the last result, for a clock that something else runs.
func (s *Scenario) Violations() []string { return s.span.violations }

func (s *Scenario) idle() bool {
	return !slices.ContainsFunc(s.StepFunctions.Executions(), func(e *stepfunctions.Execution) bool { return e.Status == stepfunctions.Running })
}

func (s *Scenario) fill(result *Result) {
	result.Status, result.Timeline, result.Violations = s.span.status, s.span.timeline, s.span.violations
	if failure := s.span.failure; failure != nil {
		result.Reason, result.FailedAfter = failure.Reason, failure.At.Sub(s.span.began)
	}
	for _, group := range s.AutoScaling.AllGroups() {
		if seen := s.groups[group.Name]; seen != nil && seen.Group == group && (!group.Deleted() || len(seen.launched) > 0) {
			result.Groups = append(result.Groups, GroupResult{group, seen.path(), seen.lowest, seen.launched, seen.replaced, seen.data})
		}
	}
}

func (s *Scenario) stackEvent(event cloudformation.Event) {
	stack := s.CloudFormation.Stack(event.StackID)
	own := event.LogicalID == event.StackName
	switch {
	case own && stack.Parent == nil:
		s.span.status = event.Status
		s.note("", fmt.Sprintf("stack %s is %s", event.StackName, event.Status), "")
	case event.Status.Failed() && !own:
		if s.span.failure == nil {
			s.span.failure = &event
		}
		s.note("", fmt.Sprintf("%s is %s: %s", event.LogicalID, event.Status, spec.Plain(event.Reason, 4096)), "")
	}
	if own && (event.Status == cloudformation.UpdateInProgress || event.Status == cloudformation.CreateInProgress) {
		for _, group := range s.groups {
			if group.StackID == event.StackID {
				group.beginOperation(event.At)
			}
		}
	}
	if s.OnEvent != nil {
		s.OnEvent(event)
	}
}

func (s *Scenario) violate(promise, format string, args ...any) {
	violation := promise + ": " + fmt.Sprintf(format, args...)
	if !slices.Contains(s.span.violations, violation) {
		s.span.violations = append(s.span.violations, violation)
		s.note("", "BROKEN PROMISE "+violation, "")
	}
}

// Timeline is what happened, in order.
type Timeline []Moment

// Moment is one line of a timeline. Instances that do the same thing together share one.
type Moment struct {
	After       time.Duration
	Group, What string
	Instances   []string
	// Serving is the group's capacity that served afterwards.
	Serving int
}

func (s *Scenario) note(group, what, instance string) {
	moment := Moment{After: s.World.Now().Sub(s.span.began), Group: group, What: what}
	if seen := s.groups[group]; seen != nil {
		moment.Group, moment.Serving = cmp.Or(seen.path(), group), seen.Serving()
	}
	if last := len(s.span.timeline) - 1; last >= 0 {
		previous := &s.span.timeline[last]
		if previous.Group == moment.Group && previous.What == what && (instance == "" || previous.After == moment.After) {
			moment.After, moment.Instances = previous.After, previous.Instances
			s.span.timeline = s.span.timeline[:last]
		}
	}
	if instance != "" {
		moment.Instances = append(moment.Instances, instance)
	}
	s.span.timeline = append(s.span.timeline, moment)
}

func (m Moment) String() string {
	seconds := int(m.After / time.Second)
	line := fmt.Sprintf("%2d:%02d:%02d  ", seconds/3600, seconds/60%60, seconds%60)
	if m.Group != "" {
		line += m.Group + ": "
	}
	switch len(m.Instances) {
	case 0:
		return line + m.What
	case 1:
		return fmt.Sprintf("%s%s %s (%d serving)", line, m.Instances[0], m.What, m.Serving)
	default:
		return fmt.Sprintf("%s%d instances %s (%d serving)", line, len(m.Instances), m.What, m.Serving)
	}
}

func (t Timeline) String() string {
	var text strings.Builder
	for _, moment := range t {
		text.WriteString(moment.String() + "\n")
	}
	return text.String()
}
