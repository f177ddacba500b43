package ingest_test

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// connectNode is a Kafka Connect schema.
type connectNode struct {
	Type, Name, Field string
	Optional          bool
	Default           any
	Parameters        map[string]string
	Fields            []*connectNode
	Items             *connectNode
}

// nullBranch follows Confluent's converter, which puts null second where there is a default.
func (n *connectNode) nullBranch() int64 {
	if n.Default != nil {
		return 1
	}
	return 0
}

func (n *connectNode) avroSchema(defined map[string]bool) any {
	kinds := map[string]string{"int8": "int", "int16": "int", "int32": "int", "int64": "long", "struct": "record"}
	node := map[string]any{"type": cmp.Or(kinds[n.Type], n.Type)}
	if n.Name != "" {
		node["connect.name"] = n.Name
	}
	if n.Parameters != nil {
		node["connect.parameters"] = n.Parameters
	}
	var typ any = node
	switch {
	case n.Type == "array":
		node["items"] = n.Items.avroSchema(defined)
	case n.Type == "struct" && defined[n.Name]:
		typ = n.Name
	case n.Type == "struct":
		var fields []any
		for _, f := range n.Fields {
			fields = append(fields, map[string]any{"name": f.Field, "type": f.avroSchema(defined)})
		}
		node["name"], node["fields"], defined[n.Name] = n.Name, fields, true
	}
	if n.Optional {
		return slices.Insert([]any{typ}, int(n.nullBranch()), "null")
	}
	return typ
}

func (n *connectNode) write(w *avro.Writer, v any) {
	if n.Optional && v == nil {
		w.WriteLong(n.nullBranch())
		return
	} else if n.Optional {
		w.WriteLong(1 - n.nullBranch())
	}
	text, _ := v.(string)
	if number, ok := v.(json.Number); ok {
		text = number.String()
	}
	switch n.Type {
	case "struct":
		for _, f := range n.Fields {
			f.write(w, v.(map[string]any)[f.Field])
		}
	case "array":
		for _, item := range v.([]any) {
			w.WriteLong(1)
			n.Items.write(w, item)
		}
		w.WriteLong(0)
	case "boolean":
		w.WriteBool(v.(bool))
	case "string":
		w.WriteString(text)
	case "bytes":
		b, _ := base64.StdEncoding.DecodeString(text)
		w.WriteBytes(b)
	case "float":
		f, _ := strconv.ParseFloat(text, 32)
		w.WriteFloat(float32(f))
	case "double":
		f, _ := strconv.ParseFloat(text, 64)
		w.WriteDouble(f)
	default:
		i, _ := strconv.ParseInt(text, 10, 64)
		w.WriteLong(i)
	}
}

// mockRegistry frames JSON as Avro, and serves the schemas that it has used.
type mockRegistry struct {
	t       *testing.T
	url     string
	schemas []string
	status  int
}

func newRegistry(t *testing.T) *mockRegistry {
	m := &mockRegistry{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(strings.TrimLeft(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:], "0-"))
		switch _, password, _ := r.BasicAuth(); {
		case password != "secret":
			w.WriteHeader(http.StatusUnauthorized)
		case m.status != 0:
			w.WriteHeader(m.status)
		case id >= len(m.schemas):
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		default:
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": m.schemas[id]})
		}
	}))
	t.Cleanup(server.Close)
	m.url = strings.Replace(server.URL, "//", "//user:secret@", 1)
	return m
}

func (m *mockRegistry) frame(wrapped []byte) []byte {
	message := decodeJSON[struct {
		Schema  *connectNode
		Payload any
	}](m.t, string(wrapped))
	if message.Schema == nil {
		return nil
	}
	text, _ := json.Marshal(message.Schema.avroSchema(map[string]bool{}))
	if !slices.Contains(m.schemas, string(text)) {
		if _, err := avro.ParseWithCache(string(text), "", &avro.SchemaCache{}); err != nil {
			m.t.Fatal(err)
		}
		m.schemas = append(m.schemas, string(text))
	}
	w := avro.NewWriter(nil, 0)
	message.Schema.write(w, message.Payload)
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(slices.Index(m.schemas, string(text)))), w.Buffer()...)
}

