// Command cleaner runs the function behind OpenFaaS's watchdog.
package main

import (
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/internal/host/server"
)

func main() { server.Main(cleaner.Function) }
