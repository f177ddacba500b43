// Command cdc-ingestor runs the function behind OpenFaaS's watchdog.
package main

import (
	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(ingestor.Function) }
