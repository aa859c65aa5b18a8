package main

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/tools/awscheck/check"
)

// side is a reading other than the default, and the words by which the check names it.
type side struct {
	readings               sim.Readings
	experiment, row, words string
}

var otherSides = []side{
	{sim.Readings{RollbackMakesVersion: true}, "rollback", "The version that a rollback", "from version 1 to 2, and the rollback gave it 3"},
	{sim.Readings{RefreshKeepsTarget: true}, "change", "A running refresh", "2 to 3 during a refresh, which then launched version 2"},
	{sim.Readings{Checkpoint: sim.CheckpointOfStale}, "checkpoint", "What a checkpoint counts", "counts the instances to replace"},
	{sim.Readings{Checkpoint: sim.CheckpointOfOwnReplacements}, "checkpoint", "Two more meanings", "only this refresh's replacements"},
	{sim.Readings{Checkpoint: sim.CheckpointDoesNotStop}, "checkpoint", "Two more meanings", "does not stop the refresh"},
	{sim.Readings{CheckpointFullBatch: true}, "small-group", "A first checkpoint", "one batch"},
	{sim.Readings{OldestFirst: true}, "unhealthy", "Which instances a refresh takes", "took the oldest"},
	{sim.Readings{ReverseWhenRollbackDisabled: true}, "no-rollback", "A failed resource", "got a reverse Update"},
	{sim.Readings{SurplusByPolicy: true}, "cancel", "A cancel that leaves", "as the termination policy prefers"},
	{sim.Readings{UpdateWaitsForCapacity: true}, "resize", "A group's update", "out of the way. An update waited 5m0s for a protected instance"},
	{sim.Readings{RefusesTerminatingLaunches: true}, "launch-hook", "Terminating an instance whose", "ScalingActivityInProgress"},
	{sim.Readings{Grace: sim.GraceOfExistingHolds}, "grace", "A grace period", "That of the existing instance held"},
	{sim.Readings{Grace: sim.GraceOfReplacementHolds}, "grace", "A grace period", "That of the replacement held"},
	{sim.Readings{StartTriesLaunch: true}, "rights", "A start without", "denied without the rights to launch"},
}

// takenBy tells whether readings have this side, whatever their other fields.
func (s side) takenBy(readings sim.Readings) bool {
	own, other := reflect.ValueOf(s.readings), reflect.ValueOf(readings)
	for i := range own.NumField() {
		if !own.Field(i).IsZero() && !own.Field(i).Equal(other.Field(i)) {
			return false
		}
	}
	return true
}

func TestEachReadingHasASide(t *testing.T) {
	for i, field := range reflect.VisibleFields(reflect.TypeFor[sim.Readings]()) {
		tested := map[any]bool{reflect.Zero(field.Type).Interface(): true}
		for _, s := range otherSides {
			tested[reflect.ValueOf(s.readings).Field(i).Interface()] = true
		}
		complete := len(tested) > 1
		for bits := range uint64(1 << sim.ReadingBits) {
			complete = complete && tested[reflect.ValueOf(sim.ReadingsOf(bits)).Field(i).Interface()]
		}
		if !complete {
			t.Errorf("otherSides lacks a value of %s", field.Name)
		}
	}
}

func TestItTellsTheSidesOfEachReadingApart(t *testing.T) {
	for _, s := range otherSides {
		t.Run(s.readings.String(), func(t *testing.T) {
			usual := newRig(t, localcloud.Options{}, s.experiment).run(t.Context())
			usual.expect(s.row, check.Holds, "")
			other := newRig(t, localcloud.Options{Readings: s.readings}, s.experiment).run(t.Context())
			other.expect(s.row, check.Differs, s.words)
			if other.finding(s.row).Unforeseen || len(other.result.Stopped) > 0 {
				t.Errorf("it did not expect that:\n%s", &other.progress)
			}
			other.expectGone()
		})
	}
}

