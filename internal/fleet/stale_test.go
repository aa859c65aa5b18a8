package fleet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// Version 1 differs from version 2 in its user data alone.
var versions = map[string]spec.LaunchData{
	"lt-1:1": {ImageID: "ami-1", InstanceType: "small", FieldDigests: map[string]string{"imageId": "1", "userData": "1"}},
	"lt-1:2": {ImageID: "ami-1", InstanceType: "small", FieldDigests: map[string]string{"imageId": "1", "userData": "2"}},
	"lt-1:3": {ImageID: "resolve:ssm:/images/web"},
	"lt-1:4": {FieldDigests: map[string]string{"placement": "1"}},
}

func launching(choices ...Choice) Target { return Target{Choices: choices} }

func ofType(n, kind string) Choice { return Choice{Template: version(n), InstanceType: kind} }

func running(n, kind string) Instance { return Instance{Template: version(n), Type: kind} }

func TestWhyAnInstanceDoesNotFitTheGroup(t *testing.T) {
	type kinds = []spec.ReasonKind
	plain := launching(ofType("2", ""))
	placed := func(n, group string) Instance {
		return Instance{Template: version(n), Type: "small", Details: &Details{Subnet: "subnet-a", PlacementGroup: group}}
	}
	for name, test := range map[string]struct {
		target   Target
		instance Instance
		want     kinds
	}{
		"the template's type":              {plain, running("2", "small"), nil},
		"only the setting that differs":    {plain, running("1", "small"), kinds{spec.ReasonUserData}},
		"an override that was removed":     {plain, running("2", "large"), kinds{spec.ReasonInstanceType}},
		"the same, and stale anyway":       {plain, running("1", "large"), kinds{spec.ReasonUserData}},
		"a template that names no type":    {launching(ofType("4", "")), running("4", "large"), nil},
		"types chosen by their attributes": {Target{Choices: plain.Choices, AttributeBased: true}, running("2", "large"), nil},
		"a listed type":                    {launching(ofType("2", "medium"), ofType("2", "large")), running("2", "large"), nil},
		"an unlisted type":                 {launching(ofType("2", "large")), running("2", "small"), kinds{spec.ReasonTypeUnlisted}},
		"the closest choice":               {launching(ofType("2", "medium"), ofType("2", "large")), running("1", "large"), kinds{spec.ReasonUserData}},
		"the first of two as close":        {launching(ofType("2", "large"), ofType("1", "medium")), running("1", "large"), kinds{spec.ReasonUserData}},
		"an override's image":              {launching(Choice{Template: version("2"), ImageID: "ami-1"}), running("2", "small"), nil},
		"another override's image":         {launching(Choice{Template: version("2"), ImageID: "ami-2"}), running("2", "small"), kinds{spec.ReasonOverrideImage}},
		"the launch configuration":         {Target{LaunchConfiguration: "a"}, Instance{LaunchConfiguration: "a"}, nil},
		"another launch configuration":     {Target{LaunchConfiguration: "b"}, Instance{LaunchConfiguration: "a"}, kinds{spec.ReasonLaunchConfiguration}},
		"a group that names no subnets":    {plain, placed("2", ""), nil},
		"the group's placement":            {Target{Choices: plain.Choices, PlacementGroup: "rack"}, placed("2", "rack"), nil},
		"outside the group's placement":    {Target{Choices: plain.Choices, PlacementGroup: "rack"}, placed("2", ""), kinds{spec.ReasonPlacement}},
		"the template's placement":         {launching(ofType("4", "")), placed("4", "rack"), nil},
	} {
		var got kinds
		for _, reason := range (Standard{Target: test.target, Versions: versions}).Stale(test.instance) {
			got = append(got, reason.Kind)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestSkipMatchingMustReachEveryOutgoingInstance(t *testing.T) {
	for name, test := range map[string]struct {
		target   Target
		outgoing Instance
		want     bool
	}{
		"another version":             {launching(ofType("2", "")), running("1", "small"), true},
		"a type that is not listed":   {launching(ofType("2", "large")), running("2", "small"), true},
		"the same version":            {launching(ofType("2", "")), running("2", "small"), false},
		"the same version and type":   {launching(ofType("2", "small")), running("2", "small"), false},
		"a launch configuration":      {Target{LaunchConfiguration: "a"}, running("1", "small"), false},
		"attribute-based types":       {Target{Choices: []Choice{ofType("2", "")}, AttributeBased: true}, running("1", "small"), false},
		"an image resolved at launch": {launching(ofType("3", "")), running("1", "small"), false},
	} {
		if got := (Standard{Target: test.target, Versions: versions}).AllowsSkipMatching(Instances{test.outgoing}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAReleaseIsTheSameWithNoTriggersAndWithOnlyTheGroupsTags(t *testing.T) {
	standard := Standard{Target: launching(ofType("2", "")), Versions: versions}
	if none, tags := standard.ReleaseDigest(nil), standard.ReleaseDigest(map[string]string{spec.GroupTagPrefix + "team": "web"}); none != tags {
		t.Errorf("the digests are %s and %s", none, tags)
	}
}

func TestASurveyKeepsOnlyTheFirstReasons(t *testing.T) {
	group := &Group{}
	for n := range 2 * maxReasons {
		group.Instances = append(group.Instances, running("2", fmt.Sprint("type", n)))
	}
	survey := SurveyOf(group, Wishes{
		Standard: Standard{Target: launching(ofType("2", "")), Versions: versions},
		Unwanted: func(_ Instance, stale bool) bool { return stale },
	})
	if len(survey.Outgoing) != 2*maxReasons || len(survey.Reasons) != maxReasons {
		t.Errorf("%d instances go, for %d reasons", len(survey.Outgoing), len(survey.Reasons))
	}
}

func TestPinnedDataIsTheSameVersionOrOneKnownToBeEqual(t *testing.T) {
	known := map[string]spec.LaunchData{"lt-1:1": versions["lt-1:1"], "lt-1:2": versions["lt-1:2"], "lt-1:5": versions["lt-1:2"]}
	for _, test := range []struct {
		pinned, runs string
		want         bool
	}{{"2", "5", true}, {"2", "1", false}, {"8", "8", true}, {"8", "9", false}} {
		if got := (Standard{Target: launching(ofType(test.pinned, "")), Versions: known}).HasPinnedData(running(test.runs, "")); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
