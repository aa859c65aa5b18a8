package asgrefresh

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// graph is the order in which CloudFormation will create a stack's resources, as far as CDK shows it:
// references made only through AddPropertyOverride are invisible.
type graph struct {
	stackPath string
	nodes     []*node
	// members still lists the resources of nested stacks one by one.
	members    []*node
	byPath     map[string]*node
	byID       map[string][]*node
	parameters map[string]awscdk.CfnParameter
	// paths, inherited and hasConditions spare calls into Node, each of which is a round trip between processes.
	paths         map[constructs.IConstruct]string
	inherited     map[string][]*node
	hasConditions bool
	// providersElsewhere searches the rest of the app, so it does so at most once.
	providersElsewhere func() []map[string]any
}

// node is one resource. Everything in a nested stack counts as the resource of that stack.
type node struct {
	resource   awscdk.CfnResource
	tree       constructs.Node
	path, kind string
	logicalID  string
	// properties are resolved, and keyed in CDK's camel case.
	properties map[string]any
	// mentions are the logical ids, and the physical ids of imported things, in its properties.
	mentions []string
	// after lists what it refers to, and what we have ordered it after.
	after []*node
	// dependencies are those that the app has given it, or anything in its nested stack.
	dependencies []func() []*node
}

func newGraph(s *shared) *graph {
	stack := s.stack
	g := &graph{
		stackPath: s.stackPath, byPath: map[string]*node{}, byID: map[string][]*node{},
		parameters: map[string]awscdk.CfnParameter{}, paths: map[constructs.IConstruct]string{stack: s.stackPath}, inherited: map[string][]*node{},
	}
	g.providersElsewhere = sync.OnceValue(func() []map[string]any { return capacityProvidersOutside(stack) })
	stacks := []awscdk.Stack{stack}
	var nestedStacks []awscdk.Stack
	awaited := s.awaitedByEveryLeg()
	for _, construct := range subtree(stack)[1:] {
		if slices.Contains(awaited, construct) {
			continue
		}
		switch construct := construct.(type) {
		case awscdk.CfnParameter:
			id, _ := stack.Resolve(construct.LogicalId()).(string)
			g.parameters[id] = construct
		case awscdk.CfnCondition:
			g.hasConditions = true
		case awscdk.Resource, awscdk.CfnOutput:
			// They are no resources themselves, and asResource would have to ask Node.
		case awscdk.Stack:
			stacks = append(stacks, construct)
			if *construct.Nested() && pathOf(construct.NestedStackParent()) == g.stackPath {
				nestedStacks = append(nestedStacks, construct)
			}
		default:
			if resource := asResource(construct); resource != nil {
				g.add(resource)
			}
		}
	}
	g.describe(stacks)
	g.members = slices.Clone(g.nodes)
	for _, nested := range nestedStacks {
		g.collapse(nested)
	}
	g.link()
	return g
}

// awaitedByEveryLeg lists the shared constructs but for a user's grants. The graph can spare itself a look at them.
func (s *shared) awaitedByEveryLeg() []constructs.IConstruct {
	var grants []constructs.IConstruct
	if policy := s.role.Node().TryFindChild(jsii.String("DefaultPolicy")); policy != nil {
		grants = subtree(policy)
	}
	return slices.DeleteFunc(subtree(s), func(c constructs.IConstruct) bool { return slices.Contains(grants, c) })
}

func subtree(root constructs.IConstruct) []constructs.IConstruct {
	return *root.Node().FindAll(constructs.ConstructOrder_PREORDER)
}

func (g *graph) add(resource awscdk.CfnResource) {
	tree := resource.Node()
	n := &node{resource: resource, tree: tree, path: *tree.Path()}
	g.nodes = append(g.nodes, n)
	g.byPath[n.path], g.paths[resource] = n, n.path
}

// describe resolves each stack's resources at once.
func (g *graph) describe(stacks []awscdk.Stack) {
	left := g.nodes
	// They are in preorder, so going backwards a nested stack takes its own before its parent does.
	for _, stack := range slices.Backward(stacks) {
		path := g.pathOf(stack)
		var own, others []*node
		var resources []awscdk.CfnResource
		for _, n := range left {
			if within(n.path, path) {
				own, resources = append(own, n), append(resources, n.resource)
			} else {
				others = append(others, n)
			}
		}
		for i, described := range describeAll(stack, resources) {
			own[i].kind, own[i].logicalID, own[i].properties = described.Kind, described.LogicalID, described.Properties
			own[i].mentions = mentionsIn(described.Properties)
		}
		left = others
	}
}

func (g *graph) collapse(nested awscdk.Stack) {
	path, owner := pathOf(nested), g.nodeOf(nested.NestedStackResource())
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool {
		if within(n.path, path) {
			g.byPath[n.path] = owner
		}
		return within(n.path, path)
	})
}

func (g *graph) pathOf(construct constructs.IConstruct) string {
	if _, known := g.paths[construct]; !known {
		g.paths[construct] = pathOf(construct)
	}
	return g.paths[construct]
}

func (g *graph) nodeOf(resource awscdk.CfnResource) *node { return g.byPath[g.pathOf(resource)] }

// referenced lists the resources of a kind that n's properties name.
func (g *graph) referenced(n *node, kind string) []*node {
	var found []*node
	for _, id := range n.mentions {
		for _, target := range g.byID[id] {
			if target.kind == kind {
				found = append(found, target)
			}
		}
	}
	return found
}

var (
	importedID   = regexp.MustCompile(`^(sg|subnet|vpc|rtb)-[0-9a-f]+$|^arn:.*:targetgroup/`)
	substitution = regexp.MustCompile(`\$\{([A-Za-z0-9]+)[.}]`)
)

func mentionsIn(value any) []string {
	var found []string
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				walk(key, child)
			}
		case []any:
			for i, child := range value {
				if i > 0 {
					key = ""
				}
				walk(key, child)
			}
		case string:
			switch {
			case key == "Fn::Sub":
				for _, match := range substitution.FindAllStringSubmatch(value, -1) {
					found = append(found, match[1])
				}
			case key == "Fn::GetAtt" || key == "Ref" && !strings.HasPrefix(value, "AWS::"):
				id, _, _ := strings.Cut(value, ".")
				found = append(found, id)
			case key == "Fn::ImportValue" || importedID.MatchString(value):
				found = append(found, value)
			}
		}
	}
	walk("", value)
	slices.Sort(found)
	return slices.Compact(found)
}
