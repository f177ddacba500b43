package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
)

func (c *console) publishVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish [TABLE]",
		Short: "Let other engines see every commit now",
		Long: `Publish the commits that wait for a table's publish.every, so that Spark and other engines see them.
cdclake's own readers see them already. It is safe beside writers.`,
		Example: `  cdclake publish
  cdclake publish orders`,
	}
	table := c.anyTable(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.publish(cmd.Context(), table()) }
	return cmd
}

// publication is what publish did to one table.
type publication struct {
	Table string `json:"table"`
	// Published counts commits.
	Published int `json:"published"`
}

// publish goes on past a table that fails, and prints only at the end, since a closed pipe ends the process.
func (c *console) publish(ctx context.Context, only string) (failures error) {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	names := []string{only}
	if only == "" {
		if names, err = a.Lake.Tables(ctx); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		c.tellEmptyLake(a)
	}
	var done []publication
	progress := c.startProgress("publishing")
	for _, name := range names {
		progress.set("publishing %s", name)
		commits, err := publishTable(ctx, a, name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		done = append(done, publication{name, commits})
	}
	progress.stop()
	for _, p := range done {
		switch {
		case !c.pretty:
			failures = errors.Join(failures, c.printJSON(p))
		case p.Published == 0:
			c.printf("%s: all formats are up to date\n", c.paint(bold, p.Table))
		default:
			c.printf("%s: published %s\n", c.paint(bold, p.Table), counted(p.Published, "commit"))
		}
	}
	return failures
}

func publishTable(ctx context.Context, a *app.App, name string) (commits int, err error) {
	table, err := a.Lake.Table(name)
	if err != nil {
		return 0, err
	}
	commits, err = table.Publish(ctx)
	if err != nil {
		return 0, fmt.Errorf("publish %s: %w", name, a.Suggest(ctx, name, err))
	}
	return commits, nil
}
