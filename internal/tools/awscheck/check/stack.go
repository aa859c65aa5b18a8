package check

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/asgrefresh/asgrefresh/internal/tools/account"
)

var capabilities = []cfn.Capability{cfn.CapabilityCapabilityIam}

// stack is what a trial knows of its stack.
type stack struct {
	// claimed is set once there may be a stack of ours, and stackID once it was seen.
	claimed bool
	stackID string
	// owned has a physical id for each type of resource.
	owned map[string]string
	// updatedBefore tells the end of the latest update from that of the one before.
	updatedBefore *time.Time
}

func createNetwork(t *trial) {
	t.say(t.Name, "started")
	created := t.requireStatus(t.create(t.plan.networkTemplate), cfn.StackStatusCreateComplete)
	output := func(key string) string { return account.Output(created, key) }
	t.network = network{output("Image"), output("Vpc"), output("Subnet"), output("SecurityGroup"), output("Balancer")}
}

// create returns the stack when it is complete or has failed.
func (t *trial) create(render func() (string, error)) cfn.Stack {
	t.beginCreate(render)
	return t.awaitStack()
}

func (t *trial) beginCreate(render func() (string, error)) {
	body, err := render()
	t.must(err)
	name := t.blueprint.Name
	existing, err := t.Stack(t.ctx, name)
	t.must(err)
	if existing.StackId != nil {
		t.stop("a stack named %s exists already, and the check will not touch it", name)
	}
	t.claimed = true
	// If Ctrl-C cut this call short, the stack could appear after the clean-up had looked for it.
	out, err := t.Stacks.CreateStack(context.WithoutCancel(t.ctx), &cloudformation.CreateStackInput{
		StackName: &name, TemplateBody: &body, Capabilities: capabilities, ClientRequestToken: &name,
	})
	t.must(err)
	t.stackID = aws.ToString(out.StackId)
}

// createGroup deploys the experiment's shape.
func (t *trial) createGroup() cfn.Stack {
	created := t.requireStatus(t.create(t.blueprint.template), cfn.StackStatusCreateComplete)
	owned, err := t.PhysicalIDs(t.ctx, t.stackID)
	t.must(err)
	t.owned = owned
	t.await("the group to show", patience, func() bool { return len(t.describeGroup()) > 0 })
	return created
}

// beginUpdate deploys the blueprint as it is now. The input may say how.
func (t *trial) beginUpdate(input cloudformation.UpdateStackInput) {
	body, err := t.blueprint.template()
	t.must(err)
	t.updatedBefore = new(aws.ToTime(t.readStack().LastUpdatedTime))
	input.StackName, input.TemplateBody, input.Capabilities = &t.stackID, &body, capabilities
	_, err = t.Stacks.UpdateStack(t.ctx, &input)
	t.must(err)
}

// release moves the group to a new version of its launch template, which makes every instance stale.
func (t *trial) release(behaviour server) {
	before := t.look().version
	t.blueprint.Release, t.blueprint.Server = t.blueprint.Release+1, behaviour
	t.beginUpdate(cloudformation.UpdateStackInput{})
	t.requireStatus(t.awaitStack(), cfn.StackStatusUpdateComplete)
	t.await("the group to show its new version", patience, func() bool { return t.look().version != before })
}

func (t *trial) readStack() cfn.Stack {
	read, err := t.Stack(t.ctx, t.stackID)
	t.must(err)
	return read
}

// current tells whether a read shows the latest operation that we asked for.
func (t *trial) current(read cfn.Stack) bool {
	return read.StackId != nil && (t.updatedBefore == nil || aws.ToTime(read.LastUpdatedTime).After(*t.updatedBefore))
}

func (t *trial) atRest(read cfn.Stack) bool {
	return t.current(read) && !account.Changing(read.StackStatus)
}

func (t *trial) awaitStack() (read cfn.Stack) {
	t.await("the stack's operation to end", patience, func() bool { read = t.readStack(); return t.atRest(read) })
	return read
}

func (t *trial) requireStatus(read cfn.Stack, wanted cfn.StackStatus) cfn.Stack {
	if read.StackStatus != wanted {
		failure := t.firstFailure()
		t.stop("%s is %s: %s: %s", t.blueprint.Name, read.StackStatus, aws.ToString(failure.LogicalResourceId), aws.ToString(failure.ResourceStatusReason))
	}
	return read
}

// events are oldest first.
func (t *trial) events() []cfn.StackEvent {
	events, err := t.Events(t.ctx, t.stackID)
	t.must(err)
	slices.Reverse(events)
	return events
}

func (t *trial) firstFailure() cfn.StackEvent {
	for _, event := range t.events() {
		if event.ResourceStatus == cfn.ResourceStatusCreateFailed || event.ResourceStatus == cfn.ResourceStatusUpdateFailed {
			return event
		}
	}
	return cfn.StackEvent{}
}
