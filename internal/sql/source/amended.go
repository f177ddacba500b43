package source

import (
	"context"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxAmendments bounds the bytes of rows that Amended holds.
const maxAmendments = 32 << 20

// amendments is the net effect of some commits. Both maps go by a row's key, or by the whole row if there is none.
type amendments struct {
	schema *schema.Schema
	key    []string
	values []schema.Value
	hidden map[string]int
	added  map[string][]schema.Row
}

// Amended returns the rows as of an instant, with the changes of only some later commits.
func Amended(ctx context.Context, view *lake.View, asOf lakefmt.Instant, commits []lakefmt.Instant) (Source, error) {
	a := &amendments{schema: view.Schema(), key: view.Config().Key, hidden: map[string]int{}, added: map[string][]schema.Row{}}
	size := 0
	for _, commit := range commits {
		for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{After: commit - 1, Through: commit}) {
			if err != nil {
				return Source{}, err
			}
			size += len(change.Before) + len(change.After)
			if size > maxAmendments {
				return Source{}, lakefmt.Errorf(lakefmt.ErrRetry, "the table has had large writes since its source's last cut: "+
					"let cdclake sync store the next, or read the table AT (VERSION => 'latest')")
			}
			a.apply(change)
		}
	}
	base := Table(view, &lakefmt.RowQuery{AsOf: asOf})
	return Source{base.Schema, base.Size, func(ctx context.Context, _ []string) Rows { return a.over(base.Scan(ctx, nil)) }}, nil
}

func (a *amendments) identify(row schema.Row) string {
	if len(a.key) == 0 {
		return string(row)
	}
	a.values, _ = a.schema.Split(row, a.values) // The table has checked its own rows.
	var id schema.Row
	for _, name := range a.key {
		id = id.AppendBytes(a.values[a.schema.Index(name)])
	}
	return string(id)
}

func (a *amendments) apply(c *lakefmt.Change) {
	if c.Before != nil {
		id := a.identify(c.Before)
		if len(a.added[id]) > 0 {
			a.added[id] = a.added[id][1:]
		} else {
			a.hidden[id]++
		}
	}
	if c.After != nil {
		id := a.identify(c.After)
		a.added[id] = append(a.added[id], paging.Clone(c.After))
		if len(a.key) > 0 {
			a.hidden[id]++ // A commit that is left out may have deleted a row with this key.
		}
	}
}

func (a *amendments) over(rows Rows) Rows {
	return func(yield func(schema.Row, error) bool) {
		scan := amendments{schema: a.schema, key: a.key, hidden: maps.Clone(a.hidden)}
		for row, err := range rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if id := scan.identify(row); scan.hidden[id] > 0 {
				scan.hidden[id]--
			} else if !yield(row, nil) {
				return
			}
		}
		for _, id := range slices.Sorted(maps.Keys(a.added)) {
			for _, row := range a.added[id] {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}
