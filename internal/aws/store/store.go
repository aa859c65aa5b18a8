// Package store keeps rollout records and people's decisions in DynamoDB.
package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// An item holds its value as JSON in one attribute, so that spec alone defines the format.
const (
	bodyAttribute     = "body"
	revisionAttribute = "revision"
	recordKey         = "record"
	historyPrefix     = "rollout#"
)

// ErrConflict means that someone else wrote first.
var ErrConflict = errors.New("the item was written by someone else")

// Store is one group's items in a table.
type Store struct {
	Client       *dynamodb.Client
	Table, Group string
}

type item = map[string]types.AttributeValue

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func number(value int) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.Itoa(value)}
}

func body(stored item) []byte {
	if value, ok := stored[bodyAttribute].(*types.AttributeValueMemberS); ok {
		return []byte(value.Value)
	}
	return nil
}

// Load returns the group's record, which is empty if it has none.
func (s Store) Load(ctx context.Context) (*spec.Record, error) {
	stored, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return &spec.Record{Format: spec.RecordFormat, Group: s.Group}, nil
	}
	return spec.DecodeRecord(body(stored))
}

func (s Store) get(ctx context.Context) (item, error) {
	out, err := s.Client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName:      &s.Table,
		Key:            item{spec.PartitionKey: text(spec.RecordPartition(s.Group)), spec.SortKey: text(recordKey)},
		ConsistentRead: aws.Bool(true),
	})
	if err != nil {
		return nil, err
	}
	return out.Item, nil
}

// Save writes the record and raises its revision, or returns ErrConflict if it changed since it was read.
func (s Store) Save(ctx context.Context, record *spec.Record) error {
	next := *record
	next.Revision++
	input, err := s.putInput(spec.RecordPartition(s.Group), recordKey, next)
	if err != nil {
		return err
	}
	input.Item[revisionAttribute] = number(next.Revision)
	input.ConditionExpression = aws.String(absent)
	if record.Revision > 0 {
		input.ConditionExpression = aws.String(revisionAttribute + " = :read")
		input.ExpressionAttributeValues = item{":read": number(record.Revision)}
	}
	err = s.put(ctx, input)
	if errors.Is(err, ErrConflict) {
		// A write whose reply was lost is repeated, and then conflicts with itself.
		if stored, _ := s.get(ctx); bytes.Equal(body(stored), body(input.Item)) {
			err = nil
		}
	}
	if err == nil {
		record.Revision = next.Revision
	}
	return err
}

// Archive keeps a rollout that the record is about to drop.
func (s Store) Archive(ctx context.Context, rollout *spec.Rollout) error {
	input, err := s.putInput(spec.RecordPartition(s.Group), fmt.Sprintf("%s%08d", historyPrefix, rollout.Sequence), rollout)
	if err != nil {
		return err
	}
	return s.put(ctx, input)
}

// History returns up to limit rollouts, newest first, beginning with the record's own.
func (s Store) History(ctx context.Context, record *spec.Record, limit int) ([]spec.Rollout, error) {
	history, damage, err := s.history(ctx, record, limit)
	if err = cmp.Or(err, damage); err != nil {
		return nil, err
	}
	return history, nil
}

// ReadableHistory is the whole history less its damaged items, which must not block a deploy.
func (s Store) ReadableHistory(ctx context.Context, record *spec.Record) ([]spec.Rollout, error) {
	history, _, err := s.history(ctx, record, math.MaxInt32)
	return history, err
}

func (s Store) history(ctx context.Context, record *spec.Record, limit int) (history []spec.Rollout, damage, err error) {
	if record.Rollout == nil {
		return nil, nil, nil
	}
	archived, err := s.query(ctx, spec.RecordPartition(s.Group), historyPrefix, limit)
	if err != nil {
		return nil, nil, err
	}
	history = []spec.Rollout{*record.Rollout}
	for _, stored := range archived {
		rollout, err := spec.DecodeRollout(body(stored))
		// A rollout is archived just before the record lets go of it.
		if err == nil && rollout.Sequence < record.Rollout.Sequence && len(history) < limit {
			history = append(history, *rollout)
		}
		damage = cmp.Or(damage, err)
	}
	return history, damage, nil
}

