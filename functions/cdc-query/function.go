package cdcquery

import (
	"net/http"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
)

// Function is cdc-query.
var Function = server.Function{
	Name:  "cdc-query",
	New:   func(a *app.App) (http.Handler, error) { return New(a), nil },
	Needs: httpapi.Read,
}
