// Command cdclake turns Debezium change events into Apache Hudi tables and serves their changes.
package main

import (
	"os"

	"github.com/cdclake/cdclake/internal/host/cli"
)

func main() { os.Exit(cli.Main()) }