// Decide writes a decision, or returns ErrConflict if its ticket already has one.
func (s Store) Decide(ctx context.Context, decision spec.Decision) error {
	return s.decide(ctx, spec.DecisionPartition(s.Group), decision)
}

// DecideGate is Decide for one who may decide only this gate.
func (s Store) DecideGate(ctx context.Context, gate string, decision spec.Decision) error {
	return s.decide(ctx, spec.GatePartition(s.Group, gate), decision)
}

func (s Store) decide(ctx context.Context, partition string, decision spec.Decision) error {
	input, err := s.putInput(partition, decision.Ticket, decision)
	if err != nil {
		return err
	}
	input.ConditionExpression = aws.String(absent)
	return s.put(ctx, input)
}

// maxDecisions is above what a rollout's gates can have: 100 steps of 10, and an abort.
const maxDecisions = 1001

// Decisions returns those made for one rollout. One that cannot be read is a rejection.
func (s Store) Decisions(ctx context.Context, rolloutID string) ([]spec.Decision, error) {
	return s.decisions(ctx, spec.DecisionPartition(s.Group), rolloutID)
}

// GateDecisions returns what a gate's own approvers wrote for one ticket, and nothing else that they wrote.
func (s Store) GateDecisions(ctx context.Context, gate, ticket string) ([]spec.Decision, error) {
	decisions, err := s.decisions(ctx, spec.GatePartition(s.Group, gate), ticket)
	return slices.DeleteFunc(decisions, func(decision spec.Decision) bool { return decision.Ticket != ticket }), err
}

func (s Store) decisions(ctx context.Context, partition, prefix string) ([]spec.Decision, error) {
	items, err := s.query(ctx, partition, prefix, maxDecisions)
	if err != nil {
		return nil, err
	}
	var decisions []spec.Decision
	for _, stored := range items {
		var decision spec.Decision
		if err := json.Unmarshal(body(stored), &decision); err != nil {
			decision = spec.Decision{Reason: "the decision could not be read"}
		}
		if key, ok := stored[spec.SortKey].(*types.AttributeValueMemberS); ok {
			decision.Ticket = key.Value
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

const absent = "attribute_not_exists(" + spec.PartitionKey + ")"

func (s Store) putInput(partition, key string, value any) (*dynamodb.PutItemInput, error) {
	encoded, err := json.Marshal(value)
	return &dynamodb.PutItemInput{
		TableName: &s.Table,
		Item:      item{spec.PartitionKey: text(partition), spec.SortKey: text(key), bodyAttribute: text(string(encoded))},
	}, err
}

func (s Store) put(ctx context.Context, input *dynamodb.PutItemInput) error {
	_, err := s.Client.PutItem(ctx, input)
	if _, lost := errors.AsType[*types.ConditionalCheckFailedException](err); lost {
		return ErrConflict
	}
	return err
}

// query returns up to limit items whose keys begin with prefix, in descending order.
func (s Store) query(ctx context.Context, partition, prefix string, limit int) ([]item, error) {
	pages := dynamodb.NewQueryPaginator(s.Client, &dynamodb.QueryInput{
		TableName:                 &s.Table,
		KeyConditionExpression:    aws.String(spec.PartitionKey + " = :partition AND begins_with(" + spec.SortKey + ", :prefix)"),
		ExpressionAttributeValues: item{":partition": text(partition), ":prefix": text(prefix)},
		ConsistentRead:            aws.Bool(true),
		ScanIndexForward:          aws.Bool(false),
		Limit:                     aws.Int32(int32(limit)),
	})
	var items []item
	for pages.HasMorePages() && len(items) < limit {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
	}
	return items[:min(len(items), limit)], nil
}
