package lint

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// eachGoFile visits the Go files of every module in the repository, whatever their build tags.
func eachGoFile(t *testing.T, visit func(name string, text []byte)) {
	t.Helper()
	root, visited := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && isSkipped(name):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err == nil {
			visited++
			visit(name, text)
		}
		return err
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d Go files: %v", visited, err)
	}
}

func isSkipped(folder string) bool {
	base := path.Base(folder)
	hidden := folder != "." && strings.HasPrefix(base, ".")
	// faas-cli copies the sources into build.
	return hidden || base == "testdata" || base == "vendor" || folder == "build"
}

func TestFilesAreShort(t *testing.T) {
	const maxLines = 300
	eachGoFile(t, func(name string, text []byte) {
		if lines := bytes.Count(text, []byte("\n")); lines > maxLines && !strings.HasSuffix(name, "_test.go") {
			t.Errorf("%s has %d lines, and the limit is %d: split it by subject", name, lines, maxLines)
		}
	})
}

func TestOneThingALine(t *testing.T) {
	eachGoFile(t, func(name string, text []byte) {
		for _, at := range unrelatedInitializers(t, name, text) {
			t.Errorf("%s:%d: the condition is not about the initializer: give that a line of its own", name, at.Line)
		}
	})
}

// unrelatedInitializers finds the if and switch statements whose initializer hides an effect.
// An initializer may declare variables with :=, or assign with = if the condition reads something that it assigns.
// It may never be a bare call, a send, or an update such as ++ or +=.
func unrelatedInitializers(t *testing.T, name string, text []byte) (found []token.Position) {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if init, conditions := header(node); init != nil && !servesConditions(init, conditions) {
			found = append(found, files.Position(init.Pos()))
		}
	}
	return found
}

// header returns the initializer of an if or switch, and all that the statement tests.
func header(node ast.Node) (init ast.Stmt, conditions []ast.Node) {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init, []ast.Node{s.Cond}
	case *ast.TypeSwitchStmt:
		return s.Init, []ast.Node{s.Assign}
	case *ast.SwitchStmt:
		if s.Tag != nil {
			return s.Init, []ast.Node{s.Tag}
		}
		for _, clause := range s.Body.List {
			for _, condition := range clause.(*ast.CaseClause).List {
				conditions = append(conditions, condition)
			}
		}
		return s.Init, conditions
	}
	return nil, nil
}

func servesConditions(init ast.Stmt, conditions []ast.Node) bool {
	assignment, ok := init.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.ASSIGN {
		return ok && assignment.Tok == token.DEFINE
	}
	return slices.ContainsFunc(assignment.Lhs, func(assigned ast.Expr) bool {
		return slices.ContainsFunc(conditions, func(condition ast.Node) bool { return reads(condition, assigned) })
	})
}

// reads reports whether an expression that is spelled like operand occurs in node.
func reads(node ast.Node, operand ast.Expr) (found bool) {
	want := types.ExprString(operand)
	ast.Inspect(node, func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok && types.ExprString(e) == want {
			found = true
		}
		// The name after a dot is a field, not the variable of that name.
		if selector, ok := n.(*ast.SelectorExpr); ok {
			found = found || reads(selector.X, operand)
			return false
		}
		return !found
	})
	return found
}

func TestTheRuleForInitializers(t *testing.T) {
	for statement, allowed := range map[string]bool{
		"if err := f(); err != nil {}":        true,
		"if n, err = f(); err != nil {}":      true,
		"if s.n = f(); s.n > 0 {}":            true,
		"if s = f(); s.n > 0 {}":              true,
		"switch n = f(); { case n > 0: }":     true,
		"switch v = f(); v.(type) {}":         true,
		"if f(); ok {}":                       false,
		"if n++; n > 0 {}":                    false,
		"if n += 2; n > 0 {}":                 false,
		"if c <- 1; ok {}":                    false,
		"if n = f(); ok {}":                   false,
		"if n = f(); s.n > 0 {}":              false,
		"if s.n = f(); s.m > 0 {}":            false,
		"if ok {} else if f(); ok {}":         false,
		"switch n = f(); { case ok: use(n) }": false,
		"switch f(); v.(type) {}":             false,
	} {
		found := unrelatedInitializers(t, "p.go", []byte("package p; func _() { "+statement+" }"))
		if (len(found) == 0) != allowed {
			t.Errorf("%s: %d findings, want allowed to be %t", statement, len(found), allowed)
		}
	}
}
