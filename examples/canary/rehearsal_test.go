package main

import (
	"testing"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
	"github.com/asgrefresh/asgrefresh/customresource/gate"
)

func rehearse(t *testing.T, name string, release asgrefreshtest.Release) asgrefreshtest.Rehearsal {
	t.Helper()
	got, err := asgrefreshtest.Rehearse(newStack(asgrefreshtest.NewApp(nil), "v1"), newStack(asgrefreshtest.NewApp(nil), name), release)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestGoodReleasePassesEveryStep(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{})
	if got.Outcome != asgrefreshtest.Succeeded || got.Replaced != 6 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}

func refusing(refused string) func(string, gate.Event) gate.Answer {
	return func(name string, _ gate.Event) gate.Answer {
		if name == refused {
			return gate.Answer{Verdict: gate.Fail}
		}
		return gate.Answer{Verdict: gate.Pass}
	}
}

func TestFailedSmokeTestReachesOneInstance(t *testing.T) {
	got := rehearse(t, "broken", asgrefreshtest.Release{Gate: refusing("smoke")})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 1 || got.LowestServing < 6 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}

func TestRejectionReachesHalfTheFleet(t *testing.T) {
	got := rehearse(t, "v2", asgrefreshtest.Release{Gate: refusing("sign-off")})
	if got.Outcome != asgrefreshtest.RolledBack || got.Replaced != 3 {
		t.Errorf("%s with %+v\n%s", got.Outcome, got.Groups, got.Timeline)
	}
}
