package asgrefresh_test

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

// digestOfOne is pinned: another hash would replace every fleet that has a trigger.
const digestOfOne = `"6b86b273ff34fce19d6b804eff5a3f57"`

func TestTriggersRideInAGeneratedTemplate(t *testing.T) {
	s := newSite(t, nil)
	s.web(options{Triggers: &map[string]*string{"config": str("1")}}).Rollout().AddTrigger(str("secret"), s.parameter("Version", "String").ValueAsString())
	tpl := synth(t, s.Stack)

	data := tpl.get("WebLaunchTemplate").Properties["LaunchTemplateData"].(map[string]any)
	wantJSON(t, data["TagSpecifications"].([]any)[0], `{"ResourceType": "instance", "Tags": [
		{"Key": "asgrefresh:trigger:config", "Value": `+digestOfOne+`},
		{"Key": "asgrefresh:trigger:secret", "Value": {"Ref": "Version"}},
		{"Key": "Name", "Value": "Stack/Web/LaunchTemplate"}]}`)
	wantJSON(t, tpl.get("WebRollout").Properties["Triggers"], `null`)
}

func TestTriggersLeaveAUsersTemplateAlone(t *testing.T) {
	build := func(triggers map[string]*string) template {
		s := newSite(t, nil)
		s.group("Web", groupProps{LaunchTemplate: s.template("Own")}, options{Triggers: &triggers})
		return synth(t, s.Stack)
	}
	tpl := build(map[string]*string{"config": str("1"), "parameter": str("{{resolve:ssm:/config:3}}")})
	wantJSON(t, tpl.get("WebRollout").Properties["Triggers"], `{"config": `+digestOfOne+`, "parameter": "{{resolve:ssm:/config:3}}"}`)
	wantJSON(t, tpl.get("Own").Properties, plainJSON(build(nil).get("Own").Properties))
}

func TestOrderOfTriggersAndGroupsChangesNothing(t *testing.T) {
	build := func(names ...string) string {
		s := newSite(t, nil)
		for _, id := range names {
			rollout := s.group(id, groupProps{}, options{}).Rollout()
			for _, name := range names {
				rollout.AddTrigger(&name, str(name+*s.Region()))
			}
		}
		return asgrefreshtest.Snapshot(s.Stack)
	}
	if build("a", "b") != build("b", "a") {
		t.Error("the templates differ")
	}
}

func TestGroupOnlyTagsTriggerOnlyWhenAsked(t *testing.T) {
	build := func(optIn bool) any {
		s := newSite(t, nil)
		group := s.web(options{TriggerOnGroupTags: &optIn})
		awscdk.Tags_Of(s.Stack).Add(str("everywhere"), str("1"), nil)
		awscdk.Tags_Of(group).Add(str("Name"), str("web"), &awscdk.TagProps{Priority: num(200)})
		awscdk.Tags_Of(group).Add(str("owner"), str("1"), &awscdk.TagProps{IncludeResourceTypes: &[]*string{str("AWS::AutoScaling::AutoScalingGroup")}})
		return synth(t, s.Stack).get("WebRollout").Properties["Triggers"]
	}
	wantJSON(t, build(true), `{"tag:": "watched", "tag:owner": `+digestOfOne+`}`)
	wantJSON(t, build(false), `null`)
}

func TestInstanceRequirementsAreATrigger(t *testing.T) {
	build := func(cpus func(site) *float64) string {
		s := newSite(t, nil)
		s.group("Web", s.byAttributes(cpus(s)), options{})
		return asJSON(synth(t, s.Stack).get("WebRollout").Properties["Triggers"])
	}
	two, four := build(func(site) *float64 { return num(2) }), build(func(site) *float64 { return num(4) })
	wantText(t, two, "asgrefresh:instance-requirements")
	if two == four {
		t.Errorf("2 and 4 processors both give %s", two)
	}
	wantText(t, build(func(s site) *float64 { return s.parameter("Cpus", "Number").ValueAsNumber() }), `{"Ref":"Cpus"}`)
}

func TestTriggerThroughAnExportIsRefused(t *testing.T) {
	s := newSite(t, nil)
	s.web(options{Triggers: &map[string]*string{"config": awscdk.Fn_ImportValue(str("config-version"))}})
	wantText(t, panicOf(func() { synth(t, s.Stack) }), `Stack/Web: Refresh.Triggers["config"] is a strong reference to another stack`)
}
