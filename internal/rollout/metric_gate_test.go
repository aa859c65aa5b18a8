package rollout

import (
	"strings"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func comparing(reportOnly spec.Flag) spec.Gate {
	return spec.Gate{Name: "cpu", Metric: &spec.MetricGate{ReportOnly: reportOnly, Metrics: []spec.Metric{{Name: "CPU", AllowedPercent: 20}}}}
}

func TestABaselineHasOnlyWhatNoFailedDeployLaunched(t *testing.T) {
	record := rolling()
	record.Releases = []spec.Verdict{{ReleaseDigest: "3", Result: spec.ResultFailed, FailedAs: []spec.Template{version("3")}}}
	record.Change.BeforeFreeze = []spec.FrozenDeploy{frozenAfter("4", start.Add(-time.Hour))}
	record.Change.Templates = []spec.Template{version("5"), version("2")}
	now := looking(record, 0, launchingTwo(host("1"), host("3"), host("4", launched(-time.Minute)), host("5", launched(0))))
	if got := now.view().baseline(*comparing(false).Metric).String(); got != "i-1" {
		t.Errorf("it is %s", got)
	}
}

func TestWhereBlameIsAGuessABaselineMustBeMostOfTheOldFleet(t *testing.T) {
	spared, blamed := host("1"), host("3")
	for name, test := range map[string]struct {
		change func(*tick)
		want   int
	}{
		"half are spared":     {func(*tick) {}, 0},
		"most are":            {func(now *tick) { now.Outgoing = now.Outgoing[:3] }, 2},
		"the freeze is noted": {func(now *tick) { now.record.FrozenOver = &spec.FrozenOver{} }, 2},
		"nothing is frozen":   {func(now *tick) { now.record.PinIsFrozen = false }, 2},
		"the gate would pass without one": {func(now *tick) {
			now.ledger().pass("2", start)
			now.ledger().describe("2", now.Standard, true)
		}, 2},
	} {
		now := looking(rolling(), 0, launchingTwo(spared, spared, blamed, blamed))
		now.count()
		now.rollout.ReleaseDigest, now.record.PinnedDigest, now.record.PinIsFrozen = "2", "frozen", true
		now.record.Releases = []spec.Verdict{{ReleaseDigest: "3", FailedAs: []spec.Template{version("3")}}}
		test.change(now)
		if got := now.view().baseline(*comparing(false).Metric); len(got) != test.want {
			t.Errorf("%s: it is %q", name, got)
		}
	}
}

func TestARetryCreditsTimeServedOnlyToTheInstancesThatItFoundServing(t *testing.T) {
	for _, test := range []struct{ reached, served, want time.Duration }{
		{-time.Hour, 59 * time.Second, -time.Hour}, {-time.Hour, time.Minute, time.Minute}, {50 * time.Second, 10 * time.Second, 10 * time.Second},
	} {
		now := looking(rolling(), time.Hour, launchingTwo(host("2")))
		now.rollout.Progress.ReachedAt = start.Add(test.reached)
		now.rollout.Watch.Served = map[string]spec.Offset{"i-1": spec.OffsetOf(start.Add(test.served), start)}
		if got := servingSince(now, now.group.Instances[0]).Sub(start); got != test.want {
			t.Errorf("%+v: it has served since %s", test, got)
		}
	}
}

func TestAPlanIsRefusedOnlyIfAGateIsSureToLackOldInstances(t *testing.T) {
	old, failed := host("1"), host("5", launched(0))
	for name, test := range map[string]struct {
		instances fleet.Instances
		step      int
		fix       string
	}{
		"the steps leave too few":         {fleet.Instances{old, old, old, old}, 0, "give each metric a Limit"},
		"the same, on a retry":            {fleet.Instances{old, old, old, old}, 1, "give each metric a Limit"},
		"some are from a failed deploy":   {fleet.Instances{old, old, failed, failed, failed, failed}, 0, "the others may be from a deploy that failed, and no earlier pass"},
		"a new one may fill a step":       {fleet.Instances{old, old, host("1", protected), host("2")}, 0, ""},
		"the steps leave just sufficient": {fleet.Instances{old, old, old, old, old, old}, 0, ""},
	} {
		record := rolling()
		record.Change.Templates = []spec.Template{version("5"), version("2")}
		r := record.Rollout
		r.Options.ScaleInProtectedInstances, r.ReleaseDigest, r.StepIndex = spec.Ignore, "2", test.step
		r.Steps = []spec.Step{{Percent: 1}, {Percent: 50, Gates: []spec.Gate{comparing(false)}}, {Percent: 100}}
		now := looking(record, 0, launchingTwo(test.instances...))
		now.count()
		if failure := now.view().cannotCompare(); (failure != nil) != (test.fix != "") || failure != nil && !strings.HasPrefix(failure.Fix, test.fix) {
			t.Errorf("%s: %+v", name, failure)
		}
	}
}

func TestAFleetFromAFailedDeployIsToldToGoBackIfAReleaseHasPassed(t *testing.T) {
	record, failed := rolling(), host("5", launched(0))
	record.Change.Templates, record.Releases = []spec.Template{version("5")}, []spec.Verdict{verdictOn("1", spec.ResultPassed)}
	record.Rollout.Steps = []spec.Step{{Percent: 1, Gates: []spec.Gate{comparing(false)}}, {Percent: 100}}
	now := looking(record, 0, launchingTwo(failed, failed, failed, failed))
	now.count()
	if failure := now.view().cannotCompare(); failure == nil || !strings.Contains(failure.Fix, "go back to the last good release") {
		t.Errorf("got %+v", failure)
	}
}

func TestAResumedRolloutIsRefusedOnlyForTheGatesAhead(t *testing.T) {
	gated := []spec.Gate{comparing(true), comparing(false)}
	for refused, steps := range map[bool][]spec.Step{
		true:  {{Percent: 1}, {Percent: 50, Gates: gated}, {Percent: 100}},
		false: {{Percent: 1, Gates: gated}, {Percent: 50}, {Percent: 100}},
	} {
		record := rolling()
		record.Rollout.Steps, record.Rollout.StepIndex = steps, 1
		now := looking(record, 0, launchingTwo(host("1"), host("1"), host("2")))
		now.count()
		if failure := now.view().cannotCompare(); (failure != nil) != refused {
			t.Errorf("%+v: got %+v", steps, failure)
		}
	}
}

func TestAGateThatOnlyReportsListsItsFindingsUnlessSeveralAreFine(t *testing.T) {
	fine, worse := spec.Finding{Result: spec.MetricFine, Summary: "fine"}, spec.Finding{Result: spec.MetricWorse, Summary: "worse"}
	for _, test := range []struct {
		reportOnly spec.Flag
		findings   []spec.Finding
		want       string
	}{
		{true, []spec.Finding{fine}, "gate cpu only reports, and would have passed the release at step 1: fine"},
		{true, []spec.Finding{fine, fine}, "gate cpu only reports, and would have passed the release at step 1; `asgrefresh explain` has the figures"},
		{true, []spec.Finding{worse, fine, worse}, "gate cpu only reports, and would have FAILED the release at step 1: worse; worse"},
		{false, []spec.Finding{fine, fine}, ""},
	} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		if passed := conclude(now, comparing(test.reportOnly), spec.Analysis{Findings: test.findings}); !passed || strings.Join(now.rollout.Notes, "") != test.want {
			t.Errorf("%+v: it passed %t, and notes %q", test, passed, now.rollout.Notes)
		}
	}
}

