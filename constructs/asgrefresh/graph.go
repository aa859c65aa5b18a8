package asgrefresh

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

// graph is the order in which CloudFormation will create a stack's resources, as far as CDK shows it:
// references made only through AddPropertyOverride are invisible.
type graph struct {
	nodes             []*node
	byPath            map[string]*node
	byID              map[string][]*node
	parameters        map[string]parameter
	capacityProviders func() []description
	// hasConditions spares calls into Node.
	hasConditions bool
}

// node is one resource. Everything in a nested stack counts as the resource of that stack.
type node struct {
	resource   awscdk.CfnResource
	path, kind string
	logicalID  string
	// properties are resolved, and keyed in CDK's camel case.
	properties map[string]any
	// mentions are the logical ids, and the physical ids of imported things, in its properties.
	mentions []string
	// policies name the parts of its creation and update policies.
	policies []string
	// after lists what it refers to or depends on, and what we have ordered it after.
	after []*node
}

func newGraph(s *shared) *graph {
	// Every leg waits for the shared resources anyway. Only the role, with the user's grants, can lead to others.
	found := surveyOf(s.stack, pathOf(s), pathOf(s)+"/Role")
	g := &graph{byPath: map[string]*node{}, byID: map[string][]*node{}, parameters: found.Parameters}
	g.capacityProviders = sync.OnceValue(func() []description { return describeInApp(s.stack, kindCapacityProvider) })
	for _, m := range found.Members {
		g.hasConditions = g.hasConditions || m.Conditional
		if m.NestedIn == "" {
			n := &node{
				resource: m.resource, path: m.Path, kind: m.Kind, logicalID: m.LogicalID,
				properties: m.Properties, mentions: mentionsIn(m.Properties), policies: m.Policies,
			}
			g.nodes, g.byPath[m.Path] = append(g.nodes, n), n
		}
	}
	g.link(found.Members)
	return g
}

// link draws the references and the dependencies.
func (g *graph) link(members []member) {
	under := map[string][]*node{}
	for _, m := range members {
		n := g.byPath[cmp.Or(m.NestedIn, m.Path)]
		g.byPath[m.Path], g.byID[m.LogicalID] = n, append(g.byID[m.LogicalID], n)
		for _, scope := range scopePaths(m.Path) {
			under[scope] = append(under[scope], n)
		}
	}
	for _, m := range members {
		n := g.byPath[m.Path]
		mentions := n.mentions
		if m.NestedIn != "" {
			mentions = mentionsIn(m.Properties)
		}
		for _, id := range mentions {
			n.after = append(n.after, g.byID[id]...)
		}
		for _, scope := range m.Dependencies {
			n.after = append(n.after, under[scope]...)
		}
	}
}

func (g *graph) nodeOf(resource awscdk.CfnResource) *node { return g.byPath[pathOf(resource)] }

// waitsFor tells whether n comes after target, however indirectly.
func (n *node) waitsFor(target *node) bool {
	seen := map[*node]bool{}
	var search func(*node) bool
	search = func(from *node) bool {
		if from == target || seen[from] {
			return from == target
		}
		seen[from] = true
		return slices.ContainsFunc(from.after, search)
	}
	return search(n)
}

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
