package store_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"

	"github.com/asgrefresh/asgrefresh/internal/aws/store"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/frontdoor"
	"github.com/asgrefresh/asgrefresh/internal/sim/localcloud/sim"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// table is a store on the local cloud. Any read that does not ask to be consistent is stale.
type table struct {
	store.Store
	t     *testing.T
	cloud *localcloud.Cloud
	// faults are those of the next calls, one each.
	faults     []frontdoor.FaultKind
	shortPages bool
}

func newTable(t *testing.T) *table {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	cloud := localcloud.New(localcloud.Options{})
	cloud.DynamoDB.Providers()["AWS::DynamoDB::Table"].Create(&sim.Change{
		Name: "rollouts",
		Properties: []byte(`{
			"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
			"AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}, {"AttributeName": "sk", "AttributeType": "S"}]}`),
		Done: func(result sim.Result) { must(t, result.Err) },
	})
	server := httptest.NewServer(cloud.Door)
	t.Cleanup(server.Close)
	config := cloud.Config(sim.Administrator)
	config.BaseEndpoint, config.HTTPClient = &server.URL, server.Client()
	s := &table{Store: store.Store{Client: dynamodb.NewFromConfig(config), Table: "rollouts", Group: "web"}, t: t, cloud: cloud}
	cloud.Door.Faults = func(frontdoor.Call) frontdoor.Fault {
		fault := frontdoor.Fault{Lag: 1, ShortPage: s.shortPages}
		if len(s.faults) > 0 {
			fault.Kind, s.faults = s.faults[0], s.faults[1:]
		}
		return fault
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *table) fail(faults ...frontdoor.FaultKind) { s.cloud.Do(func() { s.faults = faults }) }

func (s *table) load() *spec.Record {
	s.t.Helper()
	record, err := s.Load(s.t.Context())
	must(s.t, err)
	return record
}

// putRaw writes an item as another program might.
func (s *table) putRaw(partition, key string, body types.AttributeValue) {
	s.t.Helper()
	_, err := s.Client.PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: &s.Table, Item: map[string]types.AttributeValue{
		spec.PartitionKey: text(partition), spec.SortKey: text(key), "body": body,
	}})
	must(s.t, err)
}

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func ended(sequence int) *spec.Rollout {
	return &spec.Rollout{ID: fmt.Sprint("rollout-", sequence), Sequence: sequence, Phase: spec.Ended, Outcome: spec.Replaced}
}

func TestRecordIsKeptForItsGroupAlone(t *testing.T) {
	s := newTable(t)
	record := s.load()
	if diff := cmp.Diff(&spec.Record{Format: spec.RecordFormat, Group: "web"}, record); diff != "" {
		t.Errorf("a group without a record (-want +got):\n%s", diff)
	}
	for revision := 1; revision <= 2; revision++ {
		record.Rollout = ended(revision)
		must(t, s.Save(t.Context(), record))
		if diff := cmp.Diff(record, s.load()); diff != "" || record.Revision != revision {
			t.Errorf("save %d gave revision %d (-saved +loaded):\n%s", revision, record.Revision, diff)
		}
	}
	if s.Group = "workers"; s.load().Rollout != nil {
		t.Error("another group has the record")
	}
}