func TestAGateSkipsComparingOnlyForAReleaseThatTheStackHadAlready(t *testing.T) {
	type change func(*spec.Record, string)
	createdEmpty := func(result spec.Result, pinned string, sameShape bool) change {
		return func(record *spec.Record, shape string) {
			record.AcceptedDigest, record.PinnedDigest, record.Rollout.ToReplace = "2", pinned, 1
			record.Releases = []spec.Verdict{{ReleaseDigest: "2", Result: result, EmptyShapeDigest: map[bool]string{true: shape}[sameShape]}}
		}
	}
	for name, test := range map[string]struct {
		change
		want bool
	}{
		"the group is adopted":        {func(record *spec.Record, _ string) { record.Rollout.Adopting = true }, true},
		"it is renamed":               {func(record *spec.Record, _ string) { record.Rollout.GroupReplaced = true }, true},
		"the release is new":          {func(*spec.Record, string) {}, false},
		"it was created empty":        {createdEmpty(spec.ResultPassed, "2", true), true},
		"on other types":              {createdEmpty(spec.ResultPassed, "2", false), false},
		"and the release then failed": {createdEmpty(spec.ResultFailed, "2", true), false},
		"and another came between":    {createdEmpty(spec.ResultPassed, "3", true), false},
	} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		now.rollout.ReleaseDigest, now.rollout.Adopting = "2", false
		if test.change(now.record, shapeOf(now.group.Target)); now.view().maySkipComparing(*comparing(false).Metric) != test.want {
			t.Errorf("%s: it is not %t", name, test.want)
		}
	}
}

func TestAGateThatAnAttemptHasTakenOldInstancesFromStillCompares(t *testing.T) {
	for _, test := range []struct {
		drops       []string
		open, skips bool
	}{{[]string{"a"}, false, true}, {[]string{"a"}, true, false}, {nil, false, false}} {
		now := looking(rolling(), 0, launchingTwo(host("2")))
		now.rollout.ReleaseDigest, now.record.PinnedDigest, now.rollout.Drops = "2", "2", test.drops
		now.record.Change.RefreshStarted, now.record.Change.Open = true, test.open
		if now.view().maySkipComparing(*comparing(false).Metric) != test.skips {
			t.Errorf("%+v gives the opposite", test)
		}
	}
}

func TestAStepThatAScaleInFilledIsJudgedOnAWindowAfterIt(t *testing.T) {
	for name, test := range map[string]struct {
		found         *spec.Health
		reached, want time.Duration
	}{
		"the group has shrunk":     {&spec.Health{Desired: 2}, 20 * time.Minute, 20 * time.Minute},
		"before the instance came": {&spec.Health{Desired: 2}, 5 * time.Minute, 10 * time.Minute},
		"it has not":               {&spec.Health{Desired: 1}, 20 * time.Minute, 10 * time.Minute},
		"its size was not noted":   {nil, 20 * time.Minute, 10 * time.Minute},
	} {
		now := looking(rolling(), time.Hour, launchingTwo(host("2")))
		now.rollout.Watch.Served = map[string]spec.Offset{"i-1": spec.OffsetOf(start.Add(10*time.Minute), start)}
		now.record.Change.Found, now.rollout.Progress.ReachedAt = test.found, start.Add(test.reached)
		if got := windowDue(now, spec.MetricGate{Period: 60}).Sub(start); got != test.want {
			t.Errorf("%s: it begins after %s", name, got)
		}
	}
}
