package scenario_test

import (
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/autoscaling"
	cfn "github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario"
	"github.com/asgrefresh/asgrefresh/internal/sim/scenario/judge"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestMain(m *testing.M) {
	// Most of the time would otherwise go to collecting the SDK's garbage.
	debug.SetGCPercent(800)
	// The SDK's stacks are deep enough for sampling to cost. -memprofilerate turns it on again.
	runtime.MemProfileRate = 0
	code := m.Run()
	jsii.Close()
	fmt.Print(soak.summary())
	os.Exit(code)
}

type (
	options    = asgrefresh.RefreshOptions
	groupProps = awsautoscaling.AutoScalingGroupProps
)

// Releases that misbehave.
const (
	broken       = "v2 # localcloud: never-healthy"
	unlaunchable = "v2 # localcloud: launch-error"
)

const alarmName = "errors"

var span = fixture.Duration

// webWith synthesizes the usual fleet. Only a test's own goroutine may, since jsii is not safe for several.
func webWith(chosen options, adjust ...func(*groupProps)) fixture.App {
	return fixture.Synth(func(s *fixture.Stack) { s.Web(chosen, adjust...) })
}

func ec2Checks(props *groupProps) { props.HealthChecks = nil }

func addAlarm(s *fixture.Stack, group asgrefresh.RefreshingAutoScalingGroup) {
	metric := awscloudwatch.NewMetric(&awscloudwatch.MetricProps{Namespace: new("Shop"), MetricName: new("Errors")})
	group.Rollout().AddAlarm(metric.CreateAlarm(s.Stack, new("Alarm"), &awscloudwatch.CreateAlarmOptions{
		AlarmName: new(alarmName), Threshold: new(1.0), EvaluationPeriods: new(1.0),
	}))
}

var (
	web        = sync.OnceValue(func() fixture.App { return webWith(options{}) })
	alarmedWeb = sync.OnceValue(func() fixture.App {
		return fixture.Synth(func(s *fixture.Stack) { addAlarm(s, s.Web(options{})) })
	})
	stockWeb = sync.OnceValue(func() fixture.App { return fixture.Synth(func(s *fixture.Stack) { s.Stock(nil) }) })
)

// story is one run of a scenario. It fails the test on any broken promise, and then prints what happened.
type story struct {
	*testing.T
	*scenario.Scenario
	size int
	told strings.Builder
}

var (
	rounds  = flag.Int("rounds", 1, "how many pairs of opposite readings each scenario runs under")
	verbose = flag.Bool("timelines", false, "with -v, print the timelines of scenarios that pass too")
)

// tell runs a scenario under both readings of every unknown. The test's name decides how they are combined.
// With -short it runs under only one of each.
func tell(t *testing.T, scene func(*story)) {
	t.Helper()
	if testing.Short() {
		tellOnce(t, scene)
		return
	}
	for round := range *rounds {
		tellUnder(t, seedOf(t, round), scene)
		tellUnder(t, ^seedOf(t, round), scene)
	}
}

// tellOnce is for a scenario that is long, or that the readings do not touch.
func tellOnce(t *testing.T, scene func(*story)) {
	t.Helper()
	tellUnder(t, seedOf(t, 0), scene)
}

// skipIfShort is for a scenario that takes more than about three seconds.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long; `make test-full` runs it")
	}
}

func seedOf(t *testing.T, round int) uint32 {
	return crc32.ChecksumIEEE([]byte(fmt.Sprint(t.Name(), round)))
}

func tellUnder(t *testing.T, seed uint32, scene func(*story)) {
	t.Helper()
	t.Run(fmt.Sprintf("readings=%d", seed%(1<<sim.ReadingBits)), func(t *testing.T) {
		t.Parallel()
		scene(newStory(t, uint64(seed)))
	})
}

// newStory takes the readings from the seed's low bits.
func newStory(t *testing.T, seed uint64) *story {
	readings := sim.ReadingsOf(seed)
	s := &story{T: t, Scenario: scenario.New(localcloud.Options{Seed: seed, Readings: readings}), size: 4}
	if os.Getenv("HANDLER_LOG") != "" {
		s.Log = t.Output()
	}
	t.Cleanup(func() {
		if t.Failed() || *verbose {
			t.Log("\n" + s.told.String())
		}
	})
	return s
}

// judged ends the test if a promise was broken.
func (s *story) judged(violations ...judge.Violation) {
	s.Helper()
	for _, violation := range violations {
		s.Error("broken promise:", violation)
	}
	if s.Failed() {
		s.FailNow()
	}
}

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// create deploys release v1, and lets the fleet come up.
func (s *story) create(app fixture.App, size int) scenario.Result {
	s.Helper()
	s.size = size
	result := s.green(s.deploy(app, "v1"))
	s.RunFor(10 * time.Minute)
	return result
}

func (s *story) begin(app fixture.App, release string, adjust ...func(*cfn.Deploy)) {
	s.Helper()
	s.Publish(app.Assembly)
	request := app.Deploy(release, s.size)
	for _, change := range adjust {
		change(&request)
	}
	fmt.Fprintf(&s.told, "--- deploy %s\n", release)
	s.must(s.Begin(request))
}

func noRollback(request *cfn.Deploy) { request.DisableRollback = true }

func (s *story) deploy(app fixture.App, release string, adjust ...func(*cfn.Deploy)) scenario.Result {
	s.Helper()
	s.begin(app, release, adjust...)
	return s.finish()
}

