package cdcquery_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// document loads the served description, and makes it refuse members that it does not name.
func (r *rig) document() *openapi3.T {
	doc := must(openapi3.NewLoader().LoadFromData([]byte(r.ok(r.get("/openapi.json")))))
	if err := doc.Validate(r.Context()); err != nil {
		r.Fatal(err)
	}
	for _, item := range doc.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, response := range operation.Responses.Map() {
				if content := response.Value.Content["application/json"]; content != nil {
					seal(content.Schema)
				}
			}
		}
	}
	return doc
}

func seal(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	s := ref.Value
	if len(s.Properties) > 0 && s.AdditionalProperties.Has == nil {
		s.AdditionalProperties.Has = new(false)
	}
	for _, inner := range slices.Concat(slices.Collect(maps.Values(s.Properties)), s.AnyOf, []*openapi3.SchemaRef{s.Items}) {
		seal(inner)
	}
}

// served is false for SQL in a build without it.
func (r *rig) served(path string) bool {
	return r.do(http.MethodOptions, path, "").status != http.StatusNotImplemented
}

// listed returns the names that a refusal offers after some words.
func listed(a answer, after string) []string {
	_, names, _ := strings.Cut(decode[page](a.body).Error.Message, after)
	return slices.Sorted(slices.Values(slices.DeleteFunc(strings.Split(names, ", "), func(name string) bool { return name == "none" })))
}

func TestOpenAPINamesEveryRouteAndParameter(t *testing.T) {
	r := newRig(t)
	paths := r.document().Paths.Map()
	routes := listed(r.do(http.MethodGet, "/none", ""), ": use ")
	for _, route := range listed(r.get("/none"), ": use ") {
		if route != "/" {
			routes = append(routes, "/function/cdc-query"+route)
		}
	}
	for _, route := range routes {
		if paths[route] == nil {
			t.Errorf("%s is not described", route)
		}
	}
	for path, item := range paths {
		for method, operation := range item.Operations() {
			if !r.served(path) || !strings.HasPrefix(path, "/function/") || operation.Responses.Default() == nil {
				continue // it ignores its query
			}
			var described []string
			for _, p := range operation.Parameters {
				if p.Value.In == openapi3.ParameterInQuery {
					described = append(described, p.Value.Name)
				}
			}
			r.equal("the parameters of "+path, listed(r.do(method, path+"?none=1", ""), "this route takes "), slices.Sorted(slices.Values(described)))
		}
	}
}

func TestAnswersFitOpenAPI(t *testing.T) {
	r := newRig(t, `LAKE_TABLES={defaults: {retain: {changes: 5m}}, tables: {t: {key: [id], partition: [v]}}}`)
	doc, unused := r.document(), map[string]bool{}
	for path := range doc.Paths.Map() {
		unused[path] = r.served(path)
	}
	check := func(method, target, body string, status int, headers ...string) {
		t.Helper()
		request, a := httptest.NewRequest(method, target, nil), r.do(method, target, body, headers...)
		item := doc.Paths.Value(request.URL.Path)
		err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{
				Request: request, Route: &routers.Route{Spec: doc, PathItem: item, Operation: item.GetOperation(method)},
			},
			Status: a.status, Header: a.header, Body: io.NopCloser(strings.NewReader(a.body)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		})
		unused[request.URL.Path] = false
		if err != nil || a.status != status {
			t.Errorf("%s %s gave %d %.300s: %.600v", method, target, a.status, a.body, err)
		}
	}
	const get, post, query = http.MethodGet, http.MethodPost, "/function/cdc-query"

	r.ingestCapture("evolve")
	for range 2 {
		check(post, "/function/cdc-ingestor?table=t&input=rows", rowsBody("1=a", "2=a", "1=b", "-2", "-3", `{"v":"no key"}`), 200)
	}
	check(post, "/function/cdc-ingestor?op=none", "{}", 400)
	check(post, "/function/cdc-ingestor", "{}", 202, "X-Topic", "a", "X-Kafka-Partition", "0", "X-Kafka-Offset", "0")
	for _, format := range []string{"native", "debezium", "debezium&schemas=true", "delta", "debezium&from=snapshot", "native&limit=1"} {
		check(get, query+"?table=origin&format="+format, "", 200)
	}
	if r.served("/function/cdc-sql") {
		check(post, "/function/cdc-sql", "SELECT * FROM t", 200)
		check(post, "/function/cdc-sql?limit=1", "FROM range(2)", 200)
		check(post, "/function/cdc-sql", "", 200)
		check(post, "/function/cdc-sql", "SELECT FROM FROM", 400)
	}
	for _, parameters := range []string{"?force=true&dry_run=true", "?force=true", ""} {
		check(post, "/function/compactor"+parameters, "", 200)
		check(post, "/function/cleaner"+parameters, "", 200)
	}
	r.tend()
	check(get, query+"?table=t&from=2000-01-01", "", 410)
	for _, route := range []string{"/rows?table=t", "/timeline?table=t", "/dead-letters?table=t", "/schema?table=origin", "/tables", "/status", "/files?table=t", "/location?table=t", "/lineage", "/ui/", "/openapi.json", "/iceberg/v1/config"} {
		check(get, query+route, "", 200)
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		check(get, path, "", 200)
	}
	maps.DeleteFunc(unused, func(_ string, missed bool) bool { return !missed })
	if len(unused) > 0 {
		t.Errorf("described, but not tried here: %v", slices.Sorted(maps.Keys(unused)))
	}
}
