// Command cdc-sync runs the function behind OpenFaaS's watchdog.
package main

import (
	cdcsync "github.com/cdclake/cdclake/functions/cdc-sync"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(cdcsync.Function) }
