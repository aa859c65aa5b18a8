package fleetapi

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
)

// maxActivities bounds one read. They come newest first, and every tick reads again.
const maxActivities = 1000

// An activity has no type or instance field, only prose.
var (
	instanceID = regexp.MustCompile(`\bi-[0-9a-f]{8,17}\b`)
	unhealthy  = regexp.MustCompile(`(?i)health[- ]?check|status checks?|unhealthy`)
	unrelated  = regexp.MustCompile(`(?i)spot|rebalance|instance refresh`)
)

// vanished is the cause given for an instance that EC2 ended, which includes a Spot interruption.
const vanished = "terminated or stopped"

func (c *Client) activities(ctx context.Context, group string, since time.Time, limit int, statuses ...string) ([]types.Activity, error) {
	filters := []types.Filter{{Name: aws.String("StartTimeLowerBound"), Values: []string{since.UTC().Format(time.RFC3339)}}}
	if len(statuses) > 0 {
		filters = append(filters, types.Filter{Name: aws.String("Status"), Values: statuses})
	}
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(c.autoscaling, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &group,
		Filters:              filters,
		IncludeDeletedGroups: c.deletedGroups,
	})
	var activities []types.Activity
	for pages.HasMorePages() && len(activities) < limit {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		activities = append(activities, page.Activities...)
	}
	return activities[:min(len(activities), limit)], nil
}

func (c *Client) failedLaunches(ctx context.Context, group string, since time.Time) ([]fleet.Activity, error) {
	activities, err := c.activities(ctx, group, since, maxActivities, "Failed", "Cancelled")
	var launches []fleet.Activity
	for _, activity := range activities {
		description, message := aws.ToString(activity.Description), aws.ToString(activity.StatusMessage)
		if strings.HasPrefix(description, "Launching") {
			launches = append(launches, fleet.Activity{
				Instance:  instanceID.FindString(description + " " + message),
				At:        aws.ToTime(cmp.Or(activity.EndTime, activity.StartTime)),
				Message:   cmp.Or(message, description),
				Abandoned: strings.Contains(strings.ToLower(message), "abandon"),
			})
		}
	}
	return launches, err
}

func (c *Client) launches(ctx context.Context, group string, since time.Time) ([]fleet.Activity, error) {
	activities, err := c.activities(ctx, group, since, maxActivities, "Successful")
	var launches []fleet.Activity
	for _, activity := range activities {
		if description := aws.ToString(activity.Description); strings.HasPrefix(description, "Launching") {
			launches = append(launches, fleet.Activity{Instance: instanceID.FindString(description), At: aws.ToTime(activity.StartTime)})
		}
	}
	return launches, err
}

// losses lists the instances that were terminated for their health.
func (c *Client) losses(ctx context.Context, group string, since time.Time) ([]fleet.Activity, error) {
	activities, err := c.activities(ctx, group, since, maxActivities)
	if err != nil {
		return nil, err
	}
	var losses []fleet.Activity
	var doubtful []string
	for _, activity := range activities {
		description, cause := aws.ToString(activity.Description), aws.ToString(activity.Cause)
		if !strings.HasPrefix(description, "Terminating") || !unhealthy.MatchString(cause) || unrelated.MatchString(cause) {
			continue
		}
		loss := fleet.Activity{Instance: instanceID.FindString(description), At: aws.ToTime(activity.StartTime), Message: cause}
		loss.ShutDown = strings.Contains(cause, vanished)
		if losses = append(losses, loss); loss.ShutDown {
			doubtful = append(doubtful, loss.Instance)
		}
	}
	ended, err := c.endedByThemselves(ctx, doubtful)
	return slices.DeleteFunc(losses, func(loss fleet.Activity) bool { return loss.ShutDown && !ended[loss.Instance] }), err
}