func TestSave(t *testing.T) {
	for _, row := range []struct {
		name   string
		rival  bool
		faults []frontdoor.FaultKind
		// wantError is part of the error's text, and wantStored says whose write stands.
		wantError, wantStored string
	}{
		{name: "someone else wrote first", rival: true, wantError: store.ErrConflict.Error(), wantStored: "theirs"},
		{name: "the reply is lost, so the write conflicts with itself", faults: []frontdoor.FaultKind{frontdoor.LoseReply}, wantStored: "ours"},
		{name: "the reply to a real conflict is lost", rival: true, faults: []frontdoor.FaultKind{frontdoor.LoseReply}, wantError: store.ErrConflict.Error(), wantStored: "theirs"},
		{name: "a lost reply cannot be looked into", faults: []frontdoor.FaultKind{frontdoor.LoseReply, "", frontdoor.AccessDenied}, wantError: store.ErrConflict.Error(), wantStored: "ours"},
		{name: "a denial is no conflict", faults: []frontdoor.FaultKind{frontdoor.AccessDenied}, wantError: "AccessDenied"},
	} {
		// The first write has another condition than the later ones.
		for revision := range 2 {
			t.Run(fmt.Sprintf("%s, at revision %d", row.name, revision), func(t *testing.T) {
				s := newTable(t)
				for range revision {
					must(t, s.Save(t.Context(), s.load()))
				}
				ours, theirs := s.load(), s.load()
				ours.AcceptedDigest, theirs.AcceptedDigest = "ours", "theirs"
				if row.rival {
					must(t, s.Save(t.Context(), theirs))
				}
				s.fail(row.faults...)
				err := s.Save(t.Context(), ours)
				if (err == nil) != (row.wantError == "") || !strings.Contains(fmt.Sprint(err), row.wantError) {
					t.Errorf("the error is %v, want %q", err, row.wantError)
				}
				if raised := ours.Revision == revision+1; raised != (err == nil) {
					t.Errorf("the revision is %d after error %v", ours.Revision, err)
				}
				if stored := s.load().AcceptedDigest; stored != row.wantStored {
					t.Errorf("the table has %q, want %q", stored, row.wantStored)
				}
			})
		}
	}
}

func TestUnreadableRecordIsAnErrorAndNeverAnEmptyOne(t *testing.T) {
	for _, row := range []struct {
		body types.AttributeValue
		want string
	}{
		{text(`{"Format": 1, "Rollout": `), "damaged"},
		{&types.AttributeValueMemberN{Value: "1"}, "damaged"},
		{text(`{"Format": 2}`), "upgrade it"},
	} {
		s := newTable(t)
		s.putRaw(spec.RecordPartition(s.Group), "record", row.body)
		if record, err := s.Load(t.Context()); record != nil || !strings.Contains(fmt.Sprint(err), row.want) {
			t.Errorf("%v gave %+v and %v, want %q", row.body, record, err, row.want)
		}
	}
}

func TestHistory(t *testing.T) {
	for _, row := range []struct {
		name                     string
		archived, current, limit int
		want                     []int
	}{
		{"no rollout yet", 0, 0, 5, nil},
		{"only the record's own", 0, 1, 5, []int{1}},
		{"newest first", 2, 3, 5, []int{3, 2, 1}},
		{"by number and not by text, up to the limit", 11, 12, 4, []int{12, 11, 10, 9}},
		{"a limit of one", 2, 3, 1, []int{3}},
		{"archived, but not yet dropped from the record", 3, 3, 3, []int{3, 2, 1}},
	} {
		for _, shortPages := range []bool{false, true} {
			s := newTable(t)
			s.shortPages = shortPages
			record := s.load()
			if row.current > 0 {
				record.Rollout = ended(row.current)
			}
			must(t, s.Save(t.Context(), record))
			for n := range row.archived {
				must(t, s.Archive(t.Context(), ended(n+1)))
			}
			history, err := s.History(t.Context(), record, row.limit)
			must(t, err)
			var want []spec.Rollout
			for _, sequence := range row.want {
				want = append(want, *ended(sequence))
			}
			if diff := cmp.Diff(want, history); diff != "" {
				t.Errorf("%s, with short pages %t (-want +got):\n%s", row.name, shortPages, diff)
			}
		}
	}
}

