package fleetapi

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
)

// Alarms reads the alarms' states. It lacks those that do not exist.
func (c *Client) Alarms(ctx context.Context, names []string) (map[string]fleet.Alarm, error) {
	if len(names) == 0 {
		return nil, nil
	}
	alarms := map[string]fleet.Alarm{}
	if err := c.addAlarms(ctx, alarms, names, types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm); err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, found := alarms[name]; return found })
	if len(missing) == 0 {
		return alarms, nil
	}
	// Log alarms get a call of their own, since a region that lacks them may refuse their type, and with it the other two.
	if err := c.addAlarms(ctx, alarms, missing, types.AlarmTypeLogAlarm); err != nil && ErrorCode(err) != "ValidationError" {
		return nil, err
	}
	return alarms, nil
}

func (c *Client) addAlarms(ctx context.Context, alarms map[string]fleet.Alarm, names []string, kinds ...types.AlarmType) error {
	pages := cloudwatch.NewDescribeAlarmsPaginator(c.cloudwatch, &cloudwatch.DescribeAlarmsInput{AlarmNames: names, AlarmTypes: kinds})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, alarm := range page.MetricAlarms {
			alarms[aws.ToString(alarm.AlarmName)] = alarmOf(alarm.StateValue, alarm.StateReason, alarm.StateTransitionedTimestamp)
		}
		for _, alarm := range page.CompositeAlarms {
			alarms[aws.ToString(alarm.AlarmName)] = alarmOf(alarm.StateValue, alarm.StateReason, alarm.StateTransitionedTimestamp)
		}
		for _, alarm := range page.LogAlarms {
			alarms[aws.ToString(alarm.AlarmName)] = alarmOf(alarm.StateValue, alarm.StateReason, alarm.StateTransitionedTimestamp)
		}
	}
	return nil
}

func alarmOf(state types.StateValue, reason *string, since *time.Time) fleet.Alarm {
	return fleet.Alarm{State: string(state), Reason: aws.ToString(reason), Since: aws.ToTime(since)}
}

func beganToFire(alarms map[string]fleet.Alarm, since time.Time) bool {
	for _, alarm := range alarms {
		if alarm.State == fleet.AlarmFiring && alarm.Since.After(since) {
			return true
		}
	}
	return false
}
