// Command compactor runs the function behind OpenFaaS's watchdog.
package main

import (
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(compactor.Function) }
