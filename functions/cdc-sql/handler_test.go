//go:build sql

package cdcsql_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/sql/syntax"
)

func TestCalls(t *testing.T) {
	handler, err := cdcsql.Function.New(apptest.New(t, "LAKE_READ_TOKEN=reader", "LAKE_WRITE_TOKEN=writer"))
	if err != nil {
		t.Fatal(err)
	}
	const define = `CREATE TABLE a (k INT PRIMARY KEY); CREATE TABLE b (k INT PRIMARY KEY); INSERT INTO a VALUES (1);
		CREATE SCAN feed ON a USING STREAM; CREATE STREAM copy INSERT INTO b SELECT k FROM feed`
	for _, call := range []struct {
		token, body string
		status      int
		want        string
	}{
		{"writer", define, 200, `{"columns":[{"name":"result","type":"VARCHAR"}],"rows":[{"result":"created stream copy"}]}`},
		{"", "", 200, `"rows":[{"streams":1,"behind":0,"failed":0}]`},
		{"reader", "SELECT 0; SELECT k, k * 1.5 AS d FROM b", 200,
			`{"columns":[{"name":"k","type":"INTEGER"},{"name":"d","type":"DECIMAL(12,1)"}],"rows":[{"k":1,"d":"1.5"}]}`},
		{"reader", "FROM b WHERE false", 200, `"rows":[]}`},
		{"reader", "FROM range(20000)", 200, `{"range":19998},{"range":19999}]}`},
		{"reader", "SHOW STREAMS", 200, `"lag_changes":0`},
		{"reader", "EXPLAIN DELETE FROM b", 200, `"all rows"`},

		{"", "SELECT 1", 401, "no token"},
		{"wrong", "", 401, "not valid"},
		{"reader", "SELECT 1; DELETE FROM b", 401, "may only read"},
		{"reader", "WITH x AS (SELECT 2) INSERT INTO b FROM x", 401, "may only read"},
		{"reader", "CREATE TABLE c (k INT PRIMARY KEY)", 401, "may only read"},
		{"reader", "CREATE SCAN s ON a USING BATCH", 401, "may only read"},
		{"reader", "DROP STREAM copy", 401, "may only read"},
		{"reader", "SELECT count(*) AS n FROM b", 200, `[{"n":1}]`},

		{"writer", "SELECT 1;\nSELECT kk FROM a", 400, "line 2, column 8"},
		{"writer", "FROM c", 404, "unknown_table"},
		{"writer", "-- nothing", 400, "no statement"},
		{"writer", strings.Repeat(" ", syntax.MaxBytes+1), 413, "too_large"},
		{"reader", "SELECT [0 / 0.0::DOUBLE]::JSON", 400, "strict JSON"},
		{"reader", "SELECT if(range < 19999, '1', 'NaN')::JSON AS j FROM range(20000)", 200, `{"j":1}],"error":{"code":"bad_request"`},

		// A failure shows no name to a caller without a token.
		{"writer", "DELETE FROM a", 200, `"deleted":1`},
		{"", "\n", 200, `"rows":[{"streams":1,"behind":0,"failed":1}]}`},
		{"reader", "", 200, `"caught_up":false,"error":"PRIMARY KEY`},
	} {
		request, response := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(call.body)), httptest.NewRecorder()
		if call.token != "" {
			request.Header.Set("Authorization", "Bearer "+call.token)
		}
		handler.ServeHTTP(response, request)
		if body := response.Body.String(); response.Code != call.status || !strings.Contains(body, call.want) || !json.Valid([]byte(body)) {
			t.Errorf("%.80q with token %q: got %d %.400s, want %d %s", call.body, call.token, response.Code, body, call.status, call.want)
		}
	}
}

func TestAnswersAsFiles(t *testing.T) {
	handler, err := cdcsql.Function.New(apptest.New(t))
	if err != nil {
		t.Fatal(err)
	}
	const query = "SELECT 0; SELECT '=1' AS text, -sum(range) AS total FROM range(4)"
	apptest.Call(t, handler, "POST /?format=csv", query).Expect(200, "text,total\r\n'=1,-6\r\n")
	apptest.Call(t, handler, "POST /?format=csv&raw=true", query).Expect(200, "text,total\r\n=1,-6\r\n")
	apptest.Call(t, handler, "POST /?format=parquet", query).Expect(200, "PAR1", `"total":"decimal(38,0)"`)
	apptest.Call(t, handler, "POST /?format=arrow", query).Expect(200, "total", "\xff\xff\xff\xff\x00\x00\x00\x00")
	apptest.Call(t, handler, "POST /?format=xml", query).Expect(400, "csv, parquet, arrow")
	apptest.Call(t, handler, "POST /?format=csv", "SELECT if(range < 19999, '1', 'NaN')::JSON AS j FROM range(20000)").Expect(400, "strict JSON")
}
