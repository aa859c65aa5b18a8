package stepfunctions

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/localcloud/sim"
)

// Limits of a Standard workflow (E3).
const (
	historyLimit = 25000
	payloadLimit = 256 << 10
	nameLimit    = 80
	nameReuse    = 90 * 24 * time.Hour
)

// transitionTime keeps a loop without waits from stopping the clock.
const transitionTime = 20 * time.Millisecond

const timeFormat = "2006-01-02T15:04:05.000Z"

// Status is an execution's status.
type Status string

// The statuses. Aborted is the end of an execution whose state machine was deleted.
const (
	Running   Status = "RUNNING"
	Succeeded Status = "SUCCEEDED"
	Failed    Status = "FAILED"
	TimedOut  Status = "TIMED_OUT"
	Aborted   Status = "ABORTED"
)

// Execution is one run of a state machine.
type Execution struct {
	ARN, Name, Input string
	Status           Status
	Started, Stopped time.Time
	// Error and Cause say why it failed.
	Error, Cause string
	// Data is the input of the current state, and in the end the output.
	Data json.RawMessage

	Transitions, HistoryEvents int
	// LargestPayload is in bytes, and Caught counts the errors that a Catch handled.
	LargestPayload, Caught int

	service *Service
	// machine is a copy: an execution keeps the definition and role that it started with.
	machine machine
}

// stateError is an error in the sense of the States Language, as a Catch hands it on.
type stateError struct{ Error, Cause string }

func runtimeError(err error) *stateError { return &stateError{"States.Runtime", err.Error()} }

func (e *Execution) end(status Status, failure *stateError) {
	if e.Status != Running {
		return
	}
	e.Status, e.Stopped = status, e.service.world.Now()
	e.HistoryEvents++
	if failure != nil {
		e.Error, e.Cause = failure.Error, failure.Cause
	}
}

func (e *Execution) goTo(name string, delay time.Duration) {
	e.service.world.After(delay+transitionTime, func() {
		switch {
		case e.Status != Running:
		case name == "":
			e.end(Succeeded, nil)
		default:
			if failure := e.enter(name); failure != nil {
				e.end(Failed, failure)
			}
		}
	})
}

func (e *Execution) enter(name string) *stateError {
	s := e.machine.definition.States[name]
	e.Transitions++
	e.HistoryEvents += 2 // entered, exited
	if s.Type == "Task" {
		e.HistoryEvents += 3 // scheduled, started, ended
	}
	if e.HistoryEvents >= historyLimit {
		return runtimeError(fmt.Errorf("the execution reached the maximum number of history events (%d)", historyLimit))
	}
	switch s.Type {
	case "Task":
		return e.task(name, s)
	case "Choice":
		return e.choose(s)
	case "Wait":
		return e.wait(s)
	case "Fail":
		return &stateError{s.Error, s.Cause}
	}
	e.end(Succeeded, nil)
	return nil
}

func (e *Execution) measure(payload []byte) *stateError {
	e.LargestPayload = max(e.LargestPayload, len(payload))
	if len(payload) > payloadLimit {
		return &stateError{"States.DataLimitExceeded", "The state/task returned a result with a size exceeding the maximum number of bytes service limit."}
	}
	return nil
}

func (e *Execution) contextObject(stateName string) json.RawMessage {
	type object = map[string]any
	context, _ := json.Marshal(object{ // the input was checked to be JSON
		"Execution":    object{"Id": e.ARN, "Name": e.Name, "Input": json.RawMessage(e.Input), "StartTime": e.Started.Format(timeFormat)},
		"State":        object{"Name": stateName, "EnteredTime": e.service.world.Now().Format(timeFormat), "RetryCount": 0},
		"StateMachine": object{"Id": e.machine.arn},
	})
	return context
}

