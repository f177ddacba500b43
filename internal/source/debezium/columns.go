package debezium

import (
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Columns gives the types of plain rows that come from a file.
// Rows that share one need only one plan. It must not change once it is in use.
type Columns struct{ schema connectSchema }

// NewColumns starts a list. Inferred means that its types were read off the values, as in a lakefmt.Shape.
func NewColumns(inferred bool) *Columns {
	return &Columns{connectSchema{fromFile: true, inferred: inferred}}
}

// Add appends a column.
func (c *Columns) Add(name string, read codec.Codec) {
	c.schema.fields = append(c.schema.fields, field{name: name, codec: read})
}

// StoredCodec returns how plain rows give a column that the table has.
func StoredCodec(column *schema.Column) codec.Codec { return storedField(column).codec }
