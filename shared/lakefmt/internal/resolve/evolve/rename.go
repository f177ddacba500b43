package evolve

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// noteReplaced records, in the columns from a position on, which others a whole shape has lost while gaining them.
// Dropped cannot tell that: it follows a commit's last row, which may be a late one from before a rename.
func (v *Evolution) noteReplaced(shape *lakefmt.Shape, firstAdded int) {
	if firstAdded == len(v.Columns) {
		return
	}
	var gone []string
	for _, column := range v.Columns[:firstAdded] {
		sent := shape.Index(column.Name)
		if !column.Dropped && !column.Derived && (sent < 0 || shape.Columns[sent].Dropped) {
			gone = append(gone, column.Name)
		}
	}
	for i := firstAdded; i < len(v.Columns); i++ {
		if !v.Columns[i].Derived {
			v.Columns[i].Replaces = schema.NamesOf(gone...)
		}
	}
}
