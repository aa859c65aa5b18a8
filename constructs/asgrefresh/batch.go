package asgrefresh

import (
	_ "embed"
	"encoding/json"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	kernel "github.com/aws/jsii-runtime-go/runtime"
)

// Every call into CDK is a round trip to Node, so a jsii module of our own does there what would take many.
// It is loaded and called just as generated bindings do it, which jsii must keep working for every published library.
// `make snapshots` packs it, since importing archive/tar would make every user's app a cgo program.
//
//go:embed batch.tgz
var batchTarball []byte

const (
	batchName    = "asgrefresh-batch"
	batchVersion = "1.0.0" // jsii's cache goes by content, so this need never change
	batchClass   = batchName + ".Batch"
)

func askBatch[T any](method string, arguments ...any) (result T) {
	kernel.Load(batchName, batchVersion, batchTarball)
	kernel.StaticInvoke(batchClass, method, arguments, &result)
	return result
}

// readBatch is for an answer in JSON. jsii would fetch a struct field by field.
func readBatch[T any](method string, arguments ...any) T {
	return convert[T](json.RawMessage(askBatch[string](method, arguments...)))
}

func tellBatch(method string, arguments ...any) {
	kernel.Load(batchName, batchVersion, batchTarball)
	kernel.StaticInvokeVoid(batchClass, method, arguments)
}

type aspect struct{ visit func() }

func (a *aspect) Visit(constructs.IConstruct) { a.visit() }

// runLast calls finish once every other aspect has been through the stack, since those add tags and even resources.
func runLast(scope constructs.Construct, finish func()) {
	tellBatch("visitLast", scope, &aspect{finish})
}

func waitFor(waiter awscdk.CfnResource, needs ...awscdk.CfnResource) {
	if len(needs) > 0 {
		tellBatch("waitFor", waiter, needs)
	}
}

// newPolicy puts the stack's name in the policy's, since stacks that share a role would otherwise overwrite each other's.
func newPolicy(scope constructs.Construct, id string, statements []statement) awsiam.Policy {
	return askBatch[awsiam.Policy]("newPolicy", scope, id, asJSON(statements))
}

// outdirOf is absolute. Node resolves it, since the app may have changed its own directory.
func outdirOf(stack awscdk.Stack) string { return askBatch[string]("outdirOf", stack) }

// asset is where a file lies in its stage's cloud assembly, and where the CLI uploads it to.
type asset struct{ FileName, BucketName, ObjectKey string }

// addAsset takes a file that is in the app's output directory already.
func addAsset(stack awscdk.Stack, file, hash, displayName string) asset {
	return readBatch[asset]("addAsset", stack, file, hash, displayName)
}
