package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Target is what the group's saved settings would launch.
// Records hold a digest of its JSON, so a key that is added, renamed or moved would make every running rollout look changed.
type Target struct {
	// Choices is empty for a launch configuration.
	Choices             []Choice `json:"Choices"`
	LaunchConfiguration string   `json:"LaunchConfiguration"`
	AttributeBased      bool     `json:"AttributeBased"`
	Subnets             []string `json:"Subnets"`
	PlacementGroup      string   `json:"PlacementGroup"`
}

// Choice is one kind of instance that a group may launch. An empty type or image is the template's own.
type Choice struct {
	Template     spec.Template `json:"Template"`
	InstanceType string        `json:"InstanceType"`
	ImageID      string        `json:"ImageID"`
}

// Templates lists the target's launch template versions.
func (t Target) Templates() []spec.Template {
	var templates []spec.Template
	for _, choice := range t.Choices {
		if !Pins(templates, choice.Template) {
			templates = append(templates, choice.Template)
		}
	}
	return templates
}

// PinnedTo tells whether the group launches only the versions that the template names.
func (t Target) PinnedTo(launch spec.Launch) bool {
	return len(t.Choices) > 0 && !slices.ContainsFunc(t.Choices, func(choice Choice) bool {
		return !Pins(launch.Templates, choice.Template)
	})
}

// Shows tells whether the group has all the launch settings that the template gives it.
func (t Target) Shows(launch spec.Launch) bool {
	own := t.Launch()
	return t.PinnedTo(launch) && sameSet(own.InstanceTypes, launch.InstanceTypes) && sameSet(own.Images, launch.Images) &&
		t.PlacementGroup == launch.PlacementGroup && (len(launch.Subnets) == 0 || sameSet(t.Subnets, launch.Subnets))
}

// Launch is the target as a template would give it.
func (t Target) Launch() spec.Launch {
	launch := spec.Launch{Templates: t.Templates(), Subnets: t.Subnets, PlacementGroup: t.PlacementGroup}
	for _, choice := range t.Choices {
		if choice.InstanceType != "" {
			launch.InstanceTypes = append(launch.InstanceTypes, choice.InstanceType)
		}
		if choice.ImageID != "" {
			launch.Images = append(launch.Images, choice.ImageID)
		}
	}
	return launch
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

// Pins tells whether a list has the version.
func Pins(templates []spec.Template, template spec.Template) bool {
	return slices.ContainsFunc(templates, func(other spec.Template) bool { return sameVersion(other, template) })
}

func sameVersion(a, b spec.Template) bool {
	if a.ID != "" && b.ID != "" {
		return a.ID == b.ID && a.Version == b.Version
	}
	return a.Name != "" && a.Name == b.Name && a.Version == b.Version
}

// VersionKey is a launch template version's key in Observation.Versions.
func VersionKey(template spec.Template) string {
	return cmp.Or(template.ID, template.Name) + ":" + template.Version
}

// Digest is a short, stable hash of plain data.
func Digest(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("digest of %T: %v", value, err))
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
