package scenario_test

import (
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
)

// With rollback disabled, a rollout may pass in a deploy that fails elsewhere. A rollback then goes back past it.

func (s *story) passAndFailElsewhere(app fixture.App, release string) {
	s.Helper()
	s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 15 * time.Minute, Fail: "no"})
	s.status(s.deploy(app, release, noRollback), cfn.UpdateFailed)
	s.runs(release[:2])
}

func (s *story) rollBackStack() {
	s.Helper()
	s.must(s.CloudFormation.Rollback(fixture.StackName))
	s.status(s.finish(), cfn.UpdateRollbackComplete)
}

func TestRollbackPastAPassedRolloutWaitsForWhatThatOneFound(t *testing.T) {
	app := synthesized(design{}, 2, balanced(func(*fixture.Stack, *options) {}, ec2Checks)).apps[variant{}]()
	tell(t, func(s *story) {
		s.create(app, 1)
		s.passAndFailElsewhere(app, "v2 # localcloud: crash-after=20m")
		s.RunFor(20 * time.Minute)
		s.status(s.deploy(app, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.rollBackStack()
		if len(s.serving("v1")) != 1 {
			s.Errorf("the fleet is %v, and v1 does not serve", s.releases())
		}
	})
}

func TestRollbackPastAPassedRolloutToAFreezeUndoesItsRefresh(t *testing.T) {
	apps := synthesized(design{}, 2, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup { return s.Web(chosen) }).apps
	app, frozen := apps[variant{}](), apps[variant{frozen: true}]()
	tell(t, func(s *story) {
		s.create(frozen, 3)
		s.passAndFailElsewhere(app, "v2")
		s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 5 * time.Minute, Fail: "no"})
		s.status(s.deploy(frozen, "v3", noRollback), cfn.UpdateFailed)
		s.rollBackStack()
		s.runs("v1")
	})
}
