package mask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Watch follows the source's columns from shape to shape. No event tells of a rename: a masked column
// goes, and one that has no mask comes.
type Watch struct {
	set *Set
	// known holds all columns that have been seen, and sent the masked ones that the source has now.
	known map[string]bool
	sent  []string
}

// Watch starts from what the table knows.
func (m *Set) Watch() *Watch {
	w := &Watch{set: m, known: map[string]bool{}}
	for _, column := range m.Schema.Columns {
		w.known[column.Name] = true
	}
	w.sent = slices.DeleteFunc(m.Config.Mask.Hidden(), func(name string) bool { return !m.state.SourceHas(name) })
	return w
}

// See takes the columns of the source's next row. If they suggest a rename and are whole, it fails with ErrConflict.
// Other rows may just leave out their nulls, so they get a notice.
func (w *Watch) See(columns []string, whole bool) (*lakefmt.Notice, error) {
	masks := w.set.Config.Mask
	var added, gone, sent []string
	for _, name := range columns {
		if !w.known[name] && masks.Of(name) == "" {
			added = append(added, name)
		}
		w.known[name] = true
	}
	for _, name := range masks.Hidden() {
		has := slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
		had := slices.Contains(w.sent, name)
		if had && !has {
			gone = append(gone, name)
		}
		if has || had && !whole {
			sent = append(sent, name)
		}
	}
	w.sent = sent
	if len(gone) == 0 || len(added) == 0 {
		return nil, nil
	}
	seen := fmt.Sprintf("the records lack the masked column %.80q and have the new %.80q, as after a rename", gone[0], added[:min(len(added), 10)])
	if whole {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "%s, so they are not stored: in the setting mask, give each new column a mask, or none if it needs none", seen)
	}
	return &lakefmt.Notice{Code: "mask-renamed", Subject: gone[0], Urgent: true, Message: seen + ". The new ones are stored as they came: " +
		"in the setting mask, give each a mask, or none if it needs none, and run cdclake apply --rewrite"}, nil
}

// Withheld lists the columns that the source has and the table has not.
func (w *Watch) Withheld() []string {
	return slices.DeleteFunc(slices.Clone(w.sent), func(name string) bool {
		return w.set.Config.Mask[name] != lakefmt.MaskDrop || w.set.isStored(name)
	})
}
