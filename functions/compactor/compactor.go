// Package compactor is the function that merges logs and small files, and drains what a dead ingestor left in the spool.
package compactor

import (
	"time"

	"github.com/cdclake/cdclake/internal/httpapi"
	"github.com/cdclake/cdclake/internal/server"
	"github.com/cdclake/cdclake/internal/service"
)

// Function applies each table's policy when it is called.
var Function = server.Function{Name: service.Compactor.Name, New: service.Compactor.Handler, Needs: httpapi.Write, Every: time.Minute}
