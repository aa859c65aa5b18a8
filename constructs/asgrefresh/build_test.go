package asgrefresh

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func build(t *testing.T, dir string) builtHandler {
	t.Helper()
	built, err := buildHandler(dir, io.Discard, slowBuild)
	if err != nil {
		t.Fatal(err)
	}
	binary, err := elf.NewFile(bytes.NewReader(unzip(t, built)))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if binary.Machine != elf.EM_AARCH64 || binary.Section(".interp") != nil {
		t.Errorf("the handler is for %v, or not static", binary.Machine)
	}
	return built
}

// unzip returns the one file of the zip, which must be executable.
func unzip(t *testing.T, built builtHandler) []byte {
	t.Helper()
	archive, err := zip.OpenReader(built.zip)
	check(t, err)
	defer archive.Close()
	if len(archive.File) != 1 || archive.File[0].Mode() != 0o755 {
		t.Fatalf("the zip holds %d files, the first with the mode %v", len(archive.File), archive.File[0].Mode())
	}
	content, err := fs.ReadFile(archive, "bootstrap")
	check(t, err)
	return content
}

func TestZipIsReproducibleAndNeverStale(t *testing.T) {
	pack := func(dir, executable string) (builtHandler, []byte) {
		built, err := zipHandler(dir, strings.NewReader(executable))
		check(t, err)
		if got := string(unzip(t, built)); got != executable {
			t.Errorf("the zip holds %q, want %q", got, executable)
		}
		content, err := os.ReadFile(built.zip)
		check(t, err)
		return built, content
	}
	dir := t.TempDir()
	first, content := pack(dir, "one")
	if elsewhere, again := pack(t.TempDir(), "one"); elsewhere.hash != first.hash || !bytes.Equal(content, again) {
		t.Error("two zips of one executable differ")
	}

	longAgo := time.Unix(1e9, 0)
	check(t, os.Chtimes(first.zip, longAgo, longAgo))
	pack(dir, "one")
	if info, err := os.Stat(first.zip); err != nil || !info.ModTime().Equal(longAgo) {
		t.Errorf("an up-to-date zip was written again (%v)", err)
	}

	check(t, os.Truncate(first.zip, int64(len(content)-1)))
	pack(dir, "one")
	if second, _ := pack(dir, "two"); second.hash == first.hash {
		t.Error("two executables have one hash")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func modulePath() string { return path.Join(handlerPackage(), "../..") }

// enterUsersModule moves into a module that imports only the constructs, in a directory with spaces.
func enterUsersModule(t *testing.T, requireLibrary bool) (library string) {
	t.Helper()
	library, err := filepath.Abs("../..")
	check(t, err)
	dir := filepath.Join(t.TempDir(), "my cdk app")
	check(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)

	source := "package main\n\nimport _ \"" + modulePath() + "/constructs/asgrefresh\"\n\nfunc main() {}\n"
	check(t, os.WriteFile("main.go", []byte(source), 0o644))
	if !requireLibrary {
		goCommand(t, "mod", "init", "example.com/app")
		return library
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(library, name))
		check(t, err)
		check(t, os.WriteFile(name, content, 0o644))
	}
	goCommand(t, "mod", "edit", "-module=example.com/app", "-require="+modulePath()+"@v0.0.0", "-replace="+modulePath()+"="+library)
	return library
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func TestBuildIsReproducibleWhateverTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	first := build(t, dir)
	for name, value := range map[string]string{
		"GOOS": "windows", "GOARCH": "amd64", "GOARM64": "v9.0", "CGO_ENABLED": "1", "GOFLAGS": "-race -tags=other -gcflags=-N -mod=readonly",
	} {
		t.Setenv(name, value)
	}
	t.Chdir("../..")
	if elsewhere := build(t, filepath.Join(t.TempDir(), "with spaces")); elsewhere.hash != first.hash {
		t.Error("two builds differ")
	}

	before, err := os.Stat(filepath.Join(dir, buildDir, handlerFile))
	check(t, err)
	again := build(t, dir)
	after, err := os.Stat(filepath.Join(dir, buildDir, handlerFile))
	check(t, err)
	if again.hash != first.hash || !os.SameFile(before, after) {
		t.Error("an up-to-date handler was linked again")
	}
}

func TestBuildInAWorkspace(t *testing.T) {
	library := enterUsersModule(t, false)
	goCommand(t, "work", "init", ".", library)
	build(t, t.TempDir())
}

func TestBuildVendoredAndOffline(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long; `make test-full` runs it")
	}
	enterUsersModule(t, true)
	goCommand(t, "mod", "vendor")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	build(t, t.TempDir())

	for dependency := range strings.Lines(goCommand(t, "list", "-deps", ".")) {
		if strings.Contains(dependency, "aws-sdk-go") || strings.Contains(dependency, "localcloud") {
			t.Errorf("the user's app compiles %s", dependency)
		}
	}
}

type noticeChannel chan string

func (c noticeChannel) Write(text []byte) (int, error) {
	c <- string(text)
	return len(text), nil
}

func TestFailedBuildShowsTheCompilersOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	goCommand(t, "mod", "init", modulePath())
	check(t, os.MkdirAll("customresource/bootstrap", 0o755))
	check(t, os.WriteFile("customresource/bootstrap/main.go", []byte("package main\n\nfunc main() { missing() }\n"), 0o644))

	notices := make(noticeChannel, 1)
	_, err := buildHandler(t.TempDir(), notices, 0)
	if err == nil || !strings.Contains(err.Error(), "main.go:3:15: undefined: missing") {
		t.Errorf("got %v", err)
	}
	select {
	case notice := <-notices:
		if !strings.Contains(notice, "compiling the rollout handler") {
			t.Errorf("the notice is %q", notice)
		}
	case <-time.After(10 * time.Second):
		t.Error("a slow build gave no notice")
	}
}
