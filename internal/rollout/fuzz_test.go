package rollout_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// FuzzRecord sees that the handler can act on any record that decodes, and can read back what it then writes.
func FuzzRecord(f *testing.F) {
	stored, err := os.ReadFile("../spec/testdata/record.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stored, uint8(3))
	for _, phase := range []string{"Preparing", "Rolling", "Stopping", "Ended"} {
		for _, kind := range []string{"Release", "Rollback", "Creation"} {
			f.Add([]byte(`{"Format":1,"Rollout":{"Phase":"`+phase+`","Kind":"`+kind+`","Target":"`+rollout.Digest(fleet(0).Group.Target)+`",
				"StartedAt":"2027-01-04T09:00:00Z","Options":{"Timeout":9999,"Waves":[{"Percent":1},{"Percent":100}]},"Failure":{},
				"Launch":{"Templates":[{"Id":"lt-1","Version":"2"}]},"Watch":{"ProgressAt":"2027-01-04T09:00:00Z"},
				"Waves":[{"Percent":1,"Gates":[{"Timeout":9}]},{"Percent":100}],"Progress":{"Desired":3}},"Owner":{"IssuedAt":"2027-01-04T09:00:00Z"}}`), uint8(3))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		record, err := spec.DecodeRecord(data)
		if err != nil || record.Rollout == nil {
			return
		}
		now := time.Date(2027, 1, 4, 9, 2, 0, 0, time.UTC)
		for range 3 {
			rollout.Advance(record, fleet(int(size%8)), now)
			rollout.Conclude(record, now)
			now = now.Add(time.Minute)
		}
		rollout.Admit(record, rollout.Request{ID: "0123456789abcdef", IssuedAt: now}, rollout.Stack{Status: "UPDATE_ROLLBACK_IN_PROGRESS"}, now)
		written, err := json.Marshal(record)
		if err == nil {
			_, err = spec.DecodeRecord(written)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func fleet(size int) rollout.Observation {
	group := &rollout.Group{Desired: size, Target: rollout.Target{Choices: []rollout.Choice{{Template: spec.Template{ID: "lt-1", Version: "2"}}}}}
	for i := range size {
		group.Instances = append(group.Instances, rollout.Instance{
			ID: string(rune('a' + i)), Template: spec.Template{ID: "lt-1", Version: "1"},
			Weight: 1, Stage: rollout.InService, Healthy: true, Details: &rollout.Details{},
		})
	}
	return rollout.Observation{Group: group, Versions: map[string]spec.LaunchData{"lt-1:1": {Fields: map[string]string{"userData": "old"}}}}
}
