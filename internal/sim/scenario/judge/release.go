package judge

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/ec2"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// release identifies what a template launches, whatever its version numbers.
type release string

// contentIndex gives launch template versions with equal data the same number, from 1.
type contentIndex struct {
	machines *ec2.Service
	distinct []*ec2.LaunchData
	numbers  map[spec.Template]int
}

// of returns 0 for a version that does not exist.
func (c *contentIndex) of(pin spec.Template) int {
	if number, known := c.numbers[pin]; known {
		return number
	}
	template, err := c.machines.Template(pin.ID, pin.Name)
	version, _ := strconv.Atoi(pin.Version)
	if err != nil || version < 1 || version > len(template.Versions) {
		return 0
	}
	data := &template.Versions[version-1].Data
	at := slices.IndexFunc(c.distinct, func(other *ec2.LaunchData) bool { return reflect.DeepEqual(data, other) })
	if at < 0 {
		at, c.distinct = len(c.distinct), append(c.distinct, data)
	}
	if c.numbers == nil {
		c.numbers = map[spec.Template]int{}
	}
	if pin.ID != "" {
		c.numbers[pin] = at + 1
	}
	return at + 1
}

func (c *contentIndex) releaseOf(properties spec.Properties) release {
	var contents []int
	for _, template := range properties.Launch.Templates {
		contents = append(contents, c.of(template))
	}
	slices.Sort(contents)
	return release(fmt.Sprint(slices.Compact(contents), properties.Launch.Images, spec.WithoutGroupTags(properties.Triggers)))
}

// launchedAs tells whether the instance has the data of one of the versions.
func (c *contentIndex) launchedAs(instance *autoscaling.Instance, templates []spec.Template) bool {
	has := c.of(spec.Template{ID: instance.Launch.TemplateID, Version: strconv.Itoa(instance.Launch.Version)})
	return has != 0 && slices.ContainsFunc(templates, func(template spec.Template) bool { return c.of(template) == has })
}

// fits tells whether launch could have given this instance.
func (c *contentIndex) fits(instance *autoscaling.Instance, launch spec.Launch) bool {
	has := instance.Launch
	return c.launchedAs(instance, launch.Templates) &&
		(len(launch.InstanceTypes) == 0 || slices.Contains(launch.InstanceTypes, has.InstanceType)) &&
		(len(launch.Images) == 0 || slices.Contains(launch.Images, has.ImageID)) &&
		(len(launch.Subnets) == 0 || slices.Contains(launch.Subnets, has.SubnetID)) &&
		(launch.PlacementGroup == "" || launch.PlacementGroup == has.PlacementGroup)
}

// shapeOf covers the changes that fits cannot judge, such as overrides that come or go.
func shapeOf(launch spec.Launch) string {
	return fmt.Sprint(len(launch.Templates), len(launch.InstanceTypes) > 0, len(launch.Images) > 0, launch.PlacementGroup)
}

// stale tells whether the instance is not of the attempt's release.
func (g *group) stale(instance *autoscaling.Instance) bool {
	a := g.attempt
	stale, known := a.stale[instance]
	if !known {
		stale = g.isOlder(instance) || g.outlivedTrigger[instance]
		a.stale[instance] = stale
	}
	return stale
}

// isOlder tells whether the instance has other launch settings than the attempt, or is from before its triggers.
func (g *group) isOlder(instance *autoscaling.Instance) bool {
	return !g.judge.content.fits(instance, g.attempt.leg.Spec.Launch) || instance.Launched.At.Before(g.triggeredAt)
}

// skippable tells whether the user said to pass over the instance.
func (g *group) skippable(instance *autoscaling.Instance) bool {
	options := g.attempt.options()
	return instance.ProtectedByOwner() && options.ScaleInProtectedInstances == spec.Ignore ||
		instance.State() == autoscaling.Standby && options.StandbyInstances == spec.Ignore
}

func (g *group) mustGo(instance *autoscaling.Instance) bool {
	return g.stale(instance) && !g.skippable(instance)
}

// unchanged tells whether the instance is from before the change, or from a scale-out that came before the group had the change.
func (g *group) unchanged(instance *autoscaling.Instance) bool {
	return g.predates(instance) || len(g.change.attempts) == 1 && g.stale(instance) && instance.Launched.At.Before(g.pinnedAt)
}

// brought tells whether the change launched the instance, with the attempt's release.
func (g *group) brought(instance *autoscaling.Instance) bool {
	return !g.stale(instance) && !g.predates(instance)
}
