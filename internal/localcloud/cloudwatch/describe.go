package cloudwatch

import (
	"slices"
	"strings"

	"github.com/aws/smithy-go/encoding/cbor"

	"github.com/asgrefresh/asgrefresh/internal/localcloud/kit"
	"github.com/asgrefresh/asgrefresh/internal/localcloud/sim"
)

// epochTag marks a CBOR number as seconds since 1970.
const epochTag = 1

var stateReasons = map[State]string{
	OK:               "Threshold Crossed: 1 out of the last 1 datapoints was not greater than the threshold.",
	Firing:           "Threshold Crossed: 1 out of the last 1 datapoints was greater than the threshold.",
	InsufficientData: "Insufficient Data: 1 datapoint was unknown.",
}

type describeRequest struct {
	names, types         []string
	prefix, state, token string
	size                 int
}

// Serve implements sim.Service.
func (s *Service) Serve(call *sim.Call) (any, error) {
	if call.Operation != "DescribeAlarms" {
		return nil, sim.Unknown(call)
	}
	request, err := parseDescribe(call.Body)
	if err != nil {
		return nil, err
	}
	wantsComposite := slices.Contains(request.types, "CompositeAlarm")
	wantsMetric := slices.Contains(request.types, "MetricAlarm") || len(request.types) == 0

	// Composite alarms are returned only to a caller whose permission is scoped to *.
	resources := []string{"*"}
	if !wantsComposite && len(request.names) > 0 {
		resources = nil
		for _, name := range request.names {
			resources = append(resources, s.arn(name))
		}
	}
	for _, resource := range resources {
		if err := call.Authorize("cloudwatch:DescribeAlarms", resource, nil); err != nil {
			return nil, err
		}
	}

	names := s.Alarms()
	var found []int
	for position, name := range names {
		if composite := s.alarms[name].composite; composite && !wantsComposite || !composite && !wantsMetric {
			continue
		}
		if !strings.HasPrefix(name, request.prefix) || len(request.names) > 0 && !slices.Contains(request.names, name) {
			continue
		}
		if state, _ := s.State(name); request.state == "" || State(request.state) == state {
			found = append(found, position)
		}
	}
	page, next, err := kit.Page(found, func(position int) int { return position }, request.token, request.size, call.ShortPage)
	if err != nil {
		return nil, err
	}
	metric, composite := cbor.List{}, cbor.List{}
	for _, position := range page {
		if a := s.alarms[names[position]]; a.composite {
			composite = append(composite, s.describe(a))
		} else {
			metric = append(metric, s.describe(a))
		}
	}
	result := cbor.Map{"MetricAlarms": metric, "CompositeAlarms": composite}
	if next != "" {
		result["NextToken"] = cbor.String(next)
	}
	return result, nil
}

func (s *Service) describe(a *alarm) cbor.Value {
	since := &cbor.Tag{ID: epochTag, Value: cbor.Float64(float64(a.since.UnixMilli()) / 1000)}
	return cbor.Map{
		"AlarmName":                  cbor.String(a.name),
		"AlarmArn":                   cbor.String(s.arn(a.name)),
		"StateValue":                 cbor.String(a.state),
		"StateReason":                cbor.String(stateReasons[a.state]),
		"StateUpdatedTimestamp":      since,
		"StateTransitionedTimestamp": since,
	}
}

func parseDescribe(body []byte) (describeRequest, error) {
	request := describeRequest{size: 50}
	if len(body) == 0 {
		return request, nil
	}
	decoded, err := cbor.Decode(body)
	fields, isMap := decoded.(cbor.Map)
	if err != nil || !isMap {
		return request, sim.Errorf("SerializationException", "the request is not a CBOR map")
	}
	for name, value := range fields {
		switch name {
		case "AlarmNames":
			request.names = texts(value)
		case "AlarmTypes":
			request.types = texts(value)
		case "AlarmNamePrefix":
			request.prefix = text(value)
		case "StateValue":
			request.state = text(value)
		case "NextToken":
			request.token = text(value)
		case "MaxRecords":
			size, _ := value.(cbor.Uint)
			request.size = int(size)
		default:
			return request, sim.Errorf("InvalidParameterValue", "the local cloud does not model DescribeAlarms with %s", name)
		}
	}
	if request.size < 1 || request.size > 100 || len(request.names) > 100 {
		return request, sim.Errorf("ValidationError", "MaxRecords must be from 1 to 100, and AlarmNames may hold at most 100 names")
	}
	return request, nil
}

func text(value cbor.Value) string {
	s, _ := value.(cbor.String)
	return string(s)
}

func texts(value cbor.Value) []string {
	list, _ := value.(cbor.List)
	var all []string
	for _, item := range list {
		all = append(all, text(item))
	}
	return all
}
