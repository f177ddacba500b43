// Package cleaner is the function that removes what has outlived a table's retention.
package cleaner

import (
	"time"

	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
)

// Function applies each table's policy when it is called.
var Function = server.Function{
	Name: cron.Cleaner.Name, New: cron.Cleaner.Handler, Needs: httpapi.Write, Every: 5 * time.Minute,
	// In a process that it shares with the compactor, it goes first: a compaction may kill that process at every start.
	First: 5 * time.Second,
}
