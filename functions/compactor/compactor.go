// Package compactor is the function that merges logs and small files, and drains what a dead ingestor left in the spool.
package compactor

import (
	"time"

	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
)

// Function applies each table's policy when it is called.
var Function = server.Function{Name: cron.Compactor.Name, New: cron.Compactor.Handler, Needs: httpapi.Write, Every: time.Minute}