func (s *story) finish() scenario.Result {
	s.Helper()
	result := s.Finish()
	const shown = 150
	if timeline := result.Timeline; len(timeline) > shown {
		fmt.Fprintf(&s.told, "%s...\n%s", timeline[:shown/2], timeline[len(timeline)-shown/2:])
	} else {
		s.told.WriteString(timeline.String())
	}
	s.judged(result.Violations...)
	return result
}

// until runs the clock to a point in a deploy.
func (s *story) until(what string, reached func() bool) {
	s.Helper()
	if !s.RunUntil(func() bool { return reached() || !s.CloudFormation.Busy() }, 48*time.Hour) || !reached() {
		s.finish()
		s.Fatalf("never reached: %s", what)
	}
}

func (s *story) untilServing(release string, count int) {
	s.Helper()
	s.until(fmt.Sprintf("%d of %s serve", count, release), func() bool { return len(s.serving(release)) >= count })
}

func (s *story) untilRefreshing() {
	s.Helper()
	s.until("a refresh runs", func() bool {
		refresh := s.group().ActiveRefresh()
		return refresh != nil && refresh.Status() == autoscaling.InProgress
	})
}

// group is the newest one.
func (s *story) group() *autoscaling.Group {
	groups := s.AutoScaling.Groups()
	return groups[len(groups)-1]
}

func releaseOf(instance *autoscaling.Instance) string {
	_, after, _ := strings.Cut(instance.Launch.UserData, "serve ")
	return cmp.Or(append(strings.Fields(after), "")[0], "none")
}

func (s *story) serving(release string) []*autoscaling.Instance {
	return slices.DeleteFunc(s.group().Instances(), func(i *autoscaling.Instance) bool { return !i.Serves() || releaseOf(i) != release })
}

func (s *story) status(result scenario.Result, want cfn.Status) scenario.Result {
	s.Helper()
	if result.Status != want {
		s.Fatalf("the stack is %s, want %s: %s", result.Status, want, result.Reason)
	}
	return result
}

func (s *story) green(result scenario.Result) scenario.Result {
	s.Helper()
	if !result.Status.Green() {
		s.Fatalf("the stack is %q, want it green: %s", result.Status, result.Reason)
	}
	return result
}

// rolledBack expects a rollback, for a reason that has all the given parts.
func (s *story) rolledBack(result scenario.Result, code spec.Code, parts ...string) scenario.Result {
	s.Helper()
	s.status(result, cfn.UpdateRollbackComplete)
	s.mentions(result.Reason, append(parts, string(code))...)
	return result
}

func (s *story) mentions(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%q is missing from: %s", part, text)
		}
	}
}

func (s *story) releases() map[string]int {
	counts := map[string]int{}
	for _, instance := range s.group().Instances() {
		counts[releaseOf(instance)]++
	}
	return counts
}

// runs expects every instance, warm pool included, on one release, and the whole capacity serving soon.
func (s *story) runs(release string) {
	s.Helper()
	counts := s.releases()
	if got := slices.Sorted(maps.Keys(counts)); len(got) > 1 || len(got) == 1 && got[0] != release {
		s.Errorf("the fleet runs %v, want only %s", counts, release)
	}
	if !s.RunUntil(func() bool { return s.group().Serving() >= s.group().Desired() }, 15*time.Minute) {
		s.Errorf("%d of %d serve", s.group().Serving(), s.group().Desired())
	}
}

func only(result scenario.Result) scenario.GroupResult { return result.Groups[len(result.Groups)-1] }

// replaced leaves out a launch that the handler called off after a checkpoint that did not hold, which only some readings allow.
func (s *story) replaced(result scenario.Result, want int) {
	s.Helper()
	overruns := s.World.Readings.Checkpoint == sim.CheckpointDoesNotStop || s.World.Readings.Checkpoint == sim.CheckpointOfOwnReplacements
	calledOff := func(i *autoscaling.Instance) bool {
		by := i.Launched.Refresh
		return overruns && by != nil && len(by.Preferences.CheckpointPercentages) > 0 && i.Ended.ByFunction && i.Ended.At.Sub(i.Launched.At) < time.Minute
	}
	if got := len(slices.DeleteFunc(slices.Clone(only(result).Replaced), calledOff)); got != want {
		s.Errorf("%d instances were replaced, want %d", got, want)
	}
}

func (s *story) servedAtLeast(result scenario.Result, want int) {
	s.Helper()
	if got := only(result).LowestServing; got < want {
		s.Errorf("only %d served at one point, want at least %d", got, want)
	}
}

// lostAtMost is servedAtLeast for a group that is also scaled in.
func (s *story) lostAtMost(result scenario.Result, want int) {
	s.Helper()
	if got := only(result).Lost; got > want {
		s.Errorf("%d of the serving capacity was missing at one point, want at most %d", got, want)
	}
}

func (s *story) within(what string, took, limit time.Duration) {
	s.Helper()
	if took > limit {
		s.Errorf("%s took %s of virtual time, want at most %s", what, took, limit)
	}
}

func (s *story) outcome(result scenario.Result, want spec.Outcome, notes ...string) {
	s.Helper()
	data := only(s.green(result)).Data
	if got := data[spec.AttrOutcome]; got != string(want) {
		s.Errorf("the outcome is %q, want %s", got, want)
	}
	s.mentions(data[spec.AttrNotes], notes...)
}

func (s *story) keeps(instances []*autoscaling.Instance) {
	s.Helper()
	for _, instance := range instances {
		if instance.Leaving() {
			s.Errorf("%s is gone", instance.ID)
		}
	}
}
