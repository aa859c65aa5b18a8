// Package asgrefresh makes `cdk deploy` replace an Auto Scaling group's instances when what they
// launch with changes, wait for the result, and roll back on failure.
//
// [NewRefreshingAutoScalingGroup] takes the place of the stock group. [NewInstanceRefresh] adds the
// same rollout to a group that another construct made. [ConfigureHandler] sets up what the rollouts
// of a stack share.
//
// The package runs at synth time only. It compiles the Lambda handler from the app's own module, so
// it needs the Go toolchain but not Docker.
package asgrefresh
