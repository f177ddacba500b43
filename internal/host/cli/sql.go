package cli

import "github.com/spf13/cobra"

type sqlOptions struct {
	file   string
	run    bool
	format formatFlags
}

func (c *console) sqlVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql [STATEMENTS|FILE]",
		Short: "Query and write tables in SQL, and run streams",
		Long: `Query and write tables in DuckDB's SQL, and define and run the streams that keep derived tables current.
With no statements it reads standard input or, on a terminal, opens a prompt.
A terminal shows every statement's answer, and a pipe gets the last one's rows.`,
		Example: `  cdclake sql "SELECT count(*) FROM orders"
  cdclake sql "SELECT * FROM table_changes('orders', '2h', 'latest')"
  cdclake sql "FROM orders" --format csv > orders.csv
  cdclake sql examples/revenue_per_hour.sql --run
  cdclake sql`,
		Args: takes,
	}
	var opts sqlOptions
	cmd.Flags().StringVarP(&opts.file, "file", "f", "", "read the statements from a file, or - for standard input")
	cmd.Flags().BoolVar(&opts.run, "run", false, "after any statements, run every stream until it has caught up")
	opts.format.add(cmd, "json")
	settingFlag(cmd.Flags(), "timeout", "LAKE_TIME_BUDGET", "the time limit of each statement, such as 10m")
	publishFlag(cmd, "a stream")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.runSQL(cmd.Context(), args, opts) }
	return cmd
}
