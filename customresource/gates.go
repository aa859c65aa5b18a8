package customresource

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	functions "github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/aws/fleetapi"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// ask puts a gate's question. Its error is ours, never the gate's.
func (v *invocation) ask(ctx context.Context, record *spec.Record, call rollout.GateCall) (rollout.GateAsked, error) {
	asked := rollout.GateAsked{Gate: &call.Gate}
	if call.Gate.IsApproval() {
		if err := v.notify(ctx, record, call); err != nil {
			asked.Error = err.Error()
		}
		return asked, nil
	}
	if call.Metrics != nil {
		return v.readMetrics(ctx, record.Group, asked, *call.Metrics), nil
	}
	details, err := v.fleet.Details(ctx, record.Group)
	if err != nil {
		return rollout.GateAsked{}, err
	}
	for _, instances := range [][]gate.Instance{call.Event.New, call.Event.Old} {
		for i, instance := range instances {
			if known := details[instance.ID]; known != nil {
				instances[i].PrivateAddress = known.PrivateAddress
			}
		}
	}
	asked.Answer, err = v.check(ctx, call)
	v.log.Info("asked a gate", "gate", call.Gate.Name, "verdict", spec.Plain(string(asked.Answer.Verdict), 40), "error", err)
	if err != nil {
		asked.Error, asked.Waking = err.Error(), waking(err)
	}
	return asked, nil
}

func (v *invocation) readMetrics(ctx context.Context, group string, asked rollout.GateAsked, query fleet.MetricQuery) rollout.GateAsked {
	ctx, cancel := context.WithTimeout(ctx, spec.CheckTimeLimit)
	defer cancel()
	data, err := v.fleet.Metrics(ctx, group, query)
	v.log.Info("read a gate's metrics", "gate", asked.Gate.Name, "from", query.From, "new", len(query.New), "old", len(query.Old), "error", err)
	if asked.Metrics, asked.Data = query, data; err != nil {
		asked.Error = err.Error()
	}
	return asked
}

// waking tells Lambda's refusals that end by themselves, once it has readied the function.
func waking(err error) bool {
	switch fleetapi.ErrorCode(err) {
	case "ResourceNotReadyException", "CodeArtifactUserPendingException", "ENINotReadyException", "SnapStartNotReadyException":
		return true
	case "ResourceConflictException":
		return strings.Contains(err.Error(), "Pending")
	default:
		return false
	}
}

// wakeTime is what a tick spares for all its wake-up calls. A sleeping function refuses at once.
const wakeTime = 10 * time.Second

// wake calls functions about no group and no instance. A call that is lost only leaves the waking to the gate.
func (v *invocation) wake(ctx context.Context, names []string) {
	ctx, cancel := context.WithTimeout(ctx, wakeTime)
	defer cancel()
	for _, name := range names {
		_, err := v.invoke(ctx, name, []byte("{}"))
		v.log.Info("waking a gate's function", "function", name, "error", err)
	}
}

func (v *invocation) invoke(ctx context.Context, name string, payload []byte) (*functions.InvokeOutput, error) {
	return v.functions.Invoke(ctx, &functions.InvokeInput{FunctionName: &name, Payload: payload},
		func(options *functions.Options) { options.Retryer = aws.NopRetryer{} })
}

func (v *invocation) check(ctx context.Context, call rollout.GateCall) (gate.Answer, error) {
	var answer gate.Answer
	payload, err := json.Marshal(call.Event)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, spec.CheckTimeLimit)
	defer cancel()
	out, err := v.invoke(ctx, call.Gate.Function, payload)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return answer, fmt.Errorf("it did not answer within %s; a longer test must answer %q", spec.Span(spec.CheckTimeLimit), gate.NotYet)
	case err != nil:
		return answer, err
	case out.FunctionError != nil:
		var thrown struct{ ErrorType, ErrorMessage string }
		_ = json.Unmarshal(out.Payload, &thrown) // any other shape leaves the message empty
		return answer, errors.New(spec.Plain("the function threw "+thrown.ErrorType+": "+thrown.ErrorMessage, rollout.MaxGateMessage))
	case json.Unmarshal(out.Payload, &answer) != nil:
		return answer, errors.New(`its answer is not an object such as {"verdict": "pass"}`)
	}
	return answer, nil
}

const notification = `%s in stack %s is waiting for approval at gate %s.

%s

Step %d of %d (%d%%) is done: the new release runs on %s, and the old one on %d.%s
%s

To approve:
  asgrefresh approve %s

To reject:
  asgrefresh reject %[12]s --reason 'why'
`

// change says what the approver is asked to let through.
func change(r *spec.Rollout) string {
	text := "What changes: " + spec.Plain(strings.Join(r.Why, "; "), 2000)
	if r.Options.Release != "" || r.From != "" {
		text = fmt.Sprintf("From release: %s\nTo release: %s\n%s", cmp.Or(r.From, "(no name)"), cmp.Or(r.Options.Release, "(no name)"), text)
	}
	return text
}

// consequence says what happens, and when, if nobody decides.
func consequence(deadline rollout.Deadline, owner spec.Owner) string {
	fails := "fails and rolls back"
	if owner.RollbackDisabled {
		fails = "fails"
	}
	text := fmt.Sprintf("The deploy %s if nobody decides by %s.", fails, deadline.At.UTC().Format(time.RFC1123))
	if deadline.Limit != "" {
		text += "\nThat is the end of " + deadline.Limit + ". The rest of the rollout must be done by then too, so decide well before."
	}
	return text
}

func (v *invocation) notify(ctx context.Context, record *spec.Record, call rollout.GateCall) error {
	current, stack := record.Rollout, spec.StackName(record.Rollout.StackID)
	// Naming the table and the ticket spares the approver every right but the one to write the decision.
	arguments := fmt.Sprintf("%s --region %s --group %s --table %s --ticket %s",
		spec.ShellWord(stack), v.region, spec.ShellWord(record.Group), spec.ShellWord(v.store.Table), call.Ticket)
	if call.Gate.OwnGrant {
		arguments += " --gate " + spec.ShellWord(call.Gate.Name)
	}
	var beyond string
	if call.Beyond > 0 {
		beyond = fmt.Sprintf("\nThat is a capacity of %d beyond the step's share, as after a scale-out.", call.Beyond)
	}
	message := fmt.Sprintf(notification, spec.Plain(current.Name, 200), stack, spec.Plain(call.Gate.Name, 200), change(current),
		call.Event.Step.Number, len(current.Options.Steps), call.Event.Step.Percent, spec.Count(len(call.Event.New), "instance"), len(call.Event.Old), beyond,
		consequence(call.Deadline, record.Owner), arguments)
	_, err := v.topics.Publish(ctx, &sns.PublishInput{
		TopicArn: &call.Gate.Topic,
		Subject:  aws.String(spec.Plain("Approval needed in stack "+stack, 99)),
		Message:  &message,
	})
	return err
}
