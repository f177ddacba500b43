package cdcquery

import (
	"net/http"

	"github.com/cdclake/cdclake/internal/app"
	"github.com/cdclake/cdclake/internal/httpapi"
	"github.com/cdclake/cdclake/internal/server"
)

// Function is cdc-query.
var Function = server.Function{
	Name:  "cdc-query",
	New:   func(a *app.App) (http.Handler, error) { return New(a), nil },
	Needs: httpapi.Read,
}
