package timeline

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hamba/avro/v2"
)

//go:embed schemas/*.avsc
var schemaFiles embed.FS

// codec writes each array as one block with no size, which is the form that every reader takes.
var codec = avro.Config{DisableBlockSizeHeader: true, BlockLength: math.MaxInt32, MaxByteSliceSize: -1}.Freeze()

// must is for calls that fail only if an embedded schema is malformed or does not fit its struct.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// schemaText returns an embedded schema as files carry it, without spaces.
func schemaText(name string) string {
	var text bytes.Buffer
	err := json.Compact(&text, must(schemaFiles.ReadFile("schemas/"+name+".avsc")))
	return must(text.String(), err)
}

// entry is an element of an Avro map. Equal input must give equal bytes, and hamba/avro writes a Go map
// in random order. A map has the same encoding as an array of entries, so the structs here hold those.
type entry[V any] struct {
	Key   string `avro:"key"`
	Value V      `avro:"value"`
}

// sortedEntries never returns nil, which would be written as a null.
func sortedEntries[V any](m map[string]V) []entry[V] {
	entries := make([]entry[V], 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, entry[V]{key, m[key]})
	}
	return entries
}

// parseSchema turns each map into an array of entries.
func parseSchema(text string) avro.Schema {
	var tree any
	err := json.Unmarshal([]byte(text), &tree)
	replaceMaps(must(tree, err), new(int))
	return must(avro.ParseBytesWithCache(must(json.Marshal(tree)), "", &avro.SchemaCache{}))
}

// replaceMaps counts the maps, to give each entry's record a name of its own.
func replaceMaps(node any, count *int) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			replaceMaps(child, count)
		}
	case map[string]any:
		for _, key := range []string{"type", "fields", "items", "values"} {
			replaceMaps(node[key], count)
		}
		if node["type"] == "map" {
			*count++
			fields := []map[string]any{{"name": "key", "type": "string"}, {"name": "value", "type": node["values"]}}
			node["type"], node["items"] = "array", map[string]any{"type": "record", "name": fmt.Sprint("Entry", *count), "fields": fields}
			delete(node, "values")
		}
	}
}
