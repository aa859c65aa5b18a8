package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
)

// features lists a package's exported declarations, one compatible unit to a line.
func features(dir string) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, line := range fileFeatures(file) {
			lines = append(lines, file.Name.Name+": "+line)
		}
	}
	return lines, nil
}

func fileFeatures(file *ast.File) []string {
	var lines []string
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			lines = append(lines, funcFeatures(declaration)...)
		case *ast.GenDecl:
			var group ast.Expr
			for position, spec := range declaration.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					lines = append(lines, typeFeatures(spec)...)
				case *ast.ValueSpec:
					if spec.Values != nil {
						group = spec.Type
					}
					lines = append(lines, valueFeatures(declaration.Tok, spec, group, position)...)
				}
			}
		}
	}
	return lines
}

func funcFeatures(function *ast.FuncDecl) []string {
	if !function.Name.IsExported() {
		return nil
	}
	if function.Recv == nil {
		return []string{"func " + function.Name.Name + signature(function.Type)}
	}
	receiver := types.ExprString(function.Recv.List[0].Type)
	if !token.IsExported(strings.TrimPrefix(receiver, "*")) {
		return nil
	}
	return []string{"method (" + receiver + ") " + function.Name.Name + signature(function.Type)}
}

func valueFeatures(kind token.Token, spec *ast.ValueSpec, group ast.Expr, position int) []string {
	var lines []string
	for i, name := range spec.Names {
		if !name.IsExported() {
			continue
		}
		line := kind.String() + " " + name.Name
		if spec.Type != nil {
			group = spec.Type
		}
		if group != nil {
			line += " " + types.ExprString(group)
		}
		switch {
		case kind == token.CONST && i < len(spec.Values):
			line += " = " + types.ExprString(spec.Values[i])
		case kind == token.CONST:
			line += fmt.Sprintf(" at %d", position)
		}
		lines = append(lines, line)
	}
	return lines
}

func typeFeatures(spec *ast.TypeSpec) []string {
	if !spec.Name.IsExported() {
		return nil
	}
	prefix := "type " + spec.Name.Name
	switch definition := spec.Type.(type) {
	case *ast.StructType:
		listed, _ := members(definition.Fields)
		return prefixed(prefix+" struct", listed)
	case *ast.InterfaceType:
		listed, sealed := members(definition.Methods)
		if !sealed {
			// Users can implement it, so a new method would break them.
			return []string{prefix + " interface { " + strings.Join(listed, "; ") + " }"}
		}
		return prefixed(prefix+" interface", listed)
	default:
		return []string{prefix + " " + typeString(definition)}
	}
}

func prefixed(prefix string, members []string) []string {
	lines := []string{prefix}
	for _, member := range members {
		lines = append(lines, prefix+", "+member)
	}
	return lines
}

// members lists the exported fields or methods, and tells whether there are others.
func members(fields *ast.FieldList) (listed []string, hidden bool) {
	for _, field := range fields.List {
		if len(field.Names) == 0 {
			listed = append(listed, "embedded "+types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			if !name.IsExported() {
				hidden = true
				continue
			}
			member := name.Name + " " + typeString(field.Type)
			if field.Tag != nil {
				member += " " + field.Tag.Value
			}
			listed = append(listed, member)
		}
	}
	return listed, hidden
}

func typeString(expression ast.Expr) string {
	if function, ok := expression.(*ast.FuncType); ok {
		return "func" + signature(function)
	}
	return types.ExprString(expression)
}

// signature leaves out the parameters' names, which may change.
func signature(function *ast.FuncType) string {
	list := func(fields *ast.FieldList) string {
		var parts []string
		if fields != nil {
			for _, field := range fields.List {
				for range max(len(field.Names), 1) {
					parts = append(parts, typeString(field.Type))
				}
			}
		}
		return strings.Join(parts, ", ")
	}
	if results := list(function.Results); results != "" {
		return "(" + list(function.Params) + ") (" + results + ")"
	}
	return "(" + list(function.Params) + ")"
}
