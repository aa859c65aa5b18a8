// Command eks is a cluster of self-managed workers, drained by aws-node-termination-handler in queue
// mode. After the first deploy, install the handler with the command in the stack's outputs.
//
//	cdk deploy --app "go run ./examples/eks" -c release=v2
package main

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsautoscaling"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseksv2"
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

const (
	kubernetesVersion = "1.35"
	serviceRange      = "172.20.0.0/16"
)

func newStack(scope constructs.Construct, name string) awscdk.Stack {
	stack := awscdk.NewStack(scope, jsii.String("Eks"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2), NatGateways: jsii.Number(1)})
	// Whoever is to run kubectl and helm: cdk deploy --parameters AdminRoleArn=...
	admin := awscdk.NewCfnParameter(stack, jsii.String("AdminRoleArn"), &awscdk.CfnParameterProps{Default: ""})
	cluster := awseksv2.NewCluster(stack, jsii.String("Cluster"), &awseksv2.ClusterProps{
		Vpc:                 vpc,
		Version:             awseksv2.KubernetesVersion_Of(jsii.String(kubernetesVersion)),
		ServiceIpv4Cidr:     jsii.String(serviceRange),
		DefaultCapacityType: awseksv2.DefaultCapacityType_EC2,
		DefaultCapacity:     jsii.Number(0),
	})
	adminAccess := cluster.GrantClusterAdmin(jsii.String("Admin"), admin.ValueAsString())
	adminAccess.Node().DefaultChild().(awscdk.CfnResource).CfnOptions().SetCondition(
		awscdk.NewCfnCondition(stack, jsii.String("HasAdmin"), &awscdk.CfnConditionProps{
			Expression: awscdk.Fn_ConditionNot(awscdk.Fn_ConditionEquals(admin.ValueAsString(), "")),
		}))

	image := "/aws/service/eks/optimized-ami/" + kubernetesVersion + "/amazon-linux-2023/x86_64/standard/recommended/image_id"
	workers := asgrefresh.NewRefreshingAutoScalingGroup(stack, jsii.String("Workers"), &asgrefresh.RefreshingAutoScalingGroupProps{
		AutoScalingGroupProps: awsautoscaling.AutoScalingGroupProps{
			Vpc:           vpc,
			InstanceType:  awsec2.NewInstanceType(jsii.String("t3.medium")),
			MachineImage:  awsec2.MachineImage_FromSsmParameter(&image, &awsec2.SsmParameterImageOptions{Os: awsec2.OperatingSystemType_LINUX}),
			UserData:      nodeConfig(cluster),
			RequireImdsv2: jsii.Bool(true),
			MinCapacity:   jsii.Number(3),
			MaxCapacity:   jsii.Number(6),
		},
		Refresh: &asgrefresh.RefreshOptions{
			// Auto Scaling cannot see whether a node has joined, so this is the time that it gets.
			InstanceWarmup: awscdk.Duration_Minutes(jsii.Number(3)),
			Triggers:       &map[string]*string{"release": &name},
		},
	})
	cluster.ConnectAutoScalingGroupCapacity(workers, &awseksv2.AutoScalingGroupOptions{BootstrapEnabled: jsii.Bool(false)})
	awseksv2.NewAccessEntry(stack, jsii.String("WorkerAccess"), &awseksv2.AccessEntryProps{
		Cluster:         cluster,
		Principal:       workers.Role().RoleArn(),
		AccessEntryType: awseksv2.AccessEntryType_EC2_LINUX,
		AccessPolicies:  &[]awseksv2.IAccessPolicy{},
	})
	addTerminationHandler(stack, cluster, workers)
	return stack
}

// nodeConfig is what nodeadm, on Amazon Linux 2023, needs to join the cluster.
func nodeConfig(cluster awseksv2.Cluster) awsec2.UserData {
	return awsec2.UserData_Custom(jsii.String(fmt.Sprintf(`apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: %s
    apiServerEndpoint: %s
    certificateAuthority: %s
    cidr: %s
`, *cluster.ClusterName(), *cluster.ClusterEndpoint(), *cluster.ClusterCertificateAuthorityData(), serviceRange)))
}
