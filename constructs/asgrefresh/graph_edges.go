package asgrefresh

import (
	"slices"
	"strings"
	"sync"

	"github.com/aws/constructs-go/constructs/v10"
)

// link draws the references. Dependencies take calls into Node, so they are read only where a search comes by.
func (g *graph) link() {
	for _, member := range g.members {
		g.byID[member.logicalID] = append(g.byID[member.logicalID], g.byPath[member.path])
	}
	for _, member := range g.members {
		n := g.byPath[member.path]
		for _, id := range member.mentions {
			n.after = append(n.after, g.byID[id]...)
		}
		n.dependencies = append(n.dependencies, sync.OnceValue(func() []*node { return g.dependenciesOf(member) }))
	}
}

func (g *graph) dependenciesOf(member *node) []*node {
	targets := *member.tree.Dependencies()
	for _, dependency := range *member.resource.ObtainDependencies() {
		if construct, ok := dependency.(constructs.IConstruct); ok {
			targets = append(targets, construct)
		}
	}
	return append(g.under(targets), g.inheritedBy(member.tree, member.path)...)
}

// inheritedBy lists the dependencies of a construct's scopes inside the stack.
func (g *graph) inheritedBy(tree constructs.Node, path string) []*node {
	scopePath := path[:max(strings.LastIndex(path, "/"), 0)]
	if _, known := g.inherited[scopePath]; !known && scopePath != g.stackPath {
		scope := tree.Scope().Node()
		g.inherited[scopePath] = append(g.under(*scope.Dependencies()), g.inheritedBy(scope, scopePath)...)
	}
	return g.inherited[scopePath]
}

// under lists the resources that are, or lie below, the given constructs.
func (g *graph) under(scopes []constructs.IConstruct) (found []*node) {
	for _, scope := range scopes {
		path := g.pathOf(scope)
		for _, member := range g.members {
			if within(member.path, path) {
				found = append(found, g.byPath[member.path])
			}
		}
	}
	return found
}

// waitsFor tells whether n comes after target, however indirectly.
func (n *node) waitsFor(target *node) bool {
	seen := map[*node]bool{}
	var search func(*node) bool
	search = func(from *node) bool {
		if from == target || seen[from] {
			return from == target
		}
		seen[from] = true
		return slices.ContainsFunc(from.after, search) ||
			slices.ContainsFunc(from.dependencies, func(read func() []*node) bool { return slices.ContainsFunc(read(), search) })
	}
	return search(n)
}
