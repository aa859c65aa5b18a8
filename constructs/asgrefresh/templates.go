package asgrefresh

import (
	"regexp"
	"strings"
)

// launchData is what we read of a launch template in the group's own stack.
type launchData struct {
	ImageID                          any
	Monitoring                       any
	TagSpecifications                any
	NetworkInterfaces                any
	CapacityReservationSpecification any
}

func (g *graph) launchDataOf(group *node) []launchData {
	var all []launchData
	for _, template := range g.referenced(group, kindLaunchTemplate) {
		all = append(all, convert[launchData](template.properties["launchTemplateData"]))
	}
	return all
}

type image struct {
	// id is the image id as written, or the name of the parameter that holds it.
	id string
	// followsParameter is set when CloudFormation reads the parameter's current value on every deploy.
	followsParameter bool
}

func (i image) resolvedAtLaunch() bool { return strings.HasPrefix(i.id, "resolve:ssm:") }

var parameterVersion = regexp.MustCompile(`:\d+(}})?$`)

func (g *graph) imagesOf(group *node) []image {
	var images []image
	for _, data := range g.launchDataOf(group) {
		if id, literal := data.ImageID.(string); literal {
			images = append(images, image{id, isDynamicReference(id) && !parameterVersion.MatchString(id)})
		}
		for _, id := range mentionsIn(data.ImageID) {
			if parameter := g.parameters[id]; strings.HasPrefix(parameter.Type, "AWS::SSM::Parameter::Value") {
				name := valueOr(parameter.Default, id)
				images = append(images, image{name, !parameterVersion.MatchString(name)})
			}
		}
	}
	return images
}

// instanceTagsOf returns the tags that the group's launch templates give instances. Keys and values are resolved, as JSON.
func (g *graph) instanceTagsOf(group *node) map[string]string {
	type specification struct {
		ResourceType any
		Tags         []struct{ Key, Value any }
	}
	tags := map[string]string{}
	for _, data := range g.launchDataOf(group) {
		// Under a condition they cannot be read, and the group's tags then all count as its own.
		specifications, whole := readAs[[]specification](data.TagSpecifications)
		if !whole {
			continue
		}
		for _, specification := range specifications {
			for _, tag := range specification.Tags {
				if specification.ResourceType == "instance" {
					tags[asJSON(tag.Key)] = asJSON(tag.Value)
				}
			}
		}
	}
	return tags
}
