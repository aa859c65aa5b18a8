package asgrefresh

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// handlerCode is a stack's copy of the handler: prebuilt, or on its way.
type handlerCode struct {
	prebuilt awslambda.Code
	// await blocks until the zip is ready.
	await func() (builtHandler, error)
}

// builds holds one build per app, by output directory.
var builds sync.Map

func startHandlerCode(stack awscdk.Stack, prebuilt awslambda.Code) *handlerCode {
	if prebuilt != nil {
		return &handlerCode{prebuilt: prebuilt}
	}
	outdir := outdirOf(stack)
	stubbed := fmt.Sprint(treeOf(stack).TryGetContext(jsii.String(spec.StubHandlerKey))) == "true"
	// The CLI turns bundling off where it deploys nothing, as in `cdk ls` and `cdk destroy`.
	if stubbed || !*stack.BundlingRequired() {
		return &handlerCode{await: func() (builtHandler, error) {
			return zipHandler(outdir, strings.NewReader(stub))
		}}
	}
	build, started := builds.LoadOrStore(outdir, sync.OnceValues(func() (builtHandler, error) {
		return buildHandler(outdir, os.Stderr, slowBuild)
	}))
	await := build.(func() (builtHandler, error))
	if !started {
		go func() { _, _ = await() }() // bindCode gets the same result
	}
	return &handlerCode{await: await}
}

const stub = "#!/bin/sh\necho 'The handler was not built for this synth.' >&2\nexit 1\n"

// bindCode waits for the build and points the functions at it.
func (s *shared) bindCode() error {
	if s.code.prebuilt != nil {
		return bindPrebuilt(s, s.code.prebuilt, s.functions)
	}
	built, err := s.code.await()
	if err != nil {
		return fmt.Errorf("%s: %w", pathOf(s), err)
	}
	if !built.upToDate() {
		return fmt.Errorf("%s: the handler %s has gone since it was built; give each App an output directory of its own", pathOf(s), built.zip)
	}
	// Code_FromAsset would import the bucket, which loads CDK's region data, and copy the zip. Together they add 3% to a synth.
	location := addAsset(s.stack, built.zip, built.hash, sharedID+"/Code")
	described := fmt.Sprint(treeOf(s).TryGetContext(jsii.String("aws:cdk:enable-asset-metadata"))) == "true"
	for _, function := range s.functions {
		function.SetCode(&awslambda.CfnFunction_CodeProperty{S3Bucket: &location.BucketName, S3Key: &location.ObjectKey})
		if described {
			function.AddMetadata(jsii.String("aws:asset:path"), location.FileName)
			function.AddMetadata(jsii.String("aws:asset:is-bundled"), false)
			function.AddMetadata(jsii.String("aws:asset:property"), "Code")
		}
	}
	return nil
}

func bindPrebuilt(scope constructs.Construct, code awslambda.Code, functions []awslambda.CfnFunction) error {
	location := code.Bind(scope).S3Location
	if location == nil {
		return propError{pathOf(scope), "HandlerOptions.Code", "inline code or an image", "use Code_FromAsset or Code_FromBucket"}
	}
	for _, function := range functions {
		function.SetCode(&awslambda.CfnFunction_CodeProperty{
			S3Bucket: location.BucketName, S3Key: location.ObjectKey, S3ObjectVersion: location.ObjectVersion,
		})
		code.BindToResource(function, nil)
	}
	return nil
}
