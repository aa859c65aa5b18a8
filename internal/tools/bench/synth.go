package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/sim/fixture"
)

const (
	webExample = "./examples/web"
	// The web example is close to its target, and single runs vary by more than the gap.
	webRuns, groupRuns = 41, 7
)

// stockShim stands in for our constructor, so that the example's own source builds on the stock group.
//
//go:embed stock_shim.go.txt
var stockShim []byte

// workspace is a temporary folder for real-time measurements.
type workspace string

func inWorkspace(measure func(workspace) ([]row, error)) func() ([]row, error) {
	return func() ([]row, error) {
		dir, err := os.MkdirTemp("", "asgrefresh-bench-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		return measure(workspace(dir))
	}
}

func (w workspace) path(name string) string { return filepath.Join(string(w), name) }

// timed runs a command with more environment, and shows its output only if it fails.
func timed(environment []string, command ...string) (time.Duration, error) {
	process := exec.Command(command[0], command[1:]...)
	process.Env = append(os.Environ(), environment...)
	began := time.Now()
	if output, err := process.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%v: %w\n%s", command, err, output)
	}
	return time.Since(began), nil
}

// synthEnvironment is what the CDK CLI gives an app.
func (w workspace) synthEnvironment(name string) ([]string, error) {
	var settings struct{ Context json.RawMessage }
	text, err := os.ReadFile("cdk.json")
	if err != nil {
		return nil, fmt.Errorf("run it from the root of the checkout: %w", err)
	}
	err = json.Unmarshal(text, &settings)
	return []string{"CDK_OUTDIR=" + w.path(name+".out"), "CDK_CONTEXT_JSON=" + string(settings.Context)}, err
}

// stockOverlay returns the flag that builds the web example on the stock group.
func (w workspace) stockOverlay() (string, error) {
	original, err := filepath.Abs(filepath.Join(webExample, "main.go"))
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	source = regexp.MustCompile(`(?m)^.*/constructs/asgrefresh"\n`).ReplaceAll(source, nil)
	source = append(bytes.ReplaceAll(source, []byte("asgrefresh."), []byte("stock")), stockShim...)
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: w.path("stock.go")}}) // strings always encode
	return "-overlay=" + w.path("overlay.json"), errors.Join(os.WriteFile(w.path("stock.go"), source, 0o644), os.WriteFile(w.path("overlay.json"), overlay, 0o644))
}

// medians takes turns between two apps, so that both meet the same machine. The first turn only warms up.
func (w workspace) medians(runs int, apps [2][]string) (medians [2]time.Duration, err error) {
	var times [2][]time.Duration
	for range runs + 1 {
		for i, command := range apps {
			environment, err := w.synthEnvironment(strconv.Itoa(i))
			if err != nil {
				return medians, err
			}
			took, err := timed(environment, command...)
			if err != nil {
				return medians, err
			}
			times[i] = append(times[i], took)
		}
	}
	for i := range apps {
		medians[i] = slices.Sorted(slices.Values(times[i][1:]))[runs/2]
	}
	return medians, nil
}

func realRatio(figure string, times [2]time.Duration, limit float64) row {
	ratio := times[0].Seconds() / times[1].Seconds()
	compared := row{figure: "* " + figure, ours: fmt.Sprintf("%.1fs (%.2f)", times[0].Seconds(), ratio), baseline: fmt.Sprintf("%.1fs", times[1].Seconds()), met: ratio <= limit}
	if limit > 0 {
		compared.target = fmt.Sprintf("at most %g", limit)
	}
	return compared
}

func warmSynths(w workspace) ([]row, error) {
	overlay, err := w.stockOverlay()
	if err != nil {
		return nil, err
	}
	web, err := w.medians(webRuns, [2][]string{{"go", "run", webExample}, {"go", "run", overlay, webExample}})
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	groups, err := w.medians(groupRuns, [2][]string{{self, "-synth-groups=40"}, {self, "-synth-groups=4"}})
	if err != nil {
		return nil, err
	}
	builds, err := w.countBuilds(self, "-synth-groups=40")
	return []row{
		realRatio("Warm synth of the web example, against the stock group", web, 1.10),
		realRatio("Warm synth of 40 groups, against 4", groups, 10),
		{"* Handler builds for 40 groups", strconv.Itoa(builds), "", "1", builds == 1},
	}, err
}

// countBuilds puts a go on the path that counts its calls.
func (w workspace) countBuilds(command ...string) (int, error) {
	compiler, err := exec.LookPath("go")
	if err != nil {
		return 0, err
	}
	const counter = "#!/bin/sh\necho \"$1\" >>\"$BENCH_CALLS\"\nexec \"$BENCH_GO\" \"$@\"\n"
	if err := os.WriteFile(w.path("go"), []byte(counter), 0o755); err != nil {
		return 0, err
	}
	environment := []string{"CDK_OUTDIR=" + w.path("counted.out"), "BENCH_CALLS=" + w.path("calls"), "BENCH_GO=" + compiler, "PATH=" + string(w) + ":" + os.Getenv("PATH")}
	if _, err := timed(environment, command...); err != nil {
		return 0, err
	}
	calls, err := os.ReadFile(w.path("calls"))
	return bytes.Count(calls, []byte("build\n")), err
}

func synthGroups(count int) {
	app := awscdk.NewApp(nil)
	stack := fixture.NewStack(app, fixture.StackName)
	for i := range count {
		stack.Group(fmt.Sprint("Group", i), stack.Props(), asgrefresh.RefreshOptions{})
	}
	app.Synth(nil)
}

// coldSynth starts each side with an empty build cache. The modules are already downloaded.
func coldSynth(w workspace) ([]row, error) {
	overlay, err := w.stockOverlay()
	if err != nil {
		return nil, err
	}
	var times [2]time.Duration
	for i, command := range [][]string{{"go", "run", webExample}, {"go", "run", overlay, webExample}} {
		environment, err := w.synthEnvironment(strconv.Itoa(i))
		if err != nil {
			return nil, err
		}
		if times[i], err = timed(append(environment, "GOCACHE="+w.path("cache"+strconv.Itoa(i))), command...); err != nil {
			return nil, err
		}
	}
	return []row{realRatio("First synth of the web example, against the stock group", times, 0)}, nil
}
