//go:build sql

package cdcsql_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
)

func TestLimitsReadOnlyCallsAndThePlacesOfErrors(t *testing.T) {
	handler, err := cdcsql.Function.New(apptest.New(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range []struct{ query, body, want string }{
		{"", "CREATE TABLE a (k INT PRIMARY KEY, n INT); CREATE VIEW v AS SELECT n FROM a", "created view v"},
		{"read_only=true", "SELECT 1; INSERT INTO a VALUES (1, 1)", `"code":"read_only"`},
		{"read_only=true", "", `"code":"read_only"`},
		{"read_only=true", "FROM a", `"rows":[]}`},
		{"limit=2", "FROM range(3)", `{"range":1}],"more":true}`},
		{"limit=2", "FROM range(2)", `{"range":1}]}`},
		{"limit=2&format=csv", "FROM a", "write LIMIT"},
		{"", "SELECT 1;\nSELECT 'é', kk FROM a", `"line":2,"column":13}`},
		{"", "FROM v, absent", `"line":1,"column":9}`},
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/?"+call.query, strings.NewReader(call.body)))
		if body := response.Body.String(); !strings.Contains(body, call.want) {
			t.Errorf("%q with %q: got %s, want %s", call.body, call.query, body, call.want)
		}
	}
}
