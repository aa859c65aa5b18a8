package asgrefreshtest_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

// complaints collects what would fail a test.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Name() string                      { return "TestShop/../prod" }
func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func topicStack(app awscdk.App, name string) awscdk.Stack {
	stack := awscdk.NewStack(app, jsii.String("Shop"), nil)
	awssns.NewCfnTopic(stack, jsii.String("Topic"), &awssns.CfnTopicProps{DisplayName: &name})
	return stack
}

func TestMatchSnapshot(t *testing.T) {
	// Node starts here, outside the directory that the test removes.
	orders, refunds := topicStack(asgrefreshtest.NewApp(nil), "orders"), topicStack(asgrefreshtest.NewApp(nil), "refunds")
	t.Chdir(t.TempDir())
	for _, step := range []struct {
		update string
		stack  awscdk.Stack
		want   []string
	}{
		{"", orders, []string{"there is no snapshot", "UPDATE_SNAPSHOTS=1"}},
		{"1", orders, nil},
		{"", orders, nil},
		{"", refunds, []string{`-         "DisplayName": "orders"` + "\n" + `+         "DisplayName": "refunds"`}},
	} {
		t.Setenv("UPDATE_SNAPSHOTS", step.update)
		got := &complaints{TB: t}
		asgrefreshtest.MatchSnapshot(got, step.stack)
		if step.want == nil && got.text != "" {
			t.Errorf("it complains: %s", got.text)
		}
		for _, want := range step.want {
			if !strings.Contains(got.text, want) {
				t.Errorf("no %s in: %s", want, got.text)
			}
		}
	}
	if _, err := os.Stat("testdata/TestShop....prod.json"); err != nil {
		t.Errorf("a subtest's name should stay within testdata: %v", err)
	}
}

func TestSnapshotRefusesAnOrdinaryApp(t *testing.T) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "create the app with asgrefreshtest.NewApp") {
			t.Errorf("got %s", message)
		}
	}()
	asgrefreshtest.Snapshot(topicStack(awscdk.NewApp(nil), "orders"))
}

func TestNewAppKeepsTheCallersContext(t *testing.T) {
	context := map[string]any{"release": "v2"}
	app := asgrefreshtest.NewApp(&awscdk.AppProps{Context: &context})
	if got := app.Node().TryGetContext(jsii.String("release")); got != "v2" || len(context) != 1 {
		t.Errorf("the app has %v, and the caller %v", got, context)
	}
}
