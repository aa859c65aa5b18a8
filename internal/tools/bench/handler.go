package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/cloudformation"
)

const (
	// emulator is where `make bench` installs the Lambda runtime interface emulator.
	emulator = ".tools/bin/aws-lambda-rie"
	startups = 11
	megabyte = 1e6
)

func handlerFootprint(w workspace) ([]row, error) {
	zipped, err := w.zipSize()
	if err != nil {
		return nil, err
	}
	binary := w.path("bootstrap")
	if _, err := timed([]string{"CGO_ENABLED=0"}, "go", "build", "-ldflags=-s -w", "-tags=lambda.norpc", "-o", binary, "./customresource/bootstrap"); err != nil {
		return nil, err
	}
	var times []time.Duration
	for range startups {
		took, err := startUp(binary)
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	startup := times[startups/2]
	memory, err := w.peakMemory(binary, 5000)
	return []row{
		{"* Handler zip", fmt.Sprintf("%.1f MB", float64(zipped)/megabyte), "", "6 MB", zipped <= 6*megabyte},
		{"* Handler start-up and first answer under the Lambda emulator", startup.Round(time.Millisecond).String(), "", "50ms", startup <= 50*time.Millisecond},
		{"* Handler's peak memory in a rollout of 5,000 instances, with protection", fmt.Sprintf("%.0f MB", float64(memory)/megabyte), "", "100 MB", memory <= 100*megabyte},
	}, err
}

// zipSize measures the very asset that the web example ships.
func (w workspace) zipSize() (int, error) {
	environment, err := w.synthEnvironment("web")
	if err != nil {
		return 0, err
	}
	if _, err := timed(environment, "go", "run", webExample); err != nil {
		return 0, err
	}
	assets, _ := filepath.Glob(w.path("web.out/asset.*.zip"))
	if len(assets) == 0 {
		return 0, errors.New("the synth left no handler")
	}
	zipped, err := os.ReadFile(assets[0])
	return len(zipped), err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// startUp times the first invocation, for which the emulator starts the process. The event is one that needs no AWS call.
func startUp(binary string) (time.Duration, error) {
	front, err := freeAddress()
	if err != nil {
		return 0, err
	}
	back, err := freeAddress()
	if err != nil {
		return 0, err
	}
	process := exec.Command(emulator, "--runtime-interface-emulator-address", front, "--runtime-api-address", back, binary)
	process.Env = []string{"AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=http://" + front, "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true"}
	if err := process.Start(); err != nil {
		return 0, fmt.Errorf("run it with `make bench`, which installs the emulator: %w", err)
	}
	defer func() {
		_ = process.Process.Signal(os.Interrupt) // it takes its child along
		_ = process.Wait()
	}()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		began := time.Now()
		response, err := http.Post("http://"+front+"/2015-03-31/functions/function/invocations", "application/json", strings.NewReader("{}"))
		if err != nil && began.Before(deadline) {
			continue
		}
		if err != nil {
			return 0, err
		}
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err == nil && !bytes.Contains(body, []byte("neither a custom resource request")) {
			err = fmt.Errorf("the emulator answered %s", body)
		}
		return time.Since(began), err
	}
}

// peakMemory runs the binary through a rollout, and asks Linux for its highest resident size.
func (w workspace) peakMemory(binary string, size int) (int, error) {
	const recordPID = "#!/bin/sh\necho $$ >\"$0.pid\"\nexec \"${0%.sh}\"\n"
	if err := os.WriteFile(binary+".sh", []byte(recordPID), 0o755); err != nil {
		return 0, err
	}
	t := newTrial(ours(), size, seeds[0])
	defer t.Close()
	t.Binary = binary + ".sh"
	if _, err := t.Listen(0); err != nil {
		return 0, err
	}
	if err := t.create(); err != nil {
		return 0, err
	}
	if _, err := t.deploy("v2", cloudformation.UpdateComplete); err != nil {
		return 0, err
	}
	if t.Door.Count("autoscaling", "SetInstanceProtection") == 0 {
		return 0, errors.New("the rollout protected no instance, so it is not the one to measure")
	}
	pid, err := os.ReadFile(binary + ".sh.pid")
	if err != nil {
		return 0, err
	}
	status, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/status")
	peak := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		return 0, errors.Join(errors.New("measuring memory needs Linux"), err)
	}
	kilobytes, err := strconv.Atoi(string(peak[1]))
	return kilobytes << 10, err
}
