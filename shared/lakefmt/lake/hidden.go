package lake

import (
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// hiddenColumns marks the columns that have one of the names, and all that may hold the same values under another:
// those that were superseded or derived, and those on the other side of a rename. Names match in any case, as in SQL.
func hiddenColumns(s *state.State, names []string) []bool {
	columns := s.Schema().Columns
	hidden, renames := make([]bool, len(columns)), possibleRenames(s.Schemas)
	for names = slices.Clone(names); len(names) > 0; names = names[1:] {
		same := func(name string) bool { return strings.EqualFold(name, names[0]) }
		for i, c := range columns {
			if hidden[i] || !same(c.Name) && (c.Was == "" || !same(c.Was)) && (c.Source == "" || !same(c.Source)) {
				continue
			}
			hidden[i] = true
			names = append(append(names, c.Name, c.Was), renames[c.Name]...)
			names = append(names, renames[c.Was]...)
		}
	}
	return hidden
}

// possibleRenames links the name of each column that came as another went with that of the other, both ways.
func possibleRenames(history []lakefmt.SchemaVersion) map[string][]string {
	links := map[string][]string{}
	link := func(a, b string) { links[a], links[b] = append(links[a], b), append(links[b], a) }
	var before []schema.Column
	for _, version := range history {
		after := version.Schema.Columns
		for _, added := range after[min(len(before), len(after)):] {
			for _, name := range added.Replaces.All() {
				link(added.Name, name)
			}
			// The first release recorded no more than this.
			for i := range min(len(before), len(after)) {
				if after[i].Dropped && !before[i].Dropped && after[i].Was == "" && !added.Derived {
					link(added.Name, after[i].Name)
				}
			}
		}
		before = after
	}
	return links
}

// project returns nil if no names are hidden.
func project(table string, s *state.State, names []string) (*projection, error) {
	if len(names) == 0 {
		return nil, nil
	}
	p := &projection{whole: s.Schema(), keyless: s.Config.Keyless}
	hidden, exposed := hiddenColumns(s, names), s.Config.Exposed()
	for i, c := range p.whole.Columns {
		switch {
		case !hidden[i]:
			p.positions, p.names = append(p.positions, i), append(p.names, c.Name)
		case slices.Contains(exposed, c.Name):
			return nil, lakefmt.Errorf(lakefmt.ErrForbidden, "column %s of table %s is hidden from this token, but is part of the key or the partitioning, "+
				"which cannot be hidden: take it out of the token's hide, or take the table out of its read", c.Name, table)
		}
	}
	if len(p.positions) == 0 && len(hidden) > 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrForbidden, "all columns of table %s are hidden from this token: take one out of its hide", table)
	}
	return p, nil
}
