package asgrefresh

import (
	"reflect"
	"strings"
	"sync"

	"github.com/aws/constructs-go/constructs/v10"
)

// paths spares two calls into Node each time. A path never changes, and jsii keeps every construct alive anyway.
var paths sync.Map

func pathOf(construct constructs.IConstruct) string {
	if !reflect.ValueOf(construct).Comparable() {
		return *construct.Node().Path()
	}
	path, known := paths.Load(construct)
	if !known {
		path = *construct.Node().Path()
		paths.Store(construct, path)
	}
	return path.(string)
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
