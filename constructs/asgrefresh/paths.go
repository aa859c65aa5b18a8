package asgrefresh

import (
	"reflect"
	"strings"
	"sync"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// These spare calls into Node. What they hold of a construct never changes, and jsii keeps every construct alive anyway.
var trees, paths, stacks sync.Map

func remembered[T any](cache *sync.Map, construct constructs.IConstruct, ask func() T) T {
	if !reflect.ValueOf(construct).Comparable() {
		return ask()
	}
	answer, known := cache.Load(construct)
	if !known {
		answer = ask()
		cache.Store(construct, answer)
	}
	return answer.(T)
}

// treeOf is the construct's Node.
func treeOf(construct constructs.IConstruct) constructs.Node {
	return remembered(&trees, construct, construct.Node)
}

func pathOf(construct constructs.IConstruct) string {
	return remembered(&paths, construct, func() string { return *treeOf(construct).Path() })
}

func stackOf(construct constructs.IConstruct) awscdk.Stack {
	return remembered(&stacks, construct, func() awscdk.Stack { return awscdk.Stack_Of(construct) })
}

func childPath(scope constructs.IConstruct, id *string) string {
	return strings.TrimPrefix(pathOf(scope)+"/"+valueOr(id, ""), "/")
}

// scopePaths lists a construct's path and those of its scopes, up to the app's, which is empty.
func scopePaths(path string) []string {
	if path == "" {
		return []string{""}
	}
	return append(scopePaths(scopePath(path)), path)
}

func scopePath(path string) string { return path[:max(strings.LastIndex(path, "/"), 0)] }

// within tells whether path is ancestor or lies below it.
func within(path, ancestor string) bool {
	return path == ancestor || ancestor == "" || strings.HasPrefix(path, ancestor+"/")
}
