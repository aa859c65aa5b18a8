package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/estimate"
	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/report"
	"github.com/asgrefresh/asgrefresh/cmd/asgrefresh/internal/stacks"
	"github.com/asgrefresh/asgrefresh/internal/aws/fleetapi"
	"github.com/asgrefresh/asgrefresh/internal/aws/store"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// callTimeout keeps a dead connection from hanging the command.
const callTimeout = 30 * time.Second

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// account is one region of an AWS account.
type account struct {
	*fleetapi.Client
	*clock
	stacks stacks.Reader
	tables *dynamodb.Client
	ssm    *ssm.Client
	sts    *sts.Client
	region string
	// owner returns the credentials' account number.
	owner func() (string, error)
	// denial is reported once.
	denial sync.Once
	// ordersDenied holds the groups whose orders are not asked for again.
	ordersDenied sync.Map
}

// connect loads the standard AWS configuration, and notes the region that it chose in shared.
func connect(ctx context.Context, shared *settings) (*account, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(shared.profile), config.WithRegion(shared.region),
		config.WithLogger(logging.Nop{}), config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)))
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return nil, fmt.Errorf("no AWS profile %q: `aws configure list-profiles` lists those that exist", missing.Profile)
	}
	switch shared.region = cfg.Region; {
	case err != nil:
		return nil, fmt.Errorf("cannot read the AWS configuration: %w", err)
	case cfg.Region == "":
		return nil, errors.New("no AWS region is set: give --region, or set AWS_REGION")
	case !regionName.MatchString(cfg.Region):
		return nil, fmt.Errorf("%q is not an AWS region: give --region one such as us-east-1", cfg.Region)
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, credentialsError{err}
	}
	dates := &clock{client: cfg.HTTPClient}
	cfg.HTTPClient = dates
	tokens := sts.NewFromConfig(cfg)
	return &account{
		Client: fleetapi.New(cfg),
		clock:  dates,
		stacks: stacks.Reader{Client: cloudformation.NewFromConfig(cfg)},
		tables: dynamodb.NewFromConfig(cfg),
		ssm:    ssm.NewFromConfig(cfg),
		sts:    tokens,
		region: cfg.Region,
		owner: sync.OnceValues(func() (string, error) {
			identity, err := tokens.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
			if err != nil {
				return "", err
			}
			return aws.ToString(identity.Account), nil
		}),
	}, nil
}

// clock tells the time by AWS's answers, since records are in AWS's time and this machine's may differ.
type clock struct {
	client aws.HTTPClient
	latest atomic.Pointer[time.Time]
}

// Do implements aws.HTTPClient.
func (c *clock) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if err == nil {
		if date, unreadable := http.ParseTime(response.Header.Get("Date")); unreadable == nil {
			c.latest.Store(&date)
		}
	}
	return response, err
}

// Now is the time of the latest answer.
func (c *clock) Now() time.Time {
	if latest := c.latest.Load(); latest != nil {
		return *latest
	}
	return time.Now().UTC().Truncate(time.Second)
}

// groups reads a stack, and returns those of its groups that wanted selects.
func (a *account) groups(ctx context.Context, name, wanted string) (*stacks.Deployed, []stacks.Group, error) {
	stack, err := a.stacks.Read(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	groups, err := wantedGroups(stack, stack.Groups(), wanted)
	return stack, groups, err
}

func wantedGroups(stack *stacks.Deployed, groups []stacks.Group, wanted string) ([]stacks.Group, error) {
	if len(groups) == 0 && stack.MayGainGroups() {
		return nil, fmt.Errorf("stack %s is still creating its groups: follow it with `asgrefresh watch`", stack.Name)
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("stack %s has no group with a rollout: add one with NewRefreshingAutoScalingGroup or NewInstanceRefresh", stack.Name)
	}
	return selectGroups(groups, wanted)
}

func selectGroups(groups []stacks.Group, wanted string) ([]stacks.Group, error) {
	return stacks.Select(groups, wanted, func(group stacks.Group) stacks.Group { return group })
}

func (a *account) store(group stacks.Group) store.Store {
	return store.Store{Client: a.tables, Table: group.Table, Group: group.Name}
}

// history reads a group's record, and up to limit rollouts.
func (a *account) history(ctx context.Context, group stacks.Group, limit int) (*spec.Record, []spec.Rollout, error) {
	if group.Table == "" {
		return &spec.Record{}, nil, nil
	}
	record, err := a.store(group).Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	history, err := a.store(group).History(ctx, record, limit)
	return record, history, err
}

// Facts reads a group, with enough of its history for a plan.
func (a *account) Facts(ctx context.Context, group stacks.Group) (report.Facts, error) {
	facts, err := a.facts(ctx, group, estimate.Sample)
	if err == nil && rollout.NeedsHistory(facts.Record) {
		facts.WholeHistory, err = a.store(group).ReadableHistory(ctx, facts.Record)
	}
	return facts, err
}

func (a *account) facts(ctx context.Context, group stacks.Group, rollouts int) (report.Facts, error) {
	facts := report.Facts{Group: group}
	var err error
	if facts.Record, facts.History, err = a.history(ctx, group, rollouts); err != nil {
		return facts, err
	}
	if facts.EarlyOrders, err = a.earlyOrders(ctx, group, facts.Record); err != nil {
		return facts, err
	}
	facts.Seen, err = a.Observe(ctx, fleet.Query{Group: group.Name, Known: facts.Record.Superseded, Details: true, IgnoredTargetGroups: ignoredTargetGroups(facts.Record)})
	return facts, err
}

func ignoredTargetGroups(record *spec.Record) []string {
	if record.Rollout == nil {
		return nil
	}
	return record.Rollout.Options.IgnoredTargetGroups
}
