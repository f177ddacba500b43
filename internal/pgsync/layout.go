package pgsync

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// sameLayout leaves out the estimate of rows, which changes with no DDL.
func sameLayout(a, b *postgres.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	x, y := *a, *b
	x.Estimate, y.Estimate = 0, 0
	return reflect.DeepEqual(x, y)
}

// whyCopy says how a table's rows may have changed with no event on the way to a new layout, or returns "".
func (s *session) whyCopy(ctx context.Context, from *progress, now *postgres.Table) (string, error) {
	p, old := Publications(s.source), from.Layout
	switch {
	case old.OID != now.OID:
		return "another table has taken its name", nil
	case old.Memberships[p.Of(old)] != now.Memberships[p.Of(now)]:
		return "its publication has changed", nil
	case !slices.Equal(old.Key, now.Key):
		return "its key has changed", nil
	}
	rewritten := !slices.Equal(old.Files, now.Files)
	for i := range now.Columns {
		column := &now.Columns[i]
		wasTaken := slices.Contains(from.Dropped, column.Name) || old.Named(column.Name) != nil || slices.Contains(old.Unsent, column.Name)
		if what := howAltered(old.Column(column.Number), column, rewritten, wasTaken); what != "" {
			return fmt.Sprintf("column %q %s", column.Name, what), nil
		}
	}
	if !now.Partitioned {
		return "", nil
	}
	// No event tells of a partition that is attached, detached, dropped or truncated.
	if slices.ContainsFunc(old.Files, func(f postgres.File) bool { return !slices.Contains(now.Files, f) }) {
		return "a partition was detached, dropped, truncated or rewritten", nil
	}
	for _, file := range now.Files {
		if slices.Contains(old.Files, file) {
			continue
		}
		if file.Node != file.OID {
			return "a new partition was truncated or rewritten", nil
		}
		if came, err := s.db.CameWithRows(ctx, file.OID); came || postgres.Is(err, postgres.Denied, postgres.LockBusy, postgres.NoRelation) {
			return "a partition was attached", nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

func howAltered(old, now *postgres.Column, rewritten, wasTaken bool) string {
	isText := func(c *postgres.Column) bool { return c.TypeOID == pgtype.TextOID || c.TypeOID == pgtype.VarcharOID }
	switch {
	case old == nil && (now.Filled || rewritten):
		return "was added with a default"
	case old == nil && wasTaken:
		return "has the name of an earlier one"
	case old == nil:
		return ""
	case old.Name != now.Name:
		return "was renamed"
	// USING can change the values and keep the type.
	case old.TypeOID != now.TypeOID && (!isText(old) || !isText(now)), rewritten && old.Altered != now.Altered, old.Fields != now.Fields:
		return "was altered"
	case slices.ContainsFunc(old.Labels, func(label string) bool { return slices.Index(old.Labels, label) != slices.Index(now.Labels, label) }):
		return "has a value that was renamed"
	}
	return ""
}

// explains reports whether the stream's columns are those of a moment between two layouts.
func explains(old, now *postgres.Table, r *relation) bool {
	has := func(columns []postgres.Column, c postgres.Column) bool {
		return slices.ContainsFunc(columns, func(d postgres.Column) bool {
			return c.Name == d.Name && c.TypeOID == d.TypeOID && c.Modifier == d.Modifier
		})
	}
	// A partition may have come and gone between the two.
	return r.oid == old.OID && (!old.Partitioned || r.partition == 0 || old.HasFile(r.partition) || now.HasFile(r.partition)) &&
		!slices.ContainsFunc(r.columns, func(c postgres.Column) bool { return !has(old.Columns, c) && !has(now.Columns, c) }) &&
		!slices.ContainsFunc(old.Columns, func(c postgres.Column) bool {
			return has(now.Columns, c) && !slices.ContainsFunc(r.columns, func(d postgres.Column) bool { return c.Name == d.Name })
		})
}

// asText lists the columns that the settings declare to be strings, and any time with a zone in the key.
// In UTC that would be another key to the server.
func asText(config *lakefmt.Config, layout *postgres.Table) (names []string) {
	for _, number := range layout.Key {
		if column := layout.Column(number); column.TypeOID == pgtype.TimetzOID {
			names = append(names, column.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Columns)) {
		if t, err := schema.ParseType(config.Columns[name].Type); err == nil && t.Kind == schema.String {
			names = append(names, name)
		}
	}
	return names
}

// choose works out how a new layout fits the table, whose key and partitioning stay. A column that those name
// keeps its name beside its new one. Its error is an ErrConflict.
func choose(config *lakefmt.Config, from *progress, now *postgres.Table) (postgres.Choices, error) {
	choices := postgres.Choices{AsText: asText(config, now)}
	sourceName := func(name string) string {
		was := name
		if i := slices.IndexFunc(from.Choices.Aliases, func(a postgres.Alias) bool { return a.Name == name }); i >= 0 {
			was = from.Choices.Aliases[i].Of
		}
		if old := from.Layout; old != nil && old.OID == now.OID {
			if column := old.Named(was); column != nil && now.Column(column.Number) != nil {
				was = now.Column(column.Number).Name
			}
		}
		if was == name || now.Named(name) != nil {
			return name
		}
		choices.Aliases = append(choices.Aliases, postgres.Alias{Name: name, Of: was})
		return was
	}
	var key []string
	for _, name := range config.Key {
		key = append(key, sourceName(name))
	}
	for _, field := range config.Partition {
		sourceName(field.Source)
	}
	if !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(now.KeyNames()))) {
		return choices, lakefmt.Errorf(lakefmt.ErrConflict, "its key is now (%s), and the lake's table has (%s)", strings.Join(now.KeyNames(), ", "), strings.Join(config.Key, ", "))
	}
	return choices, nil
}
