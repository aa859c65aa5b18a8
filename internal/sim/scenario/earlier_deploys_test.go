package scenario_test

import (
	"strings"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudwatch"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// With rollback disabled, a rollout may pass in a deploy that fails elsewhere. A rollback then goes back past it.

func webAndFrozenWithSibling() (app, frozen fixture.App) {
	apps := synthesized(design{}, 2, func(s *fixture.Stack, chosen options) asgrefresh.RefreshingAutoScalingGroup { return s.Web(chosen) }).apps
	return apps[variant{}](), apps[variant{frozen: true}]()
}

func (s *story) failSiblingLate() {
	s.CloudFormation.Interfere(cfn.Interference{Type: queueType, Direction: cfn.Forward, Times: 1, Delay: 15 * time.Minute, Fail: "no"})
}

func (s *story) passAndFailElsewhere(app fixture.App, release string) {
	s.Helper()
	s.failSiblingLate()
	if reason := s.status(s.deploy(app, release, noRollback), cfn.UpdateFailed).Reason; strings.Contains(reason, "Rollout of") {
		s.Errorf("the rollout failed: %s", reason)
	}
}

func (s *story) rollBackStack(want spec.Outcome) {
	s.Helper()
	s.must(s.CloudFormation.Rollback(fixture.StackName))
	if got := s.status(s.finish(), cfn.UpdateRollbackComplete).Groups[0].Data[spec.AttrOutcome]; got != string(want) {
		s.Errorf("the outcome is %q, want %s", got, want)
	}
}

func TestRollbackPastAPassedRolloutWaitsForWhatThatOneFound(t *testing.T) {
	app := synthesized(design{}, 2, balanced(func(*fixture.Stack, *options) {}, ec2Checks)).apps[variant{}]()
	tell(t, func(s *story) {
		s.create(app, 1)
		s.passAndFailElsewhere(app, "v2 # localcloud: crash-after=20m")
		s.RunFor(20 * time.Minute)
		s.status(s.deploy(app, "v3 # localcloud: never-healthy", noRollback), cfn.UpdateFailed)
		s.rollBackStack(spec.RolledBack)
		if len(s.serving("v1")) != 1 {
			s.Errorf("the fleet is %v, and v1 does not serve", s.releases())
		}
	})
}

func TestRollbackPastAPassedRolloutToAFreezeUndoesItsRefresh(t *testing.T) {
	app, frozen := webAndFrozenWithSibling()
	tell(t, func(s *story) {
		s.create(frozen, 3)
		s.passAndFailElsewhere(app, "v2")
		s.passAndFailElsewhere(frozen, "v3")
		s.rollBackStack(spec.RolledBack)
		s.runs("v1")
	})
}

func TestRollbackPastAFreezeOfItsOwnReleaseUndoesWhatCameBefore(t *testing.T) {
	app, frozen := webAndFrozenWithSibling()
	for name, freezes := range map[string][]string{"the last": {"v1"}, "an earlier one": {"v1", "v3"}} {
		t.Run(name, func(t *testing.T) {
			tellOnce(t, func(s *story) {
				// Otherwise the sibling is back at v1 already, and that deploy is green.
				s.World.Readings.ReverseWhenRollbackDisabled = false
				s.create(app, 3)
				s.passAndFailElsewhere(app, "v2")
				for _, release := range freezes {
					s.passAndFailElsewhere(frozen, release)
				}
				s.rollBackStack(spec.RolledBack)
				s.runs("v1")
			})
		})
	}
}

func TestRollbackPastAPassedRolloutToABrokenReleaseIsNoWedge(t *testing.T) {
	app, frozen := webAndFrozenWithSibling()
	tell(t, func(s *story) {
		s.create(app, 3)
		s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
			return ec2.Behaviour{NeverHealthy: strings.Contains(launch.UserData, "serve v1")}
		}
		s.turnOver()
		s.passAndFailElsewhere(app, "v2")
		s.passAndFailElsewhere(frozen, "v3")
		s.rollBackStack(spec.NotRestored)
	})
}

func TestRollbackPastAPassedRolloutToAnUnprovedPinSaysThatItCannotRestore(t *testing.T) {
	app, frozen := webAndFrozenWithSibling()
	tell(t, func(s *story) {
		s.create(app, 3)
		s.green(s.deploy(frozen, "v2"))
		s.passAndFailElsewhere(app, "v3")
		s.begin(app, "v2", noRollback)
		s.untilServing("v2", 3)
		s.failByAlarm(cfn.UpdateFailed)
		s.rollBackStack(spec.NotRestored)
	})
}

func TestRollbackToAFreezeThatNeverWorkedIsNoWedge(t *testing.T) {
	typed := func(freeze bool, instanceType string) fixture.App {
		return fixture.Synth(func(s *fixture.Stack) {
			addAlarm(s, s.Web(options{Freeze: &freeze}, mixed(newTemplate(s, "Template"), ofTypes(instanceType)...)))
		})
	}
	app := typed(false, "m5.large")
	for name, frozen := range map[string]struct {
		app     fixture.App
		release string
	}{
		"a release": {typed(true, "m5.large"), broken},
		"a type":    {typed(true, "c5.large"), "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.EC2.Behave = func(launch ec2.Launch) ec2.Behaviour {
					return ec2.Behaviour{NeverHealthy: launch.InstanceType == "c5.large" || ec2.FromUserData(launch).NeverHealthy}
				}
				s.create(app, 3)
				s.green(s.deploy(frozen.app, frozen.release))
				s.begin(app, "v3")
				s.untilServing("v3", 2)
				s.CloudWatch.SetState(alarmName, cloudwatch.Firing)
				result := s.status(s.finish(), cfn.UpdateRollbackComplete)
				s.servedAtLeast(result, 3)
				s.mentions(only(result).Data[spec.AttrOutcome], string(spec.NotRestored))
			})
		})
	}
}
