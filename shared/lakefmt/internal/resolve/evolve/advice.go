package evolve

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A database sends no event for the rows that DDL changes. These notices name the columns in which older rows may be wrong.

const resend = "have the source send its rows again, as with an incremental snapshot"

func (v *Evolution) advise(code, column, format string, args ...any) {
	v.Notices = append(v.Notices, lakefmt.Notice{Code: code, Subject: column, Message: fmt.Sprintf(format, args...)})
}

// compare advises on the columns that a shape has, and the rows before it lack.
func (v *Evolution) compare(shape *lakefmt.Shape) {
	var gone []string
	had, sent := map[string]bool{}, map[string]bool{}
	for i := range shape.Columns {
		sent[shape.Columns[i].Name] = true
	}
	for _, column := range v.present() {
		had[column.Name] = true
		if !sent[column.Name] {
			gone = append(gone, column.Name)
		}
	}
	for n := range shape.Columns {
		in := &shape.Columns[n]
		i, _ := v.Target(in)
		if v.Columns[i].Was != "" || had[in.Name] {
			continue
		}
		switch isStored := i < len(v.stored.Columns); {
		case isStored && v.stored.Columns[i].Dropped:
			v.advise("column-returned", in.Name, "column %.80q was dropped and has come back, and rows that have not changed since "+
				"show their value from before the drop: "+resend, in.Name)
		case isStored || len(v.superseded[in.Name]) > 0:
		case len(gone) > 0:
			v.advise("column-renamed", in.Name, "column %.80q was added when %.80q was dropped. If that was a rename, older rows have the "+
				"value under the old name and are null in the new one: "+resend, in.Name, gone[:min(len(gone), 10)])
		case in.Required || slices.Contains(shape.Defaulted, n):
			v.advise("column-default", in.Name, "column %.80q was added with a default, which the source's older rows have. "+
				"Here they are null in it: "+resend, in.Name)
		}
	}
}

// present returns the columns of the last row that was written.
func (v *Evolution) present() []schema.Column {
	if v.last != nil {
		return v.last.Columns
	}
	return slices.DeleteFunc(slices.Clone(v.stored.Columns), func(c schema.Column) bool { return c.Dropped || c.Derived })
}

// mayDiffer reports cheaply whether compare could have anything to say of a shape.
func (v *Evolution) mayDiffer(shape *lakefmt.Shape) bool {
	if v.compared[shape] || v.last == nil && !v.hasRows {
		return false
	}
	v.compared[shape] = true
	return len(v.Columns) > len(v.stored.Columns) || slices.ContainsFunc(shape.Columns, func(c schema.Column) bool {
		return v.stored.Columns[v.position[c.Name]].Dropped
	})
}

// DroppedBefore reports whether one column had been dropped already when another was added.
func (v *Evolution) DroppedBefore(dropped, added int) bool {
	for _, version := range slices.Backward(v.versions) {
		if columns := version.Schema.Columns; len(columns) <= added {
			return dropped < len(columns) && columns[dropped].Dropped
		}
	}
	return false
}
