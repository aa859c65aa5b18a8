package scenario_test

import (
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"

	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// In these scenarios a change leaves instances in place that do not serve, and that EC2 health checks will not replace.

func losingASubnet(chosen options) (before, after fixture.App) {
	build := func(subnets int) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { s.Web(chosen, ec2Checks, inSubnets(s, subnets)) })
	}
	return build(2), build(1)
}

// stayers are in the first subnet.
func (s *story) stayers() []*autoscaling.Instance {
	first := s.group().Instances()[0].Launch.SubnetID
	return s.instancesWhere(func(i *autoscaling.Instance) bool { return i.Launch.SubnetID == first })
}

func (s *story) endsWhole() {
	s.Helper()
	s.green(s.finish())
	if group := s.group(); group.Serving() < group.Desired() {
		s.Errorf("%d of %d serve", group.Serving(), group.Desired())
	}
}

func TestDeadBystandersAreReplacedBeforeTheDeployIsGreen(t *testing.T) {
	before, after := losingASubnet(options{})
	tell(t, func(s *story) {
		s.create(before, 4)
		for _, instance := range s.stayers() {
			instance.Break()
		}
		s.RunFor(5 * time.Minute)
		s.begin(after, "v1")
		s.endsWhole()
	})
}

func TestBystanderThatRecoversIsKept(t *testing.T) {
	before, after := losingASubnet(options{})
	tell(t, func(s *story) {
		s.create(before, 2)
		stayers := s.stayers()
		s.begin(after, "v1")
		s.untilServing("v1", 3)
		stayers[0].Break()
		s.After(6*time.Minute, stayers[0].Mend)
		s.endsWhole()
		s.keeps(stayers)
	})
}

func TestScaleOutDoesNotStandInForDeadBystanders(t *testing.T) {
	before, after := losingASubnet(options{BakeTime: span(10 * time.Minute)})
	tell(t, func(s *story) {
		s.create(before, 4)
		stayers := s.stayers()
		s.begin(after, "v1")
		s.untilState(rollout.Baking)
		for _, instance := range stayers {
			instance.Break()
		}
		s.must(s.group().Scale(6))
		s.endsWhole()
	})
}

func TestWaitForABystanderIsNoStall(t *testing.T) {
	before, after := losingASubnet(options{StallTimeout: span(5 * time.Minute), BakeTime: span(10 * time.Minute)})
	tell(t, func(s *story) {
		s.create(before, 4)
		stayers := s.stayers()
		s.begin(after, "v1")
		s.untilState(rollout.Baking)
		s.RunFor(510 * time.Second)
		stayers[0].Break()
		s.endsWhole()
	})
}

func TestDeadBystanderThatItsOwnerProtectsIsNamed(t *testing.T) {
	before, after := losingASubnet(options{ScaleInProtectedInstances: awsautoscaling.ScaleInProtectedInstances_IGNORE})
	tell(t, func(s *story) {
		s.create(before, 4)
		dead := s.stayers()[0]
		dead.Break()
		dead.Protect(true)
		s.RunFor(5 * time.Minute)
		result := s.rolledBack(s.deploy(after, "v1"), spec.CodeStalled, dead.ID, "scale-in protection")
		s.within("the failure", result.FailedAfter, 25*time.Minute)
	})
}

func TestFollowersThatCarryTrafficAreNotTakenForDead(t *testing.T) {
	build := func(subnets int, pooled bool) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			group := s.Web(options{}, ec2Checks, inSubnets(s, subnets))
			if s.Balance(group); pooled {
				group.AddWarmPool(&awsautoscaling.WarmPoolOptions{MinSize: new(2.0), MaxGroupPreparedCapacity: new(0.0)})
			}
		})
	}
	narrow, wide, narrowAgain := build(1, false), build(2, true), build(1, true)
	tell(t, func(s *story) {
		s.create(narrow, 4)
		old := s.group().Instances()
		s.green(s.deploy(wide, "v1"))
		s.RunFor(10 * time.Minute)
		s.targetGroup().OnlyLeader = true
		// That makes the target group look again.
		for _, instance := range old {
			instance.Break()
			instance.Mend()
		}
		s.RunFor(5 * time.Minute)
		s.rolledBack(s.deploy(narrowAgain, "v1"), spec.CodeStalled, "IgnoredTargetGroups")
		s.keeps(old)
	})
}
