package cdcquery_test

import (
	"net/http"
	"strings"
	"testing"
)

const inDefault = "/iceberg/v1/namespaces/default"

type loadedTable struct {
	Location string `json:"metadata-location"`
	Metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
}

func TestTheCatalogServesWhatIsPublished(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id]}, plain: {key: [id], publish: {formats: [hudi]}}}}")
	r.post("cdc-ingestor?table=plain&input=rows", rowsBody("1=a"))
	var location string
	for _, row := range []string{"1=a", "1=b"} {
		instant := r.commit(row)
		r.post("compactor?force=true", "")
		loaded := decode[loadedTable](r.ok(r.replica().get(inDefault + "/tables/t?snapshots=all")))
		snapshots := loaded.Metadata.Snapshots
		r.equal("the newest snapshot's instant", snapshots[len(snapshots)-1].Summary["cdclake.instant"], instant)
		if loaded.Location == location {
			t.Errorf("two versions are both at %s", location)
		}
		location = loaded.Location
	}
	for path, want := range map[string]string{
		"/iceberg/v1/namespaces?pageToken=":     `{"namespaces":[["default"]]}`,
		"/iceberg/v1/namespaces?parent=default": `{"namespaces":[]}`,
		inDefault:                               `{"namespace":["default"],"properties":{}}`,
		inDefault + "/tables":                   `{"identifiers":[{"name":"t","namespace":["default"]}]}`,
	} {
		r.equal(path, strings.TrimSpace(r.ok(r.get(path))), want)
	}
}

func TestTheCatalogRefusesInIcebergsWords(t *testing.T) {
	r := newRig(t, "LAKE_READ_TOKEN=a-token-that-only-reads", "LAKE_WRITE_TOKEN=a-token-that-also-writes",
		"LAKE_TABLES={tables: {t: {key: [id], publish: {formats: [hudi]}}}}")
	r.token = "a-token-that-also-writes"
	r.commit("1=a")
	for _, c := range []struct {
		token, method, path string
		status              int
		exception, words    string
	}{
		{"", http.MethodGet, "/iceberg/v1/config", 401, "NotAuthorizedException", "no token"},
		{"wrong", http.MethodGet, inDefault + "/tables/t", 401, "NotAuthorizedException", "not valid"},
		{"", http.MethodGet, "/iceberg/none", 401, "NotAuthorizedException", "no token"},
		{"a-token-that-only-reads", http.MethodGet, inDefault + "/tables/t", 404, "NoSuchTableException", "publish.formats"},
		{r.token, http.MethodGet, inDefault + "/tables/none", 404, "NoSuchTableException", "none"},
		{r.token, http.MethodGet, inDefault + "/tables/t$files", 404, "NoSuchTableException", "a name has"},
		{r.token, http.MethodGet, "/iceberg/v1/namespaces/other/tables/t", 404, "NoSuchNamespaceException", `all tables are in "default"`},
		{r.token, http.MethodGet, "/iceberg", 404, "NotFoundException", "/iceberg/v1/config"},
		{r.token, http.MethodDelete, inDefault + "/tables/t", 405, "UnsupportedOperationException", "read-only"},
		{r.token, http.MethodPost, "/iceberg/v1/transactions/commit", 405, "UnsupportedOperationException", "read-only"},
	} {
		r.token = c.token
		a := r.do(c.method, "/function/cdc-query"+c.path, "")
		got := decode[struct {
			Error struct {
				Message, Type string
				Code          int
			}
		}](a.body).Error
		if a.status != c.status || got.Code != c.status || got.Type != c.exception || !strings.Contains(got.Message, c.words) {
			t.Errorf("%s %s: got %d %s, want %d %s with %q", c.method, c.path, a.status, a.body, c.status, c.exception, c.words)
		}
	}
}
