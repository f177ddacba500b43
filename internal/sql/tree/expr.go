package tree

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Expr is an expression, or any other object of the tree. It keeps every member, so that DuckDB can print it again, and no method changes it.
// A missing member reads as a zero value.
type Expr map[string]any

// Column returns a reference to a column.
func Column(name string) Expr {
	return Expr{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": []any{name}}
}

// Equal returns left = right.
func Equal(left, right Expr) Expr {
	return Expr{"class": "COMPARISON", "type": "COMPARE_EQUAL", "left": left, "right": right}
}

// Coalesce returns coalesce(first, second).
func Coalesce(first, second Expr) Expr {
	return Expr{"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": []any{first, second}}
}

// Field returns (e).name.
func (e Expr) Field(name string) Expr {
	field := Expr{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": Expr{"kind": "STRING", "text": name}}
	return Expr{"class": "OPERATOR", "type": "STRUCT_EXTRACT", "children": []any{e, field}}
}

func asExpr(v any) Expr {
	if object, ok := v.(map[string]any); ok {
		return object
	}
	e, _ := v.(Expr)
	return e
}

// Text returns a member that is a string.
func (e Expr) Text(member string) string {
	text, _ := e[member].(string)
	return text
}

// List returns a member that is a list.
func (e Expr) List(member string) []any {
	items, _ := e[member].([]any)
	return items
}

// Texts returns a member that is a list of strings.
func (e Expr) Texts(member string) (texts []string) {
	for _, item := range e.List(member) {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

// Child returns a member that is an object.
func (e Expr) Child(member string) Expr { return asExpr(e[member]) }

// Children returns a member that is a list of objects.
func (e Expr) Children(member string) (children []Expr) {
	for _, item := range e.List(member) {
		children = append(children, asExpr(item))
	}
	return children
}

// Below returns the objects directly under this one, except those in the named members.
func (e Expr) Below(except ...string) (parts []Expr) {
	var collect func(v any)
	collect = func(v any) {
		if part := asExpr(v); part != nil {
			parts = append(parts, part)
		}
		items, _ := v.([]any)
		for _, item := range items {
			collect(item)
		}
	}
	for _, member := range slices.Sorted(maps.Keys(e)) {
		if !slices.Contains(except, member) {
			collect(e[member])
		}
	}
	return parts
}

// All reports whether ok holds for this object and every one under it.
func (e Expr) All(ok func(Expr) bool) bool {
	return ok(e) && !slices.ContainsFunc(e.Below(), func(part Expr) bool { return !part.All(ok) })
}

// Offset is where the object starts in the query, or -1.
func (e Expr) Offset() int {
	number, _ := e["query_location"].(json.Number)
	if offset, err := number.Int64(); err == nil {
		return int(offset)
	}
	return -1
}

// Class is COLUMN_REF, FUNCTION, WINDOW, STAR and so on.
func (e Expr) Class() string { return e.Text("class") }

// Path returns the dotted names of a reference to a column, and nil for anything else.
func (e Expr) Path() []string { return e.Texts("column_names") }

// Function returns the name, in lower case, of a function that is called with no OVER.
func (e Expr) Function() string {
	if e.Class() != "FUNCTION" {
		return ""
	}
	return strings.ToLower(e.Text("function_name"))
}

// Arguments returns those of a call.
func (e Expr) Arguments() (arguments []Expr) {
	for _, argument := range e.Children("arguments") {
		arguments = append(arguments, argument.Child("expression"))
	}
	return arguments
}

// Integer returns the value of an integer constant.
func (e Expr) Integer() (_ int, ok bool) {
	n, err := strconv.Atoi(e.Child("literal").Text("text"))
	return n, err == nil && e.Child("literal").Text("kind") == "INTEGER"
}

// With returns a copy in which one member has another value.
func (e Expr) With(member string, value any) Expr {
	other := maps.Clone(e)
	other[member] = value
	return other
}

// As returns a copy with another alias.
func (e Expr) As(alias string) Expr { return e.With("alias", alias) }

// Conjuncts splits a condition at each AND.
func (e Expr) Conjuncts() (parts []Expr) {
	switch {
	case e == nil:
		return nil
	case e.Text("type") != "CONJUNCTION_AND":
		return []Expr{e}
	}
	for _, child := range e.Children("children") {
		parts = append(parts, child.Conjuncts()...)
	}
	return parts
}

// Rewrite returns a copy, less its places in the text, in which each outermost part for which replace returns another is that.
func (e Expr) Rewrite(replace func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	if other := replace(e); other != nil {
		return other
	}
	return e.RewriteBelow(replace)
}

// RewriteBelow is Rewrite for all but the expression itself.
func (e Expr) RewriteBelow(replace func(Expr) Expr) Expr {
	var rewrite func(v any) any
	rewrite = func(v any) any {
		if items, ok := v.([]any); ok {
			copies := make([]any, len(items))
			for i, item := range items {
				copies[i] = rewrite(item)
			}
			return copies
		}
		if child := asExpr(v); child != nil {
			return child.Rewrite(replace)
		}
		return v
	}
	other := Expr{}
	for _, member := range slices.Sorted(maps.Keys(e)) {
		if !strings.HasPrefix(member, "query_location") {
			other[member] = rewrite(e[member])
		}
	}
	return other
}

// Find returns the outermost parts for which match holds, in an order that depends only on the expression.
func (e Expr) Find(match func(Expr) bool) (found []Expr) {
	e.Rewrite(func(part Expr) Expr {
		if !match(part) {
			return nil
		}
		found = append(found, part)
		return part
	})
	return found
}

// Has reports whether match holds for any part.
func (e Expr) Has(match func(Expr) bool) bool { return len(e.Find(match)) > 0 }

// Key is the same for two expressions that differ only in their aliases and their places in the text.
func (e Expr) Key() string {
	text, _ := json.Marshal(e.As("").RewriteBelow(func(Expr) Expr { return nil })) // It came from JSON.
	return string(text)
}
