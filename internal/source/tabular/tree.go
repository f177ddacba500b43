package tabular

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// node is a part of a Parquet schema: a scalar if it has leaf, a list or a map if it has item, and otherwise a struct.
type node struct {
	name string
	// definition is the level from which it is not null.
	definition int
	// Its values are in the file's columns from firstLeaf up to endLeaf.
	firstLeaf, endLeaf int

	leaf   *leaf
	fields []*node
	// item is a struct of a key and a value if isMap. There are items from the level itemDefinition, and a later one has itemRepetition.
	item                           *node
	isMap                          bool
	itemDefinition, itemRepetition int
}

// treeBuilder goes through a footer's schema, which lists each group before its fields.
type treeBuilder struct {
	elements []format.SchemaElement
	leaves   int
	// julian means that Spark has written the dates before 1582 in the Julian calendar.
	julian bool
}

func buildTree(file *parquet.File) (*node, error) {
	b := &treeBuilder{elements: file.Metadata().Schema}
	version, _ := file.Lookup("org.apache.spark.version")
	_, b.julian = file.Lookup("org.apache.spark.legacyDateTime")
	b.julian = b.julian || strings.HasPrefix(version, "2.")
	root, err := b.content(0, 0)
	if err == nil && len(root.fields) == 0 {
		err = invalid("the file has no columns: write it again with some")
	}
	return root, err
}

// field builds the next element, below a parent with these levels.
func (b *treeBuilder) field(definition, repetition int) (*node, error) {
	switch b.elements[0].RepetitionType.V {
	case format.Required:
		return b.content(definition, repetition)
	case format.Optional:
		return b.content(definition+1, repetition)
	}
	item, err := b.content(definition+1, repetition+1)
	if err != nil {
		return nil, err
	}
	return &node{
		name: item.name, definition: definition, firstLeaf: item.firstLeaf, endLeaf: item.endLeaf,
		item: item, itemDefinition: definition + 1, itemRepetition: repetition + 1,
	}, nil
}

// content builds the next element as it is where it is present.
func (b *treeBuilder) content(definition, repetition int) (n *node, err error) {
	e := &b.elements[0]
	b.elements = b.elements[1:]
	n = &node{name: e.Name, definition: definition, firstLeaf: b.leaves}
	if _, isVariant := e.LogicalType.Value.(*format.VariantType); isVariant {
		return nil, invalid("column %.80q is a variant, which cannot be ingested: write it as JSON", e.Name)
	}
	if e.Type.Valid && e.NumChildren.V == 0 {
		if !annotationFits(e) {
			return nil, damaged(fmt.Sprintf("column %.80q is stored as %s, which cannot hold its type", e.Name, e.Type.V))
		}
		n.leaf = newLeaf(e, b.julian)
		b.leaves++
	}
	for range e.NumChildren.V {
		field, err := b.field(definition, repetition)
		if err != nil {
			return nil, err
		}
		n.fields = append(n.fields, field)
	}
	n.endLeaf = b.leaves
	if n.endLeaf == n.firstLeaf && definition > 0 {
		return nil, invalid("column %.80q is a struct with no fields: leave it out", e.Name)
	}
	if len(n.fields) == 1 && n.fields[0].itemDefinition == definition+1 {
		n.unwrap(e)
	}
	return n, nil
}

// unwrap turns a group around one repeated field into the list or map that it is annotated as.
func (n *node) unwrap(e *format.SchemaElement) {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	if converted := e.ConvertedType; converted.Valid {
		isList = isList || converted.V == deprecated.List
		isMap = isMap || converted.V == deprecated.Map || converted.V == deprecated.MapKeyValue
	}
	if !isList && !isMap {
		return
	}
	repeated := n.fields[0]
	n.fields, n.item, n.itemDefinition, n.itemRepetition = nil, repeated.item, repeated.itemDefinition, repeated.itemRepetition
	n.isMap = isMap && len(n.item.fields) == 2
	// Older writers make the repeated group the item itself, and mark that by its name.
	if len(n.item.fields) == 1 && n.item.name != "array" && n.item.name != n.name+"_tuple" {
		n.item = n.item.fields[0]
	}
}

// codec gives a column's type: a scalar, an array of scalars, or else json. exported is the type that cdclake wrote it from, or nil.
func (n *node) codec(exported *schema.Type) codec.Codec {
	switch {
	case n.leaf != nil:
		return n.leaf.asColumn(exported)
	case n.item == nil || n.item.leaf == nil:
		return codec.For(schema.Type{Kind: schema.Object})
	}
	if exported != nil {
		exported = exported.Elem
	}
	c := n.item.leaf.asColumn(exported)
	item := c.Type
	if item.Kind == schema.Unknown {
		item.Kind = schema.String
	}
	c.Type = schema.Type{Kind: schema.List, Elem: &item}
	return c
}

// assembler turns a row's values and their levels into JSON.
type assembler struct {
	writer
	// leaves holds each column's values that have yet to be written.
	leaves [][]parquet.Value
}

func (a *assembler) assemble(root *node, row parquet.Row) (_ []byte, err error) {
	defer recoverDamage(&err)
	clear(a.leaves)
	for column, values := range row.Range {
		a.leaves[column] = values
	}
	a.Reset()
	err = a.writeStruct(root)
	return a.Buf, err
}

func (a *assembler) write(n *node) error {
	switch next := a.leaves[n.firstLeaf][0]; {
	case next.DefinitionLevel() < n.definition:
		a.skip(n)
		a.Null()
	case n.leaf != nil:
		a.skip(n)
		return n.leaf.write(&a.writer, next)
	case n.item != nil:
		return a.writeItems(n, next.DefinitionLevel() >= n.itemDefinition)
	default:
		return a.writeStruct(n)
	}
	return nil
}

// skip takes a value from each of a node's columns. A null and an empty list have one in each too.
func (a *assembler) skip(n *node) {
	for i := n.firstLeaf; i < n.endLeaf; i++ {
		a.leaves[i] = a.leaves[i][1:]
	}
}

func (a *assembler) writeStruct(n *node) error {
	a.ObjStart()
	for i, field := range n.fields {
		if i > 0 {
			a.Comma()
		}
		a.FieldStart(field.name)
		if err := a.write(field); err != nil {
			return fmt.Errorf("column %q: %w", field.name, err)
		}
	}
	a.ObjEnd()
	return nil
}

func (a *assembler) writeItems(n *node, more bool) error {
	brackets, write := "[]", a.write
	if n.isMap {
		brackets, write = "{}", a.writeEntry
	}
	a.RawStr(brackets[:1])
	if !more {
		a.skip(n)
	}
	for more {
		if err := write(n.item); err != nil {
			return err
		}
		rest := a.leaves[n.firstLeaf]
		if more = len(rest) > 0 && rest[0].RepetitionLevel() >= n.itemRepetition; more {
			a.Comma()
		}
	}
	a.RawStr(brackets[1:])
	return nil
}

// writeEntry writes a map's entry as a member. A key that is no string gives its JSON as the name.
func (a *assembler) writeEntry(entry *node) error {
	start := len(a.Buf)
	if err := a.write(entry.fields[0]); err != nil {
		return err
	}
	if a.Buf[start] != '"' {
		key := string(a.Buf[start:])
		a.Buf = a.Buf[:start]
		a.Str(key)
	}
	a.RawStr(":")
	return a.write(entry.fields[1])
}
