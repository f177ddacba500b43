package evolve

import (
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Dropped, Required and Semantic follow the input, so input of two shapes would flip them with every commit.
// Once one has flipped back, the schema stays at what is true of both shapes for a while: present, nullable,
// and with the semantic type that it has. The wait doubles with each such reversal.
const (
	firstWait   = time.Hour
	longestWait = 7 * 24 * time.Hour
	// recentVersions is how far back reversals count.
	recentVersions = 32
	// After so many reversals all columns wait, or sparse rows would spend some versions on each.
	tableWideReversals = 2
)

// attributes reads each thing about a column that can change back.
var attributes = []func(*schema.Column) any{
	func(c *schema.Column) any { return c.Dropped },
	func(c *schema.Column) any { return c.Required },
	semantic,
}

func semantic(c *schema.Column) any { return c.Semantic }

// holdBack undoes those changes in next that must wait, given the schema's history.
func holdBack(next *schema.Schema, versions []lakefmt.SchemaVersion, now time.Time) {
	versions = versions[max(len(versions)-recentVersions, 0):]
	if len(versions) == 0 {
		return
	}
	stored := versions[len(versions)-1].Schema
	if next.Equal(stored) {
		return
	}
	flapping, reversals, last := findReversals(versions)
	if reversals == 0 || now.Sub(last.Time()) >= min(firstWait<<min(reversals-1, 10), longestWait) {
		return
	}
	for i, old := range stored.Columns {
		if column := &next.Columns[i]; flapping[i] || reversals >= tableWideReversals {
			column.Dropped, column.Required = column.Dropped && old.Dropped, column.Required && old.Required
			// A column that has been given a wider type must not keep the meaning of the narrower.
			if column.Type.Equal(old.Type) && hadValue(versions, i, semantic, column.Semantic) {
				column.Semantic = old.Semantic
			}
		}
	}
}

// findReversals finds the columns with an attribute that went back to an earlier value, how many versions had one, and the last of those.
func findReversals(versions []lakefmt.SchemaVersion) (columns map[int]bool, count int, last lakefmt.Instant) {
	columns = map[int]bool{}
	for n := 2; n < len(versions); n++ {
		before, after, reversed := versions[n-1].Schema.Columns, versions[n].Schema.Columns, false
		for i := range before {
			if before[i].Dropped == after[i].Dropped && before[i].Required == after[i].Required && before[i].Semantic == after[i].Semantic {
				continue
			}
			for _, attribute := range attributes {
				if value := attribute(&after[i]); value != attribute(&before[i]) && hadValue(versions[:n-1], i, attribute, value) {
					columns[i], reversed = true, true
				}
			}
		}
		if reversed {
			count, last = count+1, versions[n].Instant
		}
	}
	return columns, count, last
}

func hadValue(versions []lakefmt.SchemaVersion, column int, attribute func(*schema.Column) any, value any) bool {
	return slices.ContainsFunc(versions, func(v lakefmt.SchemaVersion) bool {
		return column < len(v.Schema.Columns) && attribute(&v.Schema.Columns[column]) == value
	})
}
