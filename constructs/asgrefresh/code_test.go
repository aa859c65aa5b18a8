package asgrefresh_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestAppSharesOneBuiltHandler(t *testing.T) {
	outdir := filepath.Join(t.TempDir(), "cdk out")
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: &outdir, Context: &map[string]any{"aws:cdk:enable-asset-metadata": true}})
	first, second := awscdk.NewStack(app, str("First"), nil), awscdk.NewStack(app, str("Second"), nil)
	siteIn(first).web(options{})
	siteIn(second).web(options{})
	wantJSON(t, synth(t, first).get("AsgRefreshFunction").Properties["Code"], plainJSON(synth(t, second).get("AsgRefreshFunction").Properties["Code"]))

	staged := must(filepath.Glob(filepath.Join(outdir, "asset.*")))
	if len(staged) != 1 {
		t.Fatalf("staged %v", staged)
	}
	archive := must(zip.OpenReader(staged[0]))
	defer archive.Close()
	if info := must(fs.Stat(archive, "bootstrap")); info.Size() < 1<<20 || info.Mode() != 0o755 {
		t.Errorf("the handler has %d bytes and the mode %v", info.Size(), info.Mode())
	}
	// The CLI uploads a file as it is, but zips a directory with the modes that it finds.
	manifest := string(must(os.ReadFile(filepath.Join(outdir, "First.assets.json"))))
	wantText(t, strings.Join(strings.Fields(manifest), ""), `"path":"`+filepath.Base(staged[0])+`","packaging":"file"`)
	wantText(t, string(must(os.ReadFile(filepath.Join(outdir, "First.template.json")))), `"aws:asset:path": "`+filepath.Base(staged[0]))
}

func TestOwnCodeMayBeADirectory(t *testing.T) {
	s, dir := newSite(t, nil), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "bootstrap"), []byte("own"), 0o755); err != nil {
		t.Fatal(err)
	}
	asgrefresh.ConfigureHandler(s.Stack, &asgrefresh.HandlerOptions{Code: awslambda.Code_FromAsset(&dir, nil)})
	s.web(options{})
	code := asJSON(synth(t, s.Stack).get("AsgRefreshFunction").Properties["Code"])
	staged := must(filepath.Glob(filepath.Join(*awscdk.Stage_Of(s.Stack).Outdir(), "asset.*")))
	if len(staged) != 1 || string(must(os.ReadFile(filepath.Join(staged[0], "bootstrap")))) != "own" {
		t.Fatalf("staged %v", staged)
	}
	wantText(t, code, strings.TrimPrefix(filepath.Base(staged[0]), "asset.")+".zip")
}

func TestHandlerIsBuiltOnlyWhenNeeded(t *testing.T) {
	synthWith := func(settings context) string {
		stack := awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: str(t.TempDir()), Context: &settings}), str("Stack"), nil)
		t.Setenv("PATH", "") // Node has started by now, and Go cannot
		siteIn(stack).web(options{})
		return panicOf(func() { synth(t, stack) })
	}
	wantText(t, synthWith(context{}), "Stack/AsgRefresh: the handler cannot be built", "install Go")
	wantText(t, synthWith(context{"aws:cdk:bundling-stacks": []string{}}), noPanic)
	wantText(t, synthWith(context{spec.StubHandlerKey: "true"}), noPanic)
}

// stubAsset is in the snapshots of users who do not mask it.
const stubAsset = "asset.555b9cb0f5432fca30cbe64030061443d7669f2148af1cafa73ce83c9f2527d9.zip"

func TestAStageFindsTheAssetAfterTheAppHasChangedDirectory(t *testing.T) {
	newApp(t, nil) // Node keeps the directory that it starts in
	outdir := t.TempDir()
	relative := must(filepath.Rel(must(os.Getwd()), outdir))
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: &relative, Context: &context{spec.StubHandlerKey: true}})
	// From a shallow directory the relative path would climb to the root, and be right by luck.
	elsewhere := filepath.Join(t.TempDir(), strings.ReplaceAll(relative, "..", "down"))
	if err := os.MkdirAll(elsewhere, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Chdir(elsewhere)
	stack := awscdk.NewStack(awscdk.NewStage(app, str("Prod"), nil), str("Stack"), nil)
	siteIn(stack).web(options{})
	app.Synth(nil)

	manifest := must(os.ReadFile(filepath.Join(outdir, "assembly-Prod", *stack.ArtifactId()+".assets.json")))
	wantText(t, string(manifest), `"path": `+asJSON(filepath.Join("..", stubAsset)))
	if _, err := os.Stat(filepath.Join(outdir, stubAsset)); err != nil {
		t.Error(err)
	}
}

func TestAStackMayHaveASynthesizerOfItsOwn(t *testing.T) {
	synthesizer := awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{Qualifier: str("ours")})
	s := siteIn(awscdk.NewStack(newApp(t, nil), str("Stack"), &awscdk.StackProps{Synthesizer: synthesizer}))
	s.web(options{})
	wantText(t, asJSON(synth(t, s.Stack).get("AsgRefreshFunction").Properties["Code"]), "cdk-ours-assets")
}

func TestAnAssemblyNamesNoHandlerThatHasGone(t *testing.T) {
	outdir := t.TempDir()
	synthAfresh := func() string {
		if err := os.RemoveAll(outdir); err != nil {
			t.Fatal(err)
		}
		s := siteIn(awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: &outdir}), str("Stack"), nil))
		s.web(options{})
		return panicOf(func() { synth(t, s.Stack) })
	}
	wantText(t, synthAfresh(), noPanic)
	wantText(t, synthAfresh(), "has gone since it was built", "an output directory of its own")
}
