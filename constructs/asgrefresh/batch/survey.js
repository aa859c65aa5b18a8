'use strict';
// Reads a stack, which would take five calls for each resource. survey.go has the types.
const { CfnParameter, CfnResource } = require('aws-cdk-lib');

const resourcesUnder = (scope) => scope.node.findAll().filter(CfnResource.isCfnResource);

function describeResource(resource) {
  const { stack, node } = resource;
  return {
    path: node.path,
    kind: resource.cfnResourceType,
    logicalId: stack.resolve(resource.logicalId),
    properties: stack.resolve(resource.cfnProperties),
  };
}

function describeMember(stack, resource) {
  const scopes = resource.node.scopes.slice(stack.node.scopes.length);
  const dependencies = [...resource.obtainDependencies(), ...scopes.flatMap((scope) => scope.node.dependencies)];
  const { condition, creationPolicy, updatePolicy } = resource.cfnOptions;
  return {
    ...describeResource(resource),
    conditional: condition !== undefined,
    policies: Object.entries({ ...creationPolicy, ...updatePolicy }).filter(([, value]) => value).map(([name]) => name),
    dependencies: dependencies.map((dependency) => dependency.node.path),
    nestedIn: scopes.find((scope) => scope.nestedStackParent === stack)?.nestedStackResource.node.path,
  };
}

function describeParameters(stack) {
  const parameters = stack.node.findAll().filter((construct) => construct instanceof CfnParameter);
  return Object.fromEntries(parameters.map(({ logicalId, type, default: value }) => [
    stack.resolve(logicalId),
    { type, default: typeof value === 'string' ? value : undefined },
  ]));
}

exports.Survey = class {
  static resources(stack, skipped, kept) {
    return resourcesUnder(stack).filter(({ node: { path } }) => !path.startsWith(skipped) || path.startsWith(kept));
  }

  static describe(stack, resources) {
    return JSON.stringify({
      members: resources.map((resource) => describeMember(stack, resource)),
      parameters: describeParameters(stack),
    });
  }

  static describeInApp(stack, kind) {
    return JSON.stringify(resourcesUnder(stack.node.root).filter((resource) => resource.cfnResourceType === kind).map(describeResource));
  }
};
