package asgrefresh_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
)

func TestReadinessAppliesToTheFirstInstances(t *testing.T) {
	s := newSite(t, nil)
	group := s.web(options{Readiness: &asgrefresh.ReadinessOptions{Timeout: minutes(5)}})
	cfnGroup(group).SetLifecycleHookSpecificationList([]any{&awsautoscaling.CfnAutoScalingGroup_LifecycleHookSpecificationProperty{
		LifecycleHookName: str("own"), LifecycleTransition: str("autoscaling:EC2_INSTANCE_TERMINATING"),
	}})
	tpl := synth(t, s.Stack)

	wantJSON(t, tpl.get("WebASG").Properties["LifecycleHookSpecificationList"], `[
		{"LifecycleHookName": "own", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"},
		{"LifecycleHookName": "asgrefresh-readiness", "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING", "DefaultResult": "ABANDON", "HeartbeatTimeout": 300}]`)
	wantText(t, asJSON(tpl.statements("WebReadinessPolicy")), `aws:cloudformation:logical-id":"`+tpl.id("WebASG")+`"`)
	wantJSON(t, tpl.get("WebReadinessPolicy").Properties["Roles"], `[{"Ref": "WebInstanceRole"}]`)
	if !tpl.waitsFor("WebASG", "WebReadinessPolicy") {
		t.Error("the first instances may launch without the right to report")
	}
}

func userData(t *testing.T, os awsec2.OperatingSystemType, commands string) string {
	s := newSite(t, nil)
	group := s.group("Web", groupProps{MachineImage: &fixedImage{testImage, os}}, options{Readiness: &asgrefresh.ReadinessOptions{}})
	group.AddUserData(&commands)
	return strings.ReplaceAll(*group.UserData().Render(), *awscdk.Aws_REGION(), "eu-west-1")
}

func TestWindowsReportsFromItsExitTrap(t *testing.T) {
	trap, script, _ := strings.Cut(userData(t, awsec2.OperatingSystemType_WINDOWS, "Install-App"), "\nbreak\n}\n")
	wantText(t, trap, "trap {", "if ($success) { 'CONTINUE' } else { 'ABANDON' }", "\n'@\n", "-AtStartup",
		"Complete-ASLifecycleAction -Region eu-west-1", "-LifecycleHookName asgrefresh-readiness")
	if script != "Install-App\nthrow \"Success\"</powershell>" {
		t.Errorf("after the trap comes %q", script)
	}
}

// host stands in for an instance: its files, its metadata service, and Auto Scaling as the AWS CLI shows it.
type host struct {
	t    *testing.T
	root string
	url  string

	mutex         sync.Mutex
	target, state string
	throttled     int
	polls         int
	results       []string
}

const groupName = "-web fleet; $(reboot)"

