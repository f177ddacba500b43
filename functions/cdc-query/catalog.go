package cdcquery

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// catalogPath is the root of a read-only Iceberg REST catalog. Clients add /v1 to it.
const catalogPath = "/iceberg"

// namespace is the one that holds all tables.
const namespace = "default"

// catalogRoutes is keyed by the paths of the specification, less their {prefix}, which we leave empty.
// Clients send parameters that only ask for less or for credentials, so those are ignored.
var catalogRoutes = []struct {
	path  string
	serve func(*app.App, *http.Request) (any, error)
}{
	{"/namespaces", listNamespaces},
	{"/namespaces/{namespace}", describeNamespace},
	{"/namespaces/{namespace}/tables", listTables},
	{"/namespaces/{namespace}/tables/{table}", loadTable},
}

// catalog returns the handler of all paths below catalogPath.
func catalog(a *app.App) http.Handler {
	routes := http.NewServeMux()
	mount := func(pattern string, serve func(*app.App, *http.Request) (any, error)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := answerCatalog(a, w, r, serve); err != nil {
				writeCatalogError(w, r, err)
			}
		})
	}
	// A client that is told the endpoints tries no other.
	var endpoints []string
	for _, route := range catalogRoutes {
		mount(catalogPath+"/v1"+route.path, route.serve)
		endpoints = append(endpoints, "GET /v1/{prefix}"+route.path)
	}
	mount(catalogPath+"/v1/config", func(*app.App, *http.Request) (any, error) {
		return map[string]any{"defaults": struct{}{}, "overrides": struct{}{}, "endpoints": endpoints}, nil
	})
	mount("/", func(_ *app.App, r *http.Request) (any, error) {
		return nil, httpapi.UnknownRoute(r, catalogPath+"/v1/config", catalogPath+"/v1/namespaces")
	})
	return routes
}

func inCatalog(path string) bool {
	return path == catalogPath || strings.HasPrefix(path, catalogPath+"/")
}

func answerCatalog(a *app.App, w http.ResponseWriter, r *http.Request, serve func(*app.App, *http.Request) (any, error)) error {
	if err := a.Settings.Tokens.Admit(r, httpapi.Read); err != nil {
		return err
	}
	if err := httpapi.RequireMethod(w, r, http.MethodGet, http.MethodHead); err != nil {
		return fmt.Errorf("this catalog is read-only, and only cdclake changes its tables: %w", err)
	}
	if name := r.PathValue("namespace"); name != "" && name != namespace {
		return httpapi.Errorf(http.StatusNotFound, "unknown_namespace", "there is no namespace %.100q: all tables are in %q", name, namespace)
	}
	ctx, cancel := context.WithTimeout(r.Context(), a.Settings.TimeBudget)
	defer cancel()
	value, err := serve(a, r.WithContext(ctx))
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return httpapi.WriteJSON(w, http.StatusOK, value)
}

func listNamespaces(_ *app.App, r *http.Request) (any, error) {
	namespaces := [][]string{}
	if r.URL.Query().Get("parent") == "" {
		namespaces = append(namespaces, []string{namespace})
	}
	return map[string]any{"namespaces": namespaces}, nil
}

func describeNamespace(*app.App, *http.Request) (any, error) {
	return map[string]any{"namespace": []string{namespace}, "properties": struct{}{}}, nil
}

func listTables(a *app.App, r *http.Request) (any, error) {
	names, err := query.PublishedAs(r.Context(), a.Lake, lakefmt.Iceberg)
	names = slices.DeleteFunc(names, func(name string) bool { return !access.From(r.Context()).ReadsWhole(name) })
	identifiers := make([]any, len(names))
	for i, name := range names {
		identifiers[i] = map[string]any{"namespace": []string{namespace}, "name": name}
	}
	return map[string]any{"identifiers": identifiers}, err
}

func loadTable(a *app.App, r *http.Request) (any, error) {
	table, err := a.Lake.Table(r.PathValue("table"))
	if err != nil {
		// Engines probe for names such as T$files, and only a 404 tells them to look further.
		return nil, httpapi.Errorf(http.StatusNotFound, "unknown_table", "%v", err)
	}
	location, metadata, err := table.IcebergMetadata(r.Context())
	return map[string]any{"metadata-location": location, "metadata": json.RawMessage(metadata)}, err
}

// exceptions gives the names by which Iceberg's clients know our errors.
var exceptions = map[string]string{
	"unknown_table": "NoSuchTableException", "unknown_namespace": "NoSuchNamespaceException", "unknown_route": "NotFoundException",
	"unauthorized": "NotAuthorizedException", "forbidden": "ForbiddenException", "method_not_allowed": "UnsupportedOperationException",
}

func writeCatalogError(w http.ResponseWriter, r *http.Request, err error) {
	e := httpapi.Classify(err)
	httpapi.LogError(r, e)
	exception, ok := exceptions[e.Code]
	if !ok {
		exception = "RESTException"
	}
	body := map[string]any{"error": map[string]any{"message": e.Message, "type": exception, "code": e.Status}}
	_ = httpapi.WriteJSON(w, e.Status, body) // strings and a number always marshal
}
