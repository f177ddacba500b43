package ingest_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
)

// serveSchemas returns a lake whose registry has these documents, by path.
func serveSchemas(t *testing.T, documents map[string]any) *fixture {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch document, ok := documents[r.URL.EscapedPath()]; {
		case ok:
			_ = json.NewEncoder(w).Encode(document)
		case strings.HasPrefix(r.URL.Path, "/subjects/"):
			http.Error(w, `{"error_code":40401}`, http.StatusNotFound)
		default:
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return newFixture(t, "defaults: {key: [id]}\n", ingest.Options{Registry: server.URL})
}

func referring(schema string, subjects ...string) any {
	references := []any{}
	for _, subject := range subjects {
		references = append(references, map[string]any{"name": subject, "subject": subject, "version": 2})
	}
	return map[string]any{"schema": schema, "references": references}
}

func TestSchemaReferences(t *testing.T) {
	const envelope = `{"type":"record","name":"Envelope","namespace":"farm","fields":[
		{"name":"before","type":["null","Hen"]},{"name":"after","type":["null","farm.Hen"]},{"name":"op","type":"string"}]}`
	f := serveSchemas(t, map[string]any{
		"/schemas/ids/1":                     referring(envelope, "hen", "kinds/breed"),
		"/schemas/ids/2":                     referring(envelope, "deleted"),
		"/subjects/kinds%2Fbreed/versions/2": referring(`{"type":"enum","name":"kinds.Breed","symbols":["silkie","sussex"]}`),
		"/subjects/hen/versions/2": referring(`{"type":"record","name":"farm.Hen","fields":[
			{"name":"id","type":"int"},{"name":"breed","type":"kinds.Breed"}]}`, "kinds/breed"),
	})
	const datum = "\x00" + "\x02\x08\x02" + "\x02c" // no before; after is 4 and sussex; the op
	_, err := f.Records(t.Context(), ingest.Request{}, []ingest.Record{{Topic: "hens", Value: []byte("\x00\x00\x00\x00\x01" + datum)}})
	f.check(err)
	if rows := f.rows("hens"); !slices.Equal(rows, []string{`{"id":4,"breed":"sussex"}`}) {
		t.Errorf("rows: %v", rows)
	}
	_, err = f.Records(t.Context(), ingest.Request{}, []ingest.Record{{Topic: "hens", Offset: 1, Value: []byte("\x00\x00\x00\x00\x02" + datum)}})
	if !errors.Is(err, ingest.ErrSetting) || !strings.Contains(err.Error(), "subjects/deleted/versions/2") {
		t.Errorf("a reference that the registry lacks gives %v", err)
	}
}

func TestOtherFramingsStopTheirTable(t *testing.T) {
	const id = "\x00\x00\x00\x00\x00\x00\x00\x07"
	for _, c := range []struct {
		name, key, value, header string
	}{
		{name: "Apicurio", value: "\x00" + id + "\x08"},
		{name: "Apicurio", key: "\x00" + id + "\x08"},
		{name: "Apicurio", value: "\x00\x02\x08\x02\x02c", header: "apicurio.value.globalId"},
		{name: "Apicurio", key: "\x08", header: "Apicurio.key.contentid"},
		{name: "Glue", value: "\x03\x00" + id + id + "\x08"},
		{name: "single-object", value: "\xc3\x01" + id + "\x08"},
		{name: "key.converter", key: id},
		{name: "key.converter", key: "\xff\x08"},
	} {
		f := serveSchemas(t, nil)
		record := ingest.Record{Topic: "hens", Key: []byte(c.key), Value: []byte(c.value), Headers: map[string]string{c.header: id}}
		_, err := f.Records(t.Context(), ingest.Request{Acknowledged: true}, []ingest.Record{record})
		if !errors.Is(err, ingest.ErrSetting) || !strings.Contains(err.Error(), c.name) || len(f.tables()) > 0 {
			t.Errorf("%q gives %v, and the tables %v", c, err, f.tables())
		}
	}
}

func TestTheUnchangedHeaderIsASettingAndOutlivesADeadLetter(t *testing.T) {
	f := newFixture(t, "", ingest.Options{UnchangedHeader: "same"})
	_, err := f.Records(t.Context(), ingest.Request{}, []ingest.Record{
		{Topic: "hens", Key: []byte(`{"id":1}`), Value: []byte(`{"id":1,"name":"Ada","eggs":null}`)},
		{Topic: "hens", Offset: 1, Key: []byte(`{"id":1}`), Value: []byte(`{"id":1,"eggs":2}`), Headers: map[string]string{"same": `["name"]`}},
		{Topic: "hens", Offset: 2, Key: []byte(`{"id":1}`), Value: []byte(`{"id":1,"eggs":"x"}`), Headers: map[string]string{"same": `["name"]`}},
	})
	f.check(err)
	if rows := f.rows("hens"); !slices.Equal(rows, []string{`{"id":1,"name":"Ada","eggs":2}`}) {
		t.Errorf("rows: %v", rows)
	}
	f.restart("defaults: {columns: {eggs: string}}\n")
	_, err = f.Replay(t.Context(), "hens", nil)
	f.check(err)
	if rows := f.rows("hens"); !slices.Equal(rows, []string{`{"id":1,"name":"Ada","eggs":"x"}`}) {
		t.Errorf("rows after the replay: %v", rows)
	}
}