func newHost(t *testing.T, target, state string) *host {
	h := &host{t: t, root: t.TempDir(), target: target, state: state}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	for _, dir := range []string{"bin", "etc/systemd/system"} {
		h.check(os.MkdirAll(filepath.Join(h.root, dir), 0o755))
	}
	for name, script := range map[string]string{
		"aws":       `printf '%s\n' "$@" | curl -fsS --noproxy '*' --data-binary @- ` + h.url + "/cli",
		"systemctl": `echo "$*" >>"` + h.root + `/systemctl.log"`,
		"sleep":     "exec " + must(exec.LookPath("sleep")) + " 0.02",
	} {
		h.check(os.WriteFile(filepath.Join(h.root, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	return h
}

func (h *host) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch request := r.Method + " " + r.URL.Path; {
	case request == "POST /cli":
		body, _ := io.ReadAll(r.Body)
		h.serveCLI(w, strings.Split(strings.TrimSpace(string(body)), "\n"))
	case request == "PUT /latest/api/token" && r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds") != "":
		fmt.Fprint(w, "session")
	case r.Header.Get("X-aws-ec2-metadata-token") != "session":
		w.WriteHeader(http.StatusUnauthorized)
	case request == "GET /latest/meta-data/instance-id":
		fmt.Fprint(w, "i-1")
	case request == "GET /latest/meta-data/autoscaling/target-lifecycle-state" && h.target != "":
		h.polls++
		fmt.Fprint(w, h.target)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (h *host) serveCLI(w http.ResponseWriter, args []string) {
	value := func(flag string) string { return args[slices.Index(args, flag)+1] }
	switch {
	case h.throttled > 0:
		h.throttled--
		w.WriteHeader(http.StatusBadRequest)
	case value("--region") != "eu-west-1":
		h.t.Errorf("no region in %q", args)
	case args[1] == "describe-auto-scaling-instances" && value("--instance-ids") == "i-1":
		fmt.Fprintf(w, "%s\t%s\n", h.state, groupName)
	case args[1] == "complete-lifecycle-action" && strings.HasSuffix(h.state, "Pending:Wait") && value("--instance-id") == "i-1" &&
		slices.Contains(args, "--auto-scaling-group-name="+groupName) && value("--lifecycle-hook-name") == "asgrefresh-readiness":
		h.results = append(h.results, value("--lifecycle-action-result"))
		h.state = h.target
	default:
		h.t.Errorf("unexpected in state %s: aws %q", h.state, args)
	}
}

func (h *host) command(args ...string) *exec.Cmd {
	command := exec.Command(args[0], args[1:]...)
	command.Env = []string{"PATH=" + filepath.Join(h.root, "bin") + ":" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	return command
}

// runUserData points the script at the stand-ins, runs it, and returns its exit code.
func (h *host) runUserData(commands string) int {
	script := strings.NewReplacer("/var/lib/", h.root+"/var/lib/", "/etc/", h.root+"/etc/").Replace(userData(h.t, awsec2.OperatingSystemType_LINUX, commands))
	script = regexp.MustCompile(`https?://[^/"]+`).ReplaceAllString(script, h.url)
	if strings.Contains(script, "169.254.") {
		h.t.Fatal("the script still names the real metadata service")
	}
	command := h.command("bash", "-c", script)
	if output, err := command.CombinedOutput(); len(output) > 0 || err != nil && !errors.As(err, new(*exec.ExitError)) {
		h.t.Fatalf("%v\n%s", err, output)
	}
	wantText(h.t, string(must(os.ReadFile(filepath.Join(h.root, "systemctl.log")))), "enable asgrefresh-readiness.service", "start --no-block asgrefresh-readiness.service")
	return command.ProcessState.ExitCode()
}

// startService does what systemd would, and returns what a shutdown would.
func (h *host) startService() (stop func()) {
	unit := must(os.ReadFile(filepath.Join(h.root, "etc/systemd/system/asgrefresh-readiness.service")))
	service := h.command(strings.Fields(regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(string(unit))[1])...)
	h.check(service.Start())
	stop = sync.OnceFunc(func() {
		h.check(service.Process.Kill())
		_ = service.Wait() // it was killed
	})
	h.t.Cleanup(stop)
	return stop
}

func (h *host) move(target, state string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.target, h.state = target, state
}

// wantResults lets the service look several more times, so that it could also report too often.
func (h *host) wantResults(want ...string) {
	h.t.Helper()
	read := func() (int, []string) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		return h.polls, slices.Clone(h.results)
	}
	start, got := read()
	for polls, deadline := start, time.Now().Add(time.Minute); polls < start+6; polls, got = read() {
		if time.Now().After(deadline) {
			h.t.Fatal("the service stopped looking")
		}
		time.Sleep(10 * time.Millisecond)
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("reported %v, want %v", got, want)
	}
}

func TestLinuxReportsHowItsScriptEnded(t *testing.T) {
	for commands, want := range map[string]struct {
		result   string
		exitCode int
	}{
		"set -euo pipefail\ntrue":        {"CONTINUE", 0},
		"set -euo pipefail\nfalse\ntrue": {"ABANDON", 1},
		"exit 3":                         {"ABANDON", 3},
	} {
		t.Run(want.result, func(t *testing.T) {
			h := newHost(t, "InService", "Pending:Wait")
			h.throttled = 2
			if got := h.runUserData(commands); got != want.exitCode {
				t.Errorf("the script exits with %d, want %d", got, want.exitCode)
			}
			h.startService()
			h.wantResults(want.result)
		})
	}
}

func TestLinuxReportsAgainWhenLeavingAWarmPool(t *testing.T) {
	for _, pool := range []string{"Warmed:Stopped", "Warmed:Running"} {
		t.Run(strings.TrimPrefix(pool, "Warmed:"), func(t *testing.T) {
			h := newHost(t, pool, "Warmed:Pending")
			h.runUserData("true")
			stop := h.startService()
			h.wantResults()
			h.move(pool, "Warmed:Pending:Wait")
			h.wantResults("CONTINUE")

			if pool == "Warmed:Stopped" {
				stop()
				stop = h.startService()
			}
			h.move("InService", "Pending:Wait")
			h.wantResults("CONTINUE", "CONTINUE")

			// A reboot in service has no hook to complete.
			stop()
			h.startService()
			h.wantResults("CONTINUE", "CONTINUE")
		})
	}
}
