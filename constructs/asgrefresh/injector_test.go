package asgrefresh_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"testing"
	"testing/fstest"

	kernel "github.com/aws/jsii-runtime-go/runtime"
)

// blueprint is a JavaScript library, since jsii cannot hand a policy's props to an injector in Go.
var blueprint = fstest.MapFS{
	"package/package.json": {Data: []byte(`{"name": "blueprint", "version": "1.0.0"}`)},
	"package/.jsii": {Data: []byte(`{"schema": "jsii/0.10.0", "jsiiVersion": "1.0.0", "name": "blueprint", "version": "1.0.0", "types": {"blueprint.Rules": {
		"kind": "class", "assembly": "blueprint", "fqn": "blueprint.Rules", "name": "Rules",
		"methods": [{"name": "requireTls", "static": true, "parameters": [{"name": "stack", "type": {"fqn": "aws-cdk-lib.Stack"}}]}]}}}`)},
	"package/index.js": {Data: []byte(`
		const { PropertyInjectors, aws_iam: iam } = require('aws-cdk-lib');
		exports.Rules = class {
			static requireTls(stack) {
				PropertyInjectors.of(stack).add({
					constructUniqueId: iam.Policy.PROPERTY_INJECTION_ID,
					inject(props) {
						props?.statements?.forEach((statement) => statement.addCondition('Bool', { 'aws:SecureTransport': 'true' }));
						return props;
					},
				});
			}
		};`)},
}

func TestAPropertyInjectorSeesOurStatements(t *testing.T) {
	var tarball bytes.Buffer
	compressor := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(compressor)
	if err := errors.Join(archive.AddFS(blueprint), archive.Close(), compressor.Close()); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, nil)
	kernel.Load("blueprint", "1.0.0", tarball.Bytes())
	kernel.StaticInvokeVoid("blueprint.Rules", "requireTls", []any{s.Stack})
	s.web(options{})
	tpl := synth(t, s.Stack)
	for _, policy := range []string{"AsgRefreshPolicy", "AsgRefreshLoopPolicy", "AsgRefreshStartPolicy"} {
		wantText(t, asJSON(tpl.statements(policy)), "aws:SecureTransport")
	}
}
