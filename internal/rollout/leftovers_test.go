package rollout

import (
	"slices"
	"testing"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func TestALeftoverIsForgottenOnceItIsGoneOrTheStackHasItsRelease(t *testing.T) {
	now := looking(rolling(), 0, launchingTwo(host("1"), host("2"), host("3")))
	now.record.Leftovers = []spec.Template{version("2"), version("3"), version("4")}
	if pruneLeftovers(now); !slices.Equal(now.record.Leftovers, []spec.Template{version("3")}) {
		t.Errorf("it keeps %v", now.record.Leftovers)
	}
}
