// Package cleaner is the function that removes what has outlived a table's retention.
package cleaner

import (
	"time"

	"github.com/cdclake/cdclake/internal/httpapi"
	"github.com/cdclake/cdclake/internal/server"
	"github.com/cdclake/cdclake/internal/service"
)

// Function applies each table's policy when it is called.
var Function = server.Function{Name: service.Cleaner.Name, New: service.Cleaner.Handler, Needs: httpapi.Write, Every: 5 * time.Minute}
