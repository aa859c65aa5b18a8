// Command compose shows a construct of your own built on asgrefresh, used twice: the front end is
// replaced only after the back end has been.
//
//	cdk deploy --app "go run ./examples/compose" -c release=v2
//	cdk deploy --app "go run ./examples/compose" -c release=broken   stops at the back end
package main

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/constructs/asgrefresh"
	"github.com/asgrefresh/asgrefresh/examples/internal/release"
)

func main() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	newStack(app, release.Of(app))
	app.Synth(nil)
}

func newStack(scope constructs.Construct, name string) awscdk.Stack {
	stack := awscdk.NewStack(scope, jsii.String("Compose"), nil)
	asgrefresh.ConfigureHandler(stack, &asgrefresh.HandlerOptions{LogRetention: awslogs.RetentionDays_ONE_WEEK})
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2), NatGateways: jsii.Number(1)})

	back := newService(stack, "Back", serviceProps{vpc: vpc, release: name, size: 2})
	front := newService(stack, "Front", serviceProps{vpc: vpc, release: name, size: 3})
	front.calls(back)
	return stack
}
