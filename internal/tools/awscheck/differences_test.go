package main

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/tools/awscheck/check"
)

func asking(action, pattern, instead string) otherAWS {
	return otherAWS{action: action, request: [2]string{pattern, instead}}
}

func replying(action, pattern, instead string) otherAWS {
	return otherAWS{action: action, reply: [2]string{pattern, instead}}
}

// The local cloud has no other side for these rows, so each case changes what it is asked or what it answers.
func TestItNoticesAnAWSThatDiffers(t *testing.T) {
	const activities, refreshes, start = "DescribeScalingActivities", "DescribeInstanceRefreshes", "StartInstanceRefresh"
	for _, c := range []struct {
		experiment, row, words string
		other                  otherAWS
	}{
		{"rights", "Start, cancel", "Starting is denied, and works without", asking("CreateStack", "autoscaling:ResourceTag/", "autoscaling:Other/")},
		{"rights", "If a start tries", "not with those rights", asking("CreateStack", `"ec2:LaunchTemplate"`, `"ec2:Other"`)},
		{"rights", "Instances carry", "does not have", replying("DescribeInstances", "stack-id", "other")},
		{"rights", "`DescribeApplicationStatus`", "not with the right", asking("CreateStack", "ec2:DescribeApplicationStatus", "ec2:Other")},
		{"slow-boot", "With ELB health checks", "was not healthy", asking("", `"HealthCheckType":"ELB",`, "")},
		{"checkpoint", "A refresh that stops at", "is InProgress", replying(refreshes, "Successful", "InProgress")},
		{"checkpoint", "A refresh's preferences", "checkpoints [50 100]", replying(refreshes, "<member>50</member>", "$0<member>100</member>")},
		{"warm-pool", "A checkpoint counts at most", "replaced 3", asking(start, "^50$", "75")},
		{"warm-pool", "The primary network", "from the first launch", replying("DescribeInstances", `(<attachTime>\S{11})09`, "${1}10")},
		{"express", "An express deploy", "UPDATE_ROLLBACK_COMPLETE", asking("UpdateStack", "^EXPRESS$", "STANDARD")},
		{"protection", "A refresh that ignores", "the refresh is InProgress", asking(start, "^Ignore$", "Wait")},
		{"rollback", "`DescribeStackResource`", "left alone is dated during", replying("DescribeStackResource", "Timestamp>2027", "Timestamp>2028")},
		{"rollback", "A rollback sends the lookout", "on version 1", asking("", `"DependsOn":"Lookout",`, "")},
		{"rollback", "A rollback undoes", "never reached got 2", asking("", `"DependsOn":"Leg2"`, `"DependsOn":"Leg1"`)},
		{"rollback", "`DescribeStacks`", "showed UPDATE_IN_PROGRESS", replying("DescribeStacks", "UPDATE_ROLLBACK_IN", "UPDATE_IN")},
		{"rollback", "The answer URL", "no X-Amz-Date", replying("", "X-Amz-Date", "X-Amz-Data")},
		{"launch-hook", "Scaling activities", `reads "Starting`, replying(activities, "Launching a", "Starting a")},
		{"launch-hook", "Scaling activities", "found 2 of 4", asking(activities, "^Successful$", "Cancelled")},
		{"unhealthy", "Scaling activities", "A cause reads", replying(activities, "health check", "probe")},
		{"termination-hook", "`Target.NotInUse`", "Availability Zone", replying("DescribeTargetHealth", "the load balancer", "an Availability Zone")},
		{"blocked", "A refresh that ends `Failed`", "failed after 0s", replying(refreshes, `(<EndTime>\S{11})10`, "${1}09")},
		{"drain", "The 70 seconds", "beyond the warm-up", asking(start, "^120$", "0")},
		{"drain", "The end of a refresh", "before its last", replying(refreshes, `(<EndTime>\S{11})09`, "${1}08")},
		{"termination-hook", "The next batch", "launched 0s after", asking("", "INSTANCE_TERMINATING", "INSTANCE_LAUNCHING")},
		{"launch-hook", "A group that is being created", "No event", replying("DescribeStackEvents", "CREATE_IN_PROGRESS", "CREATE_COMPLETE")},
		{"no-capacity", "A group that cannot reach", "was created after", asking("CreateStack", " launch-error=kms", "")},
		{"no-capacity", "A group that cannot reach", "still being created after 1h11m0s", replying("DescribeStacks", `>ROLLBACK_\w+<`, ">CREATE_IN_PROGRESS<")},
		{"long-tag", "Tag limits", "were created", asking("CreateStack", "x{257}", "x")},
	} {
		t.Run(c.row, func(t *testing.T) {
			r := newRig(t, localcloud.Options{}, c.experiment).behind(c.other).run(t.Context())
			r.expect(c.row, check.Differs, c.words)
			r.expectGone()
		})
	}
}

