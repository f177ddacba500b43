package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) tablesVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "tables",
		Short: "List the lake's tables",
		Example: `  cdclake tables
  cdclake tables --lake s3://bucket/lake`,
		Args: takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := c.open(cmd.Context())
			if err != nil {
				return err
			}
			tables, err := query.Tables(cmd.Context(), a.Lake)
			if err != nil {
				return err
			}
			tables = slices.DeleteFunc(tables, func(t query.Summary) bool { return catalog.ViewOfState(t.Name) != "" })
			if len(tables) == 0 && c.pretty {
				c.notef("There are no tables in %s. Make one with cdclake ingest, or name another lake with --lake.", a.Settings.LakeURL)
				return nil
			}
			return cmp.Or(c.printSummaries(tables), unreadable(tables))
		},
	}
}

func (c *console) printSummaries(tables []query.Summary) error {
	if !c.pretty {
		for _, t := range tables {
			if err := c.printJSON(t); err != nil {
				return err
			}
		}
		return nil
	}
	grid := c.grid("TABLE", "ROWS", "KEY", "PARTITION", "LAST COMMIT", "SOURCE")
	for _, t := range tables {
		rows, last := "", ""
		if t.Error == "" {
			rows = fmt.Sprint(t.Rows)
		}
		if t.Instant != lakefmt.Beginning {
			last = t.Instant.String()
		}
		if err := grid.Add(t.Name, rows, strings.Join(t.Key, ", "), strings.Join(t.Partition, ", "), last, t.Source); err != nil {
			return err
		}
	}
	return grid.Flush()
}

func unreadable(tables []query.Summary) (err error) {
	for _, t := range tables {
		if t.Error != "" {
			err = errors.Join(err, fmt.Errorf("table %s cannot be read: %s", t.Name, t.Error))
		}
	}
	return err
}
