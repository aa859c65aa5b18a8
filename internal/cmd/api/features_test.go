package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestOnlyIncompatibleChangesLoseAFeature(t *testing.T) {
	for name, change := range map[string]struct {
		before, after string
		breaks        bool
	}{
		"a field is added":                {"type P struct{ A int }", "type P struct{ A, B int }", false},
		"a parameter is renamed":          {"func F(a int) {}", "func F(b int) {}", false},
		"a sealed interface grows":        {"type I interface{ A(); x() }", "type I interface{ A(); B(); x() }", false},
		"something private goes":          {"type p struct{}; func (p) M() {}; func f() {}", "", false},
		"an open interface grows":         {"type I interface{ A() }", "type I interface{ A(); B() }", true},
		"a field changes type":            {"type P struct{ A int }", "type P struct{ A *int }", true},
		"a JSON name changes":             {"type P struct{ A int `json:\"a\"` }", "type P struct{ A int `json:\"b\"` }", true},
		"a function gains a parameter":    {"func F(a int) {}", "func F(a, b int) {}", true},
		"a method goes":                   {"type P int; func (P) M() {}", "type P int", true},
		"a constant changes value":        {`const A = "a"`, `const A = "b"`, true},
		"a constant moves within its run": {"const ( A = iota; B )", "const ( A = iota; C; B )", true},
	} {
		list := func(source string) []string {
			file, err := parser.ParseFile(token.NewFileSet(), "", "package p; "+source, 0)
			if err != nil {
				t.Fatal(err)
			}
			return fileFeatures(file)
		}
		if lost := missingFrom(list(change.after), list(change.before)); (len(lost) > 0) != change.breaks {
			t.Errorf("%s: lost %q, want a break to be %t", name, lost, change.breaks)
		}
	}
}
