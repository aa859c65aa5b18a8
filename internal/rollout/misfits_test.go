package rollout

import (
	"testing"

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

func TestAShortGroupMayHaveLostMisfitsUnlessItIsKeptFromLaunching(t *testing.T) {
	for want, suspended := range map[bool][]string{true: nil, false: {"Launch"}} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		now.rollout.Narrows, now.group.Desired, now.group.Suspended = true, 2, suspended
		if mayHaveLostMisfits(now) != want {
			t.Errorf("with %q suspended, it is not %t", suspended, want)
		}
	}
}