// slowDown makes the cloud's resources and calls take longer than we expect AWS's to, and its reads 15 seconds old.
func (r *rig) slowDown() {
	for _, rule := range []cloudformation.Interference{
		{Type: "AWS::AutoScaling::AutoScalingGroup", Delay: time.Minute},
		{Type: "AWS::AutoScaling::AutoScalingGroup", Operation: cloudformation.Delete, Delay: 4 * time.Minute},
		{Type: "AWS::AutoScaling::WarmPool", Delay: 4 * time.Minute},
		{Type: "AWS::ElasticLoadBalancingV2::LoadBalancer", Delay: 4 * time.Minute},
		{Type: "AWS::ElasticLoadBalancingV2::TargetGroup", Delay: 20 * time.Second},
		{Type: "AWS::IAM::InstanceProfile", Delay: 150 * time.Second},
		{Type: "AWS::IAM::Role", Delay: 20 * time.Second},
		{Type: "AWS::EC2::LaunchTemplate", Delay: 10 * time.Second},
	} {
		r.CloudFormation.Interfere(rule)
	}
	r.IAM.Propagation = time.Minute
	r.Door.Faults = func(frontdoor.Call) frontdoor.Fault {
		return frontdoor.Fault{Delay: 300 * time.Millisecond, Lag: 15 * time.Second}
	}
}

func TestAWholeRunOnASlowCloud(t *testing.T) {
	// The usual readings, and all the others but a checkpoint that does not stop, which hides some.
	for _, bits := range []uint64{0, 507 | 4 | 1024, 507 | 512 | 2048} {
		readings := sim.ReadingsOf(bits)
		readings.StartTriesLaunch = bits&1 != 0
		t.Run(readings.String(), func(t *testing.T) {
			r, peak := newRig(t, localcloud.Options{Readings: readings, Seed: bits}), 0
			r.slowDown()
			r.onSleep = func() { peak = max(peak, r.running()) }
			r.run(t.Context()).expectGone()
			t.Logf("%v, with at most %d instances", r.result.Took, peak)
			if r.result.Took >= 2*time.Hour || peak > check.DefaultInstances || len(r.result.Stopped) > 0 {
				t.Errorf("it took %v with %d instances:\n%s", r.result.Took, peak, &r.progress)
			}
			for _, s := range otherSides {
				if s.takenBy(readings) {
					r.expect(s.row, check.Differs, s.words)
				}
			}
			for _, assumption := range r.page {
				finding := r.result.Finding(assumption)
				explained := slices.ContainsFunc(otherSides, func(s side) bool { return s.takenBy(readings) && r.finding(s.row) == finding })
				if finding.Verdict == check.Differs && !explained {
					t.Errorf("%s differs: %s", assumption.Title, finding.Seen)
				}
			}
		})
	}
}

func TestTheFirstGroupComesWellBeforeTheFirstLaunch(t *testing.T) {
	r := newRig(t, localcloud.Options{}, "cancel")
	r.CloudFormation.Interfere(cloudformation.Interference{LogicalID: "Balancer", Operation: cloudformation.Create, Delay: 2 * time.Minute})
	var firstGroup, firstLaunch time.Time
	r.onSleep = func() {
		if firstGroup.IsZero() && len(r.AutoScaling.Groups()) > 0 {
			firstGroup = r.Now()
		}
		if firstLaunch.IsZero() && r.running() > 0 {
			firstLaunch = r.Now()
		}
	}
	r.run(t.Context())
	if gap := firstLaunch.Sub(firstGroup); gap < time.Minute {
		t.Errorf("a new service-linked role had only %v to spread", gap)
	}
}

func TestNoUpdateMeetsAnUnhealthyGroup(t *testing.T) {
	r := newRig(t, localcloud.Options{}, "unhealthy")
	groups, unhealthyInUpdate := autoscaling.NewFromConfig(r.config), false
	r.onSleep = func() {
		out, err := groups.DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})
		must(t, err)
		for _, group := range out.AutoScalingGroups {
			for _, instance := range group.Instances {
				stuck := *instance.HealthStatus == "Unhealthy" && instance.LifecycleState == "InService"
				if stuck && r.CloudFormation.Stack(runName+"-unhealthy").Status == cloudformation.UpdateInProgress {
					unhealthyInUpdate = true
				}
			}
		}
	}
	r.slowDown()
	r.run(t.Context()).expect("Which instances a refresh takes", check.Holds, "")
	if unhealthyInUpdate {
		t.Error("an update that waits for a healthy group would hang")
	}
}
