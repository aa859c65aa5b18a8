package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/fixture"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/frontdoor"
)

func goodRollouts() (rows []row, err error) {
	low, high, warmup := new(100.0), new(125.0), fixture.Duration(time.Minute)
	mine := fixture.Synth(func(s *fixture.Stack) {
		s.Web(asgrefresh.RefreshOptions{MinHealthyPercentage: low, MaxHealthyPercentage: high, InstanceWarmup: warmup, CheckpointPercentages: &[]*float64{new(100.0)}})
	})
	theirs := fixture.Synth(func(s *fixture.Stack) {
		s.Stock(fixture.NativePolicy(&awsautoscaling.InstanceRefreshOptions{MinHealthyPercentage: low, MaxHealthyPercentage: high, InstanceWarmup: warmup}))
	})
	duration := func(t trial) (time.Duration, error) {
		result, err := t.deploy("v2", cloudformation.UpdateComplete)
		return result.Duration, err
	}
	for _, size := range fleets {
		us, them, err := bothSides(mine, theirs, size, duration)
		if err != nil {
			return nil, err
		}
		rows = append(rows, ratioRow(fmt.Sprintf("Good rollout, same preferences, %d hosts", size), us, them, map[bool]float64{true: 1.05}[size >= 10]))
	}
	var usual, most []string
	for _, size := range fleets {
		us, them, err := bothSides(ours(), native(), size, duration)
		if err != nil {
			return nil, err
		}
		rows = append(rows, ratioRow(fmt.Sprintf("Good rollout, each side's defaults, %d hosts", size), us, them, map[bool]float64{true: 0.5}[size == 100]))
		calls, err := callsPerPoll(size)
		if err != nil {
			return nil, err
		}
		usual, most = append(usual, strconv.Itoa(calls[len(calls)/2])), append(most, strconv.Itoa(calls[len(calls)-1]))
	}
	return append(rows,
		row{"AWS calls in the median poll, by fleet", strings.Join(usual, ", "), "", "none per instance", len(slices.Compact(slices.Clone(usual))) == 1},
		row{figure: "AWS calls in the busiest poll, by fleet", ours: strings.Join(most, ", ")},
	), nil
}

// callsPerPoll returns the counts in ascending order. Each poll begins by reading the record.
func callsPerPoll(size int) ([]int, error) {
	t := newTrial(ours(), size, seeds[0])
	if err := t.create(); err != nil {
		return nil, err
	}
	before := len(t.Door.Calls())
	_, err := t.deploy("v2", cloudformation.UpdateComplete)
	counts := []int{0}
	for _, call := range t.Door.Calls()[before:] {
		if call.Operation == "GetItem" {
			counts = append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	slices.Sort(counts)
	return counts, err
}

// AWS publishes no rates (A8). This one is about a third of what the groups would use.
const throttleRate, throttleBurst = 5, 20

func sharedThrottle() ([]row, error) {
	const stacks, groupsEach = 2, 25
	app := fixture.Synth(func(s *fixture.Stack) {
		for i := range groupsEach {
			s.Balance(s.Group(fmt.Sprint("Group", i), s.Props(), asgrefresh.RefreshOptions{}))
		}
	})
	t := newTrial(app, 10, seeds[0])
	deployAll := func(release string) (took time.Duration, err error) {
		for i := range stacks {
			request := app.Deploy(release, t.size)
			request.StackName += strconv.Itoa(i)
			err = errors.Join(err, t.Begin(request))
		}
		return t.Finish().Duration, err
	}
	if _, err := deployAll("v1"); err != nil {
		return nil, err
	}
	t.RunFor(10 * time.Minute)
	t.Door.Limit("autoscaling", throttleRate, throttleBurst)
	took, err := deployAll("v2")
	succeeded := 0
	for _, group := range t.AutoScaling.Groups() {
		if t.CloudFormation.Stack(group.StackID).Status == cloudformation.UpdateComplete && len(group.Outdated()) == 0 {
			succeeded++
		}
	}
	refused := slices.DeleteFunc(slices.Clone(t.Door.Calls()), func(call frontdoor.Call) bool { return call.Error == nil || call.Service != "autoscaling" })
	return []row{{
		fmt.Sprintf("%d groups in %d stacks, sharing %d calls a second", stacks*groupsEach, stacks, throttleRate),
		fmt.Sprintf("%d succeed in %s, %d calls throttled", succeeded, took.Round(time.Minute), len(refused)), "", "all succeed", succeeded == stacks*groupsEach,
	}}, err
}