func (m *mockRegistry) records(capture string) []ingest.Record {
	records := readRecords(m.t, capture)
	for i := range records {
		records[i].Key, records[i].Value = m.frame(records[i].Key), m.frame(records[i].Value)
	}
	return records
}

func TestCapturesAsAvro(t *testing.T) {
	for _, c := range captures {
		if c.name == "orders" || strings.HasPrefix(c.name, "replay") {
			continue // They have no schemas.
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			registry := newRegistry(t)
			f := newFixture(t, "", ingest.Options{Registry: registry.url})
			_, err := f.Records(t.Context(), ingest.Request{}, registry.records(c.name))
			f.check(err)
			c.compare(t, "as Avro", f.rows(c.table))
		})
	}
}

func TestASchemaIDInAHeader(t *testing.T) {
	registry := newRegistry(t)
	r := registry.records("unwrapped")[0]
	r.Headers["__value_schema_id"], r.Value = "\x01"+strings.Repeat("\x00", 12)+string(r.Value[1:5]), r.Value[5:]
	f := newFixture(t, "", ingest.Options{Registry: registry.url})
	if answer, err := f.Records(t.Context(), ingest.Request{}, []ingest.Record{r}); err != nil || len(answer.Commits) != 1 {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestADeadLetterKeepsTheSchemaIDOfItsHeader(t *testing.T) {
	registry := newRegistry(t)
	// The decoder takes this update. The table sets it aside, for it has no row with the large value.
	framed := registry.frame([]byte(`{"schema":{"type":"struct","name":"Value","fields":[{"field":"id","type":"int32"},
		{"field":"big","type":"string"}]},"payload":{"id":1,"big":"` + debezium.DefaultPlaceholder + `"}}`))
	r := ingest.Record{Topic: "t", Key: []byte(`{"id":1}`), Value: framed[5:], Headers: map[string]string{
		"__value_schema_id": "\x01" + strings.Repeat("\x00", 12) + string(framed[1:5]),
	}}
	f := newFixture(t, "", ingest.Options{Registry: registry.url})
	if answer, err := f.Records(t.Context(), ingest.Request{}, []ingest.Record{r}); err != nil || answer.DeadLettered != 1 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	if replayed, err := f.Replay(t.Context(), "t", nil); err != nil || len(replayed.Unmended) > 0 {
		t.Errorf("it no longer decodes: %+v, %v", replayed, err)
	}
}

func TestRegistryFailures(t *testing.T) {
	registry := newRegistry(t)
	records := registry.records("unwrapped")[:3]
	send := func(url string) (ingest.Answer, error) {
		return newFixture(t, "", ingest.Options{Registry: url}).Records(t.Context(), ingest.Request{}, records)
	}
	for _, url := range []string{"", strings.Replace(registry.url, "secret", "hunter2", 1)} {
		_, err := send(url)
		if !errors.Is(err, ingest.ErrSetting) || !strings.Contains(err.Error(), "LAKE_SCHEMA_REGISTRY_URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("registry %q gives %v", url, err)
		}
	}
	records[0].Value = records[0].Value[:len(records[0].Value)-1]
	if answer, err := send(registry.url); err != nil || answer.DeadLettered != 1 || len(answer.Commits) != 1 {
		t.Errorf("a short datum gives %+v, %v", answer, err)
	}
	records[1].Value[4] = 99
	if answer, err := send(registry.url); !errors.Is(err, ingest.ErrSetting) || !strings.Contains(err.Error(), "ids/99") || answer.DeadLettered != 0 {
		t.Errorf("an unknown schema gives %+v, %v", answer, err)
	}
	registry.status = http.StatusBadGateway
	if _, err := send(registry.url); !errors.Is(err, lakefmt.ErrRetry) {
		t.Errorf("a registry that is down gives %v", err)
	}
}
