package scenario

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// watched is what the checks remember of one group. It comes from the cloud's
// own account and from the requests, never from the handler's judgement.
type watched struct {
	*autoscaling.Group
	scenario *Scenario
	lives    map[*autoscaling.Instance]*life
	statuses map[*autoscaling.Refresh]autoscaling.RefreshStatus

	// leg is the latest request, and triggeredAt when the triggers in the requests last changed.
	leg         *Leg
	triggeredAt time.Time
	operation   operation

	// These are a result's figures.
	lowest             int
	launched, replaced []*autoscaling.Instance
	data               map[string]string
}

// operation is one create or update of the group's stack, with its rollback.
type operation struct {
	began time.Time
	// asked is set from the first forward request, and converged if nothing was stale then.
	asked, converged bool
	// before is the pin until the operation, and triggeredBefore the group's triggeredAt.
	before          autoscaling.Pin
	triggeredBefore time.Time
	mostDesired     int
	// proven is set once an instance that we launched has served. lost is the serving capacity that we took out until then.
	proven bool
	lost   int
}

type life struct {
	servingSince      time.Time
	everServed, ended bool
}

func (g *watched) mark() {
	g.lowest, g.launched, g.replaced, g.data = g.Serving(), nil, nil, nil
}

func (g *watched) path() string {
	if g.leg == nil {
		return ""
	}
	return g.leg.Spec.Name
}

func (g *watched) beginOperation(at time.Time) {
	g.operation = operation{began: at, before: g.Pin(), triggeredBefore: g.triggeredAt, mostDesired: max(g.Desired(), g.operation.mostDesired)}
}

func (g *watched) requested(leg *Leg) {
	if leg.Type == cloudformation.Delete && !leg.Rollback {
		return
	}
	previous := g.leg
	g.leg = leg
	switch {
	case leg.Rollback:
		g.triggeredAt = g.operation.triggeredBefore
	case previous != nil && !previous.Rollback && previous.Issued.After(g.operation.began) && g.operation.asked:
	default:
		if previous != nil && leg.Type == cloudformation.Update && !maps.Equal(spec.ComparableTriggers(previous.Spec.Triggers, leg.Spec.Triggers)) {
			g.triggeredAt = leg.Issued
		}
		g.operation.asked = true
		reshaped := previous != nil && shapeOf(previous.Spec.Launch) != shapeOf(leg.Spec.Launch)
		g.operation.converged = !reshaped && !slices.ContainsFunc(g.Instances(), func(i *autoscaling.Instance) bool { return g.stale(i, leg.Spec.Launch) })
	}
}

// shapeOf covers the changes that stale cannot judge, such as overrides that come or go.
func shapeOf(launch spec.Launch) string {
	return fmt.Sprint(len(launch.Templates), len(launch.InstanceTypes) > 0, len(launch.Images) > 0, launch.PlacementGroup)
}

// forward tells whether the latest request was for a release, not for undoing one.
func (g *watched) forward() bool { return g.leg != nil && !g.leg.Rollback }

// stale tells whether launch would give a different instance.
func (g *watched) stale(instance *autoscaling.Instance, launch spec.Launch) bool {
	has := instance.Launch
	return !slices.ContainsFunc(launch.Templates, func(template spec.Template) bool { return g.launchedAs(instance, template) }) ||
		len(launch.InstanceTypes) > 0 && !slices.Contains(launch.InstanceTypes, has.InstanceType) ||
		len(launch.Images) > 0 && !slices.Contains(launch.Images, has.ImageID) ||
		len(launch.Subnets) > 0 && !slices.Contains(launch.Subnets, has.SubnetID) ||
		launch.PlacementGroup != "" && launch.PlacementGroup != has.PlacementGroup ||
		instance.Launched.At.Before(g.triggeredAt)
}

func (g *watched) launchedAs(instance *autoscaling.Instance, template spec.Template) bool {
	version, _ := strconv.Atoi(template.Version)
	has, wants := g.launchData(instance.Launch.TemplateID, "", instance.Launch.Version), g.launchData(template.ID, template.Name, version)
	return has != nil && (has == wants || reflect.DeepEqual(has, wants))
}

func (g *watched) launchData(id, name string, version int) *ec2.LaunchData {
	template, err := g.scenario.EC2.Template(id, name)
	if err != nil || version < 1 || version > len(template.Versions) {
		return nil
	}
	return &template.Versions[version-1].Data
}

func ours(refresh *autoscaling.Refresh) bool {
	return refresh != nil && refresh.StartedBy == autoscaling.ByAPI
}

func (s *Scenario) fleetEvent(event autoscaling.Event) {
	group := s.groups[event.Group.Name]
	if group == nil || group.Group != event.Group {
		group = &watched{
			Group: event.Group, scenario: s,
			lives: map[*autoscaling.Instance]*life{}, statuses: map[*autoscaling.Refresh]autoscaling.RefreshStatus{},
		}
		s.groups[event.Group.Name] = group
	}
	if !group.Deleting() {
		group.lowest = min(group.lowest, group.Serving())
	}
	group.operation.mostDesired = max(group.operation.mostDesired, group.Desired())
	switch {
	case event.Instance != nil:
		group.instanceEvent(event.Instance)
	case event.Refresh != nil && group.statuses[event.Refresh] != event.Refresh.Status():
		group.statuses[event.Refresh] = event.Refresh.Status()
		whose := map[autoscaling.Actor]string{autoscaling.ByOutsider: "someone else's ", autoscaling.ByCloudFormation: "CloudFormation's "}[event.Refresh.StartedBy]
		s.note(group.Name, fmt.Sprintf("%sinstance refresh is %s", whose, event.Refresh.Status()), "")
		group.checkRefresh(event.Refresh)
	}
}

func (g *watched) instanceEvent(instance *autoscaling.Instance) {
	s, seen := g.scenario, g.lives[instance]
	note := func(what string) {
		s.note(g.Name, fmt.Sprintf("of version %d %s", instance.Launch.Version, what), instance.ID)
	}
	if seen == nil {
		seen = &life{}
		g.lives[instance], g.launched = seen, append(g.launched, instance)
		note("launched")
		g.checkLaunch(instance)
	}
	if instance.Leaving() && !seen.ended {
		seen.ended = true
		if instance.Ended.Refresh != nil || instance.Ended.Reason == autoscaling.ForRequest || instance.Ended.Reason == autoscaling.ForRollingUpdate {
			g.replaced = append(g.replaced, instance)
		}
		note("taken out (" + string(instance.Ended.Reason) + ")")
		g.checkTermination(instance, seen)
	}
	switch serving := !seen.servingSince.IsZero(); {
	case instance.Serves() && !serving:
		seen.servingSince, seen.everServed = s.World.Now(), true
		g.operation.proven = g.operation.proven || !instance.Launched.At.Before(g.operation.began)
		note("serving")
	case !instance.Serves() && serving:
		seen.servingSince = time.Time{}
		if !instance.Leaving() {
			note("no longer serving")
		}
	}
}