// A tick whose save failed archives the same rollout again.
func TestArchivingAgainReplacesTheItem(t *testing.T) {
	s, again := newTable(t), ended(1)
	again.Outcome = spec.Interrupted
	must(t, errors.Join(s.Archive(t.Context(), ended(1)), s.Archive(t.Context(), again)))
	history, err := s.History(t.Context(), &spec.Record{Rollout: ended(2)}, 5)
	if diff := cmp.Diff([]spec.Rollout{*ended(2), *again}, history); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestDamagedHistoryIsAnError(t *testing.T) {
	s := newTable(t)
	s.putRaw(spec.RecordPartition(s.Group), "rollout#00000001", text("{"))
	if history, err := s.History(t.Context(), &spec.Record{Rollout: ended(2)}, 5); !strings.Contains(fmt.Sprint(err), "damaged") {
		t.Errorf("got %+v and %v", history, err)
	}
}

func TestReadableHistoryLeavesOutWhatIsDamaged(t *testing.T) {
	s := newTable(t)
	must(t, s.Archive(t.Context(), ended(1)))
	s.putRaw(spec.RecordPartition(s.Group), "rollout#00000002", text("{"))
	history, err := s.ReadableHistory(t.Context(), &spec.Record{Rollout: ended(3)})
	if diff := cmp.Diff([]spec.Rollout{*ended(3), *ended(1)}, history); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestFirstDecisionStands(t *testing.T) {
	s := newTable(t)
	first := spec.Decision{Ticket: spec.GateTicket("abc", 0, 0), By: "one", Reason: "too slow"}
	must(t, s.Decide(t.Context(), first))
	if err := s.Decide(t.Context(), spec.Decision{Ticket: first.Ticket, Approved: true, By: "another"}); !errors.Is(err, store.ErrConflict) {
		t.Errorf("the second decision gave %v", err)
	}
	if decisions, err := s.Decisions(t.Context(), "abc"); !slices.Equal(decisions, []spec.Decision{first}) {
		t.Errorf("got %+v and %v", decisions, err)
	}
}

func TestDecisionsAreThoseOfOneRolloutOnEveryPage(t *testing.T) {
	s := newTable(t)
	s.shortPages = true
	want := []spec.Decision{{Ticket: spec.AbortTicket("abc")}, {Ticket: spec.GateTicket("abc", 1, 0), Approved: true}, {Ticket: spec.GateTicket("abc", 0, 0), Approved: true}}
	for _, decision := range append(want, spec.Decision{Ticket: spec.AbortTicket("abd")}) {
		must(t, s.Decide(t.Context(), decision))
	}
	workers := store.Store{Client: s.Client, Table: s.Table, Group: "workers"}
	must(t, workers.Decide(t.Context(), spec.Decision{Ticket: spec.GateTicket("abc", 2, 0)}))
	if decisions, err := s.Decisions(t.Context(), "abc"); !slices.Equal(decisions, want) {
		t.Errorf("got %+v and %v, want %+v", decisions, err, want)
	}
}

func TestDecisionThatSomeoneElseWrote(t *testing.T) {
	const ticket = "abc-1-1"
	unreadable := spec.Decision{Ticket: ticket, Reason: "the decision could not be read"}
	for _, row := range []struct {
		name string
		body types.AttributeValue
		want spec.Decision
	}{
		{"not JSON", text("approved"), unreadable},
		{"not text", &types.AttributeValueMemberN{Value: "1"}, unreadable},
		{"an approval with a field of the wrong type", text(`{"Approved": true, "By": 7}`), unreadable},
		{"no verdict", text(`{}`), spec.Decision{Ticket: ticket}},
		{"the key counts, and not the ticket in the body", text(`{"Ticket": "abc-2-1", "Approved": true}`), spec.Decision{Ticket: ticket, Approved: true}},
	} {
		s := newTable(t)
		s.putRaw(spec.DecisionPartition(s.Group), ticket, row.body)
		if decisions, err := s.Decisions(t.Context(), "abc"); !slices.Equal(decisions, []spec.Decision{row.want}) {
			t.Errorf("%s: got %+v and %v, want %+v", row.name, decisions, err, row.want)
		}
	}
}

func TestFailedReadIsNotTakenForNothing(t *testing.T) {
	s := newTable(t)
	s.fail(frontdoor.AccessDenied, frontdoor.AccessDenied, frontdoor.AccessDenied)
	_, loading := s.Load(t.Context())
	_, listing := s.History(t.Context(), &spec.Record{Rollout: ended(1)}, 5)
	_, asking := s.Decisions(t.Context(), "abc")
	for name, err := range map[string]error{"Load": loading, "History": listing, "Decisions": asking} {
		if !strings.Contains(fmt.Sprint(err), "AccessDenied") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
