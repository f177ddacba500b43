//go:build sql

// Command cdc-sql runs the function behind OpenFaaS's watchdog.
package main

import (
	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(cdcsql.Function) }
