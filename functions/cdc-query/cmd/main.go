// Command cdc-query runs the function behind OpenFaaS's watchdog.
package main

import (
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(cdcquery.Function) }
