//go:build sql

package sql

import (
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Answer is the result of a statement.
type Answer = duck.Answer

// report builds the answer of a statement that DuckDB does not run, such as SHOW STREAMS.
type report struct {
	*Answer
	rows []schema.Row
}

// newReport takes columns such as "name VARCHAR".
func newReport(columns ...string) *report {
	r := &report{Answer: &Answer{Schema: &schema.Schema{}}}
	for _, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		t, _ := duck.LakeType(typeName)
		r.Columns = append(r.Columns, duck.Column{Name: name, Type: typeName})
		r.Schema.Columns = append(r.Schema.Columns, schema.Column{Name: name, Type: t})
	}
	r.Rows = func(yield func(schema.Row, error) bool) { source.Slice(r.rows)(yield) }
	return r
}

// add takes one value for each column. An empty string is null.
func (r *report) add(values ...any) *Answer {
	var row schema.Row
	for _, value := range values {
		switch v := value.(type) {
		case bool:
			row = row.AppendBool(v)
		case int64:
			row = row.AppendInt(v)
		case float64:
			row = row.AppendFloat64(v)
		default:
			if v == "" {
				row = row.AppendNull(schema.String)
			} else {
				row = row.AppendString(fmt.Sprint(v))
			}
		}
	}
	r.rows = append(r.rows, row)
	return r.Answer
}

// confirmation is the answer to a CREATE or DROP.
func confirmation(format string, args ...any) *Answer {
	return newReport("result VARCHAR").add(fmt.Sprintf(format, args...))
}
