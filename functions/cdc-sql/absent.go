//go:build !sql

package cdcsql

import (
	"net/http"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
)

const every = 0

// ErrAbsent is what this build says to SQL.
var ErrAbsent = httpapi.Errorf(http.StatusNotImplemented, "no_sql",
	"this build has no SQL, which needs a C compiler: install one, then run make build, or go install with -tags sql")

func newHandler(*app.App) (http.Handler, error) {
	return httpapi.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return ErrAbsent }), nil
}
