// Package layering_test enforces which package may import which.
package layering_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Patterns match import paths, with this module's own written as ./path.
var rules = []struct {
	packages, why string
	// Exactly one is set. Both apply to indirect imports too, and never to the standard library.
	only, never string
}{
	{packages: `^\./(internal/spec|customresource/gate)$`, only: `^$`, why: "stored formats and gate types need only the standard library"},
	{packages: `^\./internal/cdkout$`, only: `^$`, why: "the command and the local cloud share only the CDK's file format"},
	{packages: `^\./internal/fleet$`, only: `^\./internal/spec$`, why: "what is stale is decided without I/O"},
	{packages: `^\./internal/rollout/legs$`, only: `^\./internal/spec$`, why: "CloudFormation's protocol knows nothing of instances"},
	{packages: `^\./internal/rollout/health$`, only: `^\./internal/(spec|fleet)$`, why: "detectors know nothing of states or requests"},
	{packages: `^\./internal/rollout/compare$`, only: `^\./internal/(spec|fleet)$|^gonum\.org/`, why: "a metric's judgement is a pure function"},
	{packages: `^\./internal/rollout$`, only: `^\./(internal/(spec|fleet|rollout/\w+)|customresource/gate)$|^gonum\.org/`, why: "decisions are pure"},
	{packages: `^\./internal/aws/`, never: `^\./internal/rollout`, why: "reads and calls decide nothing"},
	{packages: `^\./constructs/asgrefresh$`, never: `aws-sdk-go|smithy|aws-lambda-go|^\./internal/(sim|aws)/`, why: "a user's app compiles neither the SDK nor the local cloud"},
	{packages: `^\./(customresource|cmd/asgrefresh|internal/aws/)`, never: `aws-cdk-go|jsii|^\./(constructs|internal/sim/)`, why: "what runs against AWS knows neither the CDK nor the local cloud"},
	{packages: `^\./customresource`, never: `aws-sdk-go-v2/(config|service/ec2)$`, why: "a user's first synth compiles the handler, and these would double its time"},
	{packages: `^\./internal/sim/localcloud`, never: `^\./(cmd|constructs|customresource|examples|internal/(spec|fleet|rollout|aws|sim/scenario))`, why: "the local cloud is written from AWS's behaviour, not from the product"},
	{packages: `^\./internal/tools/(account|awscheck/check)$`, never: `^\./(customresource|internal/(sim|fleet|rollout|aws))`, why: "the check learns only from what AWS's APIs answer"},
	{packages: `^\./internal/sim/scenario/judge$`, never: `^\./(customresource|internal/(fleet|rollout|aws))`, why: "the judge shares no reasoning with the product"},
}

func goList(t *testing.T, arguments ...string) []string {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, arguments...)...)
	command.Dir = "../../.."
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go list %v: %v", arguments, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportRules(t *testing.T) {
	module := goList(t, "-m")[0]
	packages := goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for _, rule := range rules {
		governed, applied := regexp.MustCompile(rule.packages), false
		pattern := regexp.MustCompile(rule.only + rule.never)
		for _, line := range packages {
			paths := strings.Fields(strings.ReplaceAll(line, module, "."))
			if !governed.MatchString(paths[0]) {
				continue
			}
			applied = true
			for _, path := range paths[1:] {
				first, _, _ := strings.Cut(path, "/")
				if strings.Contains(first, ".") && pattern.MatchString(path) == (rule.never != "") {
					t.Errorf("%s depends on %s, but %s", paths[0], path, rule.why)
				}
			}
		}
		if !applied {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
}

func TestAUsersAppNeedsNoCgo(t *testing.T) {
	t.Setenv("CGO_ENABLED", "1")
	imported := goList(t, "-deps", "./constructs/asgrefresh")
	// net needs cgo only on some systems, so it is named too.
	for _, path := range []string{"net", "runtime/cgo"} {
		if slices.Contains(imported, path) {
			t.Errorf("the constructs depend on %s, which brings cgo into each synth's `go run`", path)
		}
	}
}

func TestDecisionsDoNoIOAndReadNoClock(t *testing.T) {
	for _, dir := range []string{"./internal/rollout/...", "./internal/fleet"} {
		for _, path := range goList(t, "-f", `{{join .Imports "\n"}}`, dir) {
			if regexp.MustCompile(`^(os|net|io|log|context|math/rand|crypto/rand)\b`).MatchString(path) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
		forbid(t, dir, `time\.(Now|Since|Until|Sleep|After|NewTimer)\(`)
	}
}

func TestOnlyTransitionsWriteARolloutsState(t *testing.T) {
	const field = `\b(r|rollout|Rollout)\.(Progress|Phase|StepIndex|Outcome|Watch\.(DriftSince|ProgressAt))\b`
	forbid(t, "./internal/rollout/...", `&[\w.]*`+field+`|(?m)^\s*(if )?([\w.]+, )*[\w.]*`+field+`[\w., ]*( [-+]?=|\+\+|--)[^=]`, "transitions.go")
}

func TestTheHandlerKnowsNoPhase(t *testing.T) { forbid(t, "./customresource", `\.Phase\b`) }

func TestTheHandlerNeverSleeps(t *testing.T) {
	for _, dir := range []string{"./customresource", "./internal/aws/fleetapi", "./internal/aws/store"} {
		forbid(t, dir, `time\.(Sleep|After|NewTimer|NewTicker)\(`)
	}
}

func TestTheJudgeNeverReadsTheRecord(t *testing.T) {
	forbid(t, "./internal/sim/scenario/judge", `DynamoDB|spec\.(Decode)?(Record|Rollout)\b`)
}

func forbid(t *testing.T, dir, pattern string, except ...string) {
	t.Helper()
	for _, path := range goList(t, "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, dir) {
		if path == "" || slices.Contains(except, filepath.Base(path)) {
			continue
		}
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if found := regexp.MustCompile(pattern).Find(source); found != nil {
			t.Errorf("%s has %q", path, found)
		}
	}
}
