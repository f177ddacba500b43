// Package cdcsql is the function that answers SQL and, when it is called with no body, runs the streams.
// It needs the build tag sql. Without it, every call is told so.
package cdcsql

import (
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
)

// Function starts with either token. With only a read token it still runs the streams that the lake holds.
var Function = server.Function{Name: "cdc-sql", New: newHandler, Needs: httpapi.Read, Every: every}
