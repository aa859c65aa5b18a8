// Package rehearse is the examples' one call to asgrefreshtest.Rehearse.
package rehearse

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefreshtest"
)

// Change rehearses the change from release v1 to the named one, and shows its timeline if the test fails.
func Change(t *testing.T, newStack func(constructs.Construct, string) awscdk.Stack, name string, release asgrefreshtest.Release) asgrefreshtest.Rehearsal {
	t.Helper()
	before, after := newStack(asgrefreshtest.NewApp(nil), "v1"), newStack(asgrefreshtest.NewApp(nil), name)
	got, err := asgrefreshtest.Rehearse(before, after, release)
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + got.Timeline)
	return got
}
