package rollout

import (
	"slices"
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestWhichChangesCanLeaveAMisfit(t *testing.T) {
	types := func(names ...string) spec.Launch { return spec.Launch{InstanceTypes: names} }
	placed := func(name string) spec.Launch { return spec.Launch{PlacementGroup: name} }
	for _, c := range []struct {
		name      string
		old, next spec.Launch
		want      bool
	}{
		{"nothing", types(), types(), false},
		{"a type more", types("a"), types("a", "b"), false},
		{"a type less", types("a", "b"), types("a"), true},
		{"the first override", types(), types("a"), true},
		{"the last override", types("a"), types(), true},
		{"another placement group", placed("a"), placed("b"), true},
		{"the same one", placed("a"), placed("a"), false},
		{"none any more", placed("a"), placed(""), false},
	} {
		if got := narrows(c.old, c.next); got != c.want {
			t.Errorf("%s: %t, want %t", c.name, got, c.want)
		}
	}
}

func TestAShortGroupMayHaveLostMisfitsUnlessChurnExplainsIt(t *testing.T) {
	for _, test := range []struct {
		missing         int
		drains, mayHave bool
	}{{1, false, false}, {2, false, true}, {1, true, true}, {0, true, false}} {
		now := looking(rolling(), 0, launchingTwo(slices.Repeat([]fleet.Instance{host("2")}, 20)...))
		if now.rollout.Narrows, now.group.Desired = true, 20+test.missing; test.drains {
			now.Draining = fleet.Instances{host("1", leaving)}
		}
		if mayHaveLostMisfits(now) != test.mayHave {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}

func TestTypesThatDidNotPassMustPassWhenTheyComeAgain(t *testing.T) {
	for name, test := range map[string]struct {
		release                               string
		pinned, other, narrows, passes, again bool
	}{
		"the same ones":                {release: "2", again: true},
		"others that rule some out":    {release: "2", other: true, narrows: true, again: true},
		"others that rule none out":    {release: "2", other: true},
		"a rollout has passed since":   {release: "2", narrows: true, passes: true},
		"the stack had them already":   {release: "2", narrows: true, pinned: true},
		"they came with a new release": {release: "3", narrows: true},
	} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		known := now.ledger()
		if known.pass("2", start); test.pinned {
			known.PinnedShapeDigest = shapeOf(now.group.Target)
		}
		if known.tryShape(test.release, now.group.Target); test.passes {
			known.pass("2", start)
		}
		if now.rollout.Narrows = test.narrows; test.other {
			now.group.Target.PlacementGroup = "other"
		}
		if triesAgain(now) != test.again {
			t.Errorf("%s: it is not %t", name, test.again)
		}
	}
}
