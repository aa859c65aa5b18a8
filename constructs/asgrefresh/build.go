package asgrefresh

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	// handlerFile is the name that Lambda's OS-only runtime starts.
	handlerFile = "bootstrap"
	buildDir    = ".asgrefresh-handler"
	slowBuild   = 5 * time.Second
)

// handlerPackage is derived from our own import path, so that a fork under another name builds its own handler.
func handlerPackage() string {
	return path.Join(reflect.TypeFor[builtHandler]().PkgPath(), "../../customresource/bootstrap")
}

// buildHandler compiles the handler into an asset of outdir, from the module of the working directory. The binary
// keeps its build id, which is reproducible, so the next synth finds it up to date and links nothing.
func buildHandler(outdir string, notices io.Writer, noticeAfter time.Duration) (builtHandler, error) {
	notice := time.AfterFunc(noticeAfter, func() {
		fmt.Fprintln(notices, "asgrefresh: compiling the rollout handler for linux/arm64. This takes a minute or two the first time; Go caches the result.")
	})
	defer notice.Stop()

	binary := filepath.Join(outdir, buildDir, handlerFile)
	// Finding it up to date is all in one process, which leaves the app a core. Compilers still run on every core.
	cores := runtime.GOMAXPROCS(0)
	command := exec.Command("go", "build", "-p="+strconv.Itoa(cores), "-buildvcs=false", "-pgo=off", "-ldflags=-s -w", "-tags=lambda.norpc", "-o", binary, handlerPackage())
	// Unless the user has chosen otherwise, Go collects less often, which saves a quarter of the work of finding it up to date.
	command.Env = append(append([]string{"GOGC=400"}, os.Environ()...), "GOMAXPROCS="+strconv.Itoa(max(1, cores-1)),
		"GOOS=linux", "GOARCH=arm64", "GOARM64=v8.0", "CGO_ENABLED=0", "GOEXPERIMENT=", "GOFLAGS="+buildFlags(os.Getenv("GOFLAGS")))
	output, err := command.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return builtHandler{}, fmt.Errorf("the handler cannot be built: %w; install Go, or give prebuilt Code to ConfigureHandler", err)
	}
	if err != nil {
		return builtHandler{}, fmt.Errorf("the handler did not build (%w); run the app from inside its Go module after `go mod tidy`, "+
			"or give prebuilt Code to ConfigureHandler. `go build %s` said:\n%s", err, handlerPackage(), output)
	}
	executable, err := os.Open(binary)
	if err != nil {
		return builtHandler{}, fmt.Errorf("reading the built handler: %w", err)
	}
	defer executable.Close()
	return zipHandler(outdir, executable)
}

// buildFlags keeps only the user's flags that say where modules come from.
// It is never empty, because Go would then fall back to those saved by `go env -w`.
func buildFlags(userFlags string) string {
	flags := []string{"-trimpath"}
	for flag := range strings.FieldsSeq(userFlags) {
		if name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "="); name == "mod" || name == "modfile" || name == "modcacherw" {
			flags = append(flags, flag)
		}
	}
	return strings.Join(flags, " ")
}