func TestItNoticesLateMetrics(t *testing.T) {
	r := newRig(t, localcloud.Options{}, "basic-metric", "detailed-metric")
	r.CloudWatch.Late = 7 * time.Minute
	r.run(t.Context()).expect("A metric's point", check.Differs, "1m0s had not come 8m0s after")
	r.expect("A metric's point", check.Differs, "5m0s came 14m")
}

func TestItNoticesARefusalOfAnomalyDetection(t *testing.T) {
	r := newRig(t, localcloud.Options{}, "anomalies")
	r.Door.Faults = func(call frontdoor.Call) (fault frontdoor.Fault) {
		if call.Operation == "DescribeTargetHealth" && r.Door.Count("", call.Operation) == 0 {
			fault.Kind = frontdoor.AccessDenied
		}
		return fault
	}
	r.run(t.Context()).expect("Asking for anomaly", check.Differs, "refused with AccessDenied")
}

func TestItNoticesSlowReads(t *testing.T) {
	r := newRig(t, localcloud.Options{}, "cancel")
	r.Door.Faults = func(frontdoor.Call) frontdoor.Fault { return frontdoor.Fault{Lag: 40 * time.Second} }
	r.run(t.Context()).expect("A read shows", check.Differs, "did not show after 25s")
}

// It loses the protection of the instance that would go first, just before the call that would take it.
func TestItNoticesProtectionThatDoesNotHold(t *testing.T) {
	for _, c := range []struct {
		row, words, operation string
		nth                   int
	}{
		{"Protection that is set", "before a refresh went", "StartInstanceRefresh", 2},
		{"Protection that is set", "before a scale-in went", "SetDesiredCapacity", 3},
		{"Protection holds when", "the protected one went", "UpdateAutoScalingGroup", 1},
	} {
		r := newRig(t, localcloud.Options{}, "protection")
		r.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
			if call.Operation == c.operation && r.Door.Count("", c.operation) == c.nth-1 {
				r.group("protection").History()[0].Protect(false)
			}
			return frontdoor.Fault{}
		}
		r.run(t.Context()).expect(c.row, check.Differs, c.words)
		r.expectGone()
	}
}

func TestItDoesNotGuess(t *testing.T) {
	t.Run("when a quota stops a refresh halfway", func(t *testing.T) {
		r := newRig(t, localcloud.Options{Readings: sim.Readings{Checkpoint: sim.CheckpointOfStale}}, "checkpoint")
		r.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			if launch.Serial > 7 {
				return ec2.Behaviour{LaunchError: ec2.VCPUQuota}
			}
			return ec2.Behaviour{}
		}
		r.run(t.Context()).expect("What a checkpoint counts", check.NotSeen, "vCPU limit")
		r.expect("A refresh that stops at", check.NotSeen, "vCPU limit")
		r.expectGone()
	})
	t.Run("when a policy denies every role", func(t *testing.T) {
		r := newRig(t, localcloud.Options{}, "rights")
		r.Door.Faults = func(call frontdoor.Call) frontdoor.Fault {
			if call.Operation == "StartInstanceRefresh" && call.Caller != frontdoor.Administrator {
				return frontdoor.Fault{Kind: frontdoor.AccessDenied}
			}
			return frontdoor.Fault{}
		}
		r.run(t.Context())
		for _, row := range []string{"A start without", "Start, cancel", "If a start tries"} {
			r.expect(row, check.NotSeen, "")
		}
	})
	t.Run("when a checkpoint stops nothing", func(t *testing.T) {
		r := newRig(t, localcloud.Options{Readings: sim.Readings{Checkpoint: sim.CheckpointDoesNotStop}}, "checkpoint", "small-group", "warm-pool").run(t.Context())
		for _, row := range []string{"What a checkpoint counts", "A first checkpoint", "A refresh that stops at", "A checkpoint counts at most"} {
			r.expect(row, check.NotSeen, "replaced")
		}
	})
	t.Run("when a grace period outlasts a slow boot", func(t *testing.T) {
		r := newRig(t, localcloud.Options{Readings: sim.Readings{Grace: sim.GraceOfReplacementHolds}}, "slow-boot").run(t.Context())
		r.expect("With ELB health checks", check.NotSeen, "may be what held")
	})
}
