// Package fleetapi reads a group from AWS into an observation, and carries out what a rollout decides.
package fleetapi

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
)

// Client talks to the services that know about a fleet.
type Client struct {
	autoscaling *autoscaling.Client
	cloudwatch  *cloudwatch.Client
	elb         *elb.Client
	ec2         *ec2Client
	// deletedGroups is true if activities are also read for a group that is gone.
	deletedGroups *bool
}

// New returns a client for config's account and region.
func New(config aws.Config) *Client {
	scaling := autoscaling.NewFromConfig(config)
	return &Client{
		autoscaling: scaling,
		cloudwatch:  cloudwatch.NewFromConfig(config),
		elb:         elb.NewFromConfig(config),
		ec2:         newEC2Client(config, scaling.Options()),
	}
}

// Observe looks at a group. No call is made per instance.
func (c *Client) Observe(ctx context.Context, query fleet.Query) (fleet.Observation, error) {
	var seen fleet.Observation
	var err error
	// Refreshes come first: a refresh seen to have ended then has all its effects in the group.
	if seen.Refreshes, err = c.Refreshes(ctx, query.Group); err != nil {
		return seen, err
	}
	if seen.Group, err = c.group(ctx, query.Group, query.IgnoredTargetGroups); err != nil || seen.Group == nil {
		return seen, err
	}
	if seen.Versions, err = c.versions(ctx, seen.Group, query.Known); err != nil {
		return seen, err
	}
	if seen.Alarms, err = c.Alarms(ctx, query.Alarms); err != nil {
		return seen, err
	}
	if !query.LaunchesSince.IsZero() && beganToFire(seen.Alarms, query.LaunchesSince) {
		if seen.Launches, err = c.launches(ctx, query.Group, query.LaunchesSince); err != nil {
			return seen, err
		}
	}
	if !query.FailedLaunchesSince.IsZero() {
		if seen.FailedLaunches, err = c.failedLaunches(ctx, query.Group, query.FailedLaunchesSince); err != nil {
			return seen, err
		}
	}
	if !query.LossesSince.IsZero() && query.MayHaveLost(seen.Group) {
		if seen.Losses, err = c.losses(ctx, query.Group, query.LossesSince); err != nil {
			return seen, err
		}
	}
	if len(query.Peers) > 0 {
		if seen.ShortPeers, err = c.shortPeers(ctx, query.StackID, query.Peers, query.IgnoredTargetGroups); err != nil {
			return seen, err
		}
	}
	if query.Details {
		err = c.addDetails(ctx, seen.Group)
	}
	return seen, err
}

// ErrorCode returns the code of a service's error answer, or "" for any other error.
func ErrorCode(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// Denied tells whether the caller lacks a right.
func Denied(err error) bool {
	code := ErrorCode(err)
	return strings.HasPrefix(code, "AccessDenied") || code == "UnauthorizedOperation"
}