func (e *Execution) task(name string, s *state) *stateError {
	payload := e.Data
	if s.Parameters != nil {
		var err error
		if payload, err = fill(s.Parameters, e.Data, e.contextObject(name)); err != nil {
			return runtimeError(err)
		}
	}
	if failure := e.measure(payload); failure != nil {
		return failure
	}

	result, failure := e.invoke(s, payload)
	into, next := s.ResultPath, s.Next
	if failure != nil {
		index := slices.IndexFunc(s.Catch, func(c catcher) bool { return c.catches(failure.Error) })
		if index < 0 {
			return failure
		}
		e.Caught++
		into, next = s.Catch[index].ResultPath, s.Catch[index].Next
		result, _ = json.Marshal(failure) // strings always encode
	}
	data, err := into.place(e.Data, result)
	if err != nil {
		return &stateError{"States.ResultPathMatchFailure", err.Error()}
	}
	if failure := e.measure(data); failure != nil {
		return failure
	}
	e.Data = data
	e.goTo(next, 0)
	return nil
}

func (c catcher) catches(name string) bool {
	if name == "States.Runtime" {
		return false
	}
	return slices.Contains(c.ErrorEquals, name) ||
		name != "States.DataLimitExceeded" && (slices.Contains(c.ErrorEquals, "States.ALL") ||
			name != "States.Timeout" && slices.Contains(c.ErrorEquals, "States.TaskFailed"))
}

func (e *Execution) invoke(s *state, payload []byte) (json.RawMessage, *stateError) {
	if err := e.service.iam.Authorize(e.machine.role, "lambda:InvokeFunction", s.Resource, nil); err != nil {
		return nil, &stateError{"Lambda.AWSLambdaException", err.Error()}
	}
	began := e.service.world.Now()
	result, failure, err := e.service.functions.Invoke(s.Resource, payload)
	if refusal, ok := errors.AsType[*sim.Error](err); ok {
		return nil, &stateError{"Lambda." + refusal.Code, refusal.Message}
	}
	switch {
	case s.TimeoutSeconds > 0 && e.service.world.Now().Sub(began) > time.Duration(s.TimeoutSeconds)*time.Second:
		return nil, &stateError{Error: "States.Timeout"}
	case failure != nil:
		return nil, &stateError{failure.Type, string(failure.JSON())}
	case !json.Valid(result):
		return nil, runtimeError(errors.New("the function's result is not JSON"))
	}
	return result, e.measure(result)
}

func (e *Execution) choose(s *state) *stateError {
	for _, c := range s.Choices {
		matched, err := c.matches(e.Data)
		if err != nil {
			return runtimeError(err)
		}
		if matched {
			e.goTo(c.Next, 0)
			return nil
		}
	}
	if s.Default == "" {
		return &stateError{Error: "States.NoChoiceMatched"}
	}
	e.goTo(s.Default, 0)
	return nil
}

// matches fails on a missing variable, as AWS does, unless the rule asks about presence.
func (c choice) matches(input json.RawMessage) (bool, error) {
	raw, err := lookup(c.Variable, input, nil)
	if c.IsPresent != nil {
		return (err == nil) == *c.IsPresent, nil
	}
	if err != nil {
		return false, err
	}
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return false, err
	}
	return c.BooleanEquals != nil && value == *c.BooleanEquals ||
		c.StringEquals != nil && value == *c.StringEquals ||
		c.NumericEquals != nil && value == *c.NumericEquals, nil
}

func (e *Execution) wait(s *state) *stateError {
	seconds := s.Seconds
	if s.SecondsPath != "" {
		raw, err := lookup(s.SecondsPath, e.Data, nil)
		if err != nil {
			return runtimeError(err)
		}
		if string(raw) == "null" || json.Unmarshal(raw, &seconds) != nil || seconds < 0 {
			return runtimeError(fmt.Errorf("%s is %s, not a whole number of seconds", s.SecondsPath, raw))
		}
	}
	e.goTo(s.Next, time.Duration(seconds)*time.Second)
	return nil
}
