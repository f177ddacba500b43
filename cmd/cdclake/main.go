// Command cdclake turns a database's changes into Hudi, Iceberg and Delta tables, and serves their changes.
package main

import (
	"os"

	"github.com/cdclake/cdclake/internal/host/cli"
)

func main() { os.Exit(cli.Main()) }
