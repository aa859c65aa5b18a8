// Package asgrefreshtest tests stacks that use asgrefresh, without an AWS account and without
// building the handler.
//
// [MatchSnapshot] compares a stack of an app from [NewApp] with a stored template.
// [Rehearse] plays a change through on a simulation of AWS.
//
// CDK's Go bindings are not safe for concurrent use, so these tests must not call t.Parallel.
package asgrefreshtest
