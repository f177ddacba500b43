// Package cdcquery is the function that reads: the change feed, rows, the timeline, what
// describes a table, a web page that shows them, and a catalog for Iceberg's readers. It never writes.
package cdcquery

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// grace is how long after the time budget an answer may take to reach its next item and end.
const grace = 5 * time.Second

// route is a path that needs a read token.
type route struct {
	serve  func(*call) error
	params []string
}

var routes = map[string]route{
	"/": {serveChanges, []string{
		"table", "from", "to", "last", "net", "key", "format", "raw", "schemas", "wait", "limit", "cursor",
	}},
	"/rows": {serveRows, []string{
		"table", "as_of", "view", "key", "columns", "partition...", "format", "raw", "limit", "cursor",
	}},
	"/timeline":     {serveTimeline, []string{"table", "from", "order", "limit", "cursor"}},
	"/dead-letters": {serveDeadLetters, []string{"table", "order", "limit", "cursor"}},
	"/files":        {serveFiles, []string{"table", "limit", "cursor"}},
	"/location":     {serveLocation, []string{"table"}},
	"/lineage":      {serveLineage, nil},
	"/tables":       {serveTables, nil},
	"/schema":       {serveSchema, []string{"table"}},
	"/status":       {serveStatus, []string{"table"}},
}

// call is one request to a route.
type call struct {
	*app.App
	w      http.ResponseWriter
	r      *http.Request
	params *httpapi.Params
	// budget ends when the answer should, which is a little before the request's own context.
	budget context.Context
	// spend ends it early.
	spend func()
	// out is set if the answer is long.
	out *body
	// chunkSize is how much of it is sent at a time.
	chunkSize int
}

// New returns the function's handler. It sees paths without the gateway's prefix.
func New(a *app.App) http.Handler {
	// The options are constants, so there is no error.
	compress, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed),
		gzhttp.ExceptContentTypes([]string{eventsType}))
	iceberg := catalog(a)
	return sparingly(a.Lake.Account(), compress(httpapi.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		if inCatalog(r.URL.Path) {
			iceberg.ServeHTTP(w, r)
			return nil
		}
		if err := httpapi.RequireMethod(w, r, http.MethodGet, http.MethodHead); err != nil {
			return err
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// The page and the description of the API tell nothing of the lake, so they need no token.
		switch path := r.URL.Path; {
		case path == "/ui" || strings.HasPrefix(path, "/ui/"):
			return serveUI(w, r)
		case path == openAPIPath:
			return serveOpenAPI(w)
		}
		return dispatch(a, w, r)
	})))
}

func dispatch(a *app.App, w http.ResponseWriter, r *http.Request) error {
	if err := a.Settings.Tokens.Admit(r, httpapi.Read); err != nil {
		return err
	}
	route, ok := routes["/"+strings.Trim(r.URL.Path, "/")]
	if !ok {
		return httpapi.UnknownRoute(r, append(slices.Sorted(maps.Keys(routes)), "/ui/", openAPIPath, catalogPath+"/v1/config")...)
	}
	ctx, cancel := context.WithTimeout(r.Context(), a.Settings.TimeBudget+grace)
	defer cancel()
	budget, spend := context.WithTimeout(ctx, a.Settings.TimeBudget)
	defer spend()
	go func() {
		select {
		case <-a.Stopping:
			spend()
		case <-budget.Done():
		}
	}()

	w.Header().Set("Cache-Control", "no-store")
	c := &call{App: a, w: w, r: r.WithContext(ctx), params: httpapi.ParseParams(r, route.params...), budget: budget, spend: spend}
	c.chunkSize = render.ChunkSize(a.Lake.Account().Open(account.Reading))
	defer func() { _ = c.out.await() }() // even after a panic, no write may outlive the handler
	return a.Suggest(ctx, c.params.String("table"), route.serve(c))
}

// optional reads a parameter whose absence differs from any value.
func optional[T any](c *call, name string, read func(string) T) *T {
	if !c.params.Has(name) {
		return nil
	}
	return new(read(name))
}

// filled reads a parameter that may be absent but not empty, which would widen the query unseen.
func (c *call) filled(name string) string {
	if c.params.Has(name) && c.params.String(name) == "" {
		c.params.Failf("parameter %s is empty: give it a value, or leave it out", name)
	}
	return c.params.String(name)
}
