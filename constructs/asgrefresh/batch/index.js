'use strict';
// Runs in jsii's Node process, and uses only CDK's published API. batch.go and survey.go call it, and say what for.
const path = require('path');
const { Aspects, FeatureFlags, FileAssetPackaging, Names, Stack, Stage, aws_iam: iam } = require('aws-cdk-lib');
const { Construct } = require('constructs');
const { Survey } = require('./survey');

// The priority is the lowest, because CDK refuses an aspect that turns up after a higher one has run.
function onVisit(host, action) {
  Aspects.of(host).add({ visit: (node) => node === host && action() }, { priority: 0 });
}

exports.Batch = class extends Survey {
  // Aspects run construct by construct, so this takes a construct that is the stack's last child.
  static visitLast(scope, aspect) {
    const stack = Stack.of(scope);
    const id = `${scope.node.id}Finish`;
    // A child that a leaf adds waits for the next pass, but only stabilization makes one.
    const stabilized = FeatureFlags.of(scope).isEnabled('@aws-cdk/core:aspectStabilization');
    onVisit(stabilized ? new Construct(scope, 'Aspect') : stack, () => {
      if (!stack.node.tryFindChild(id)) {
        onVisit(new Construct(stack, id), () => aspect.visit(stack));
      }
    });
  }

  static waitFor(waiter, needs) {
    needs.forEach((need) => waiter.addResourceDependency(need));
  }

  // Property injectors see the statements only if they are given as such, and not in a document.
  static newPolicy(scope, id, statements) {
    return new iam.Policy(scope, id, {
      policyName: Names.uniqueResourceName(scope, { maxLength: 100 }) + id,
      statements: JSON.parse(statements).map(iam.PolicyStatement.fromJson),
    });
  }

  static outdirOf(stack) {
    return path.resolve(stack.node.root.outdir);
  }

  static addAsset(stack, file, sourceHash, displayName) {
    const fileName = path.relative(Stage.of(stack).outdir, file);
    const { bucketName, objectKey } = stack.synthesizer.addFileAsset({
      fileName, sourceHash, displayName, packaging: FileAssetPackaging.FILE, deployTime: true,
    });
    return JSON.stringify({ fileName, bucketName, objectKey });
  }
};
