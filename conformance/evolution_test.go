//go:build conformance

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// A column is a field of a Kafka Connect schema, and a value for it.
type column struct{ name, connectType, value string }

func plain(name, connectType, value string) column {
	return column{name, fmt.Sprintf(`"type":%q`, connectType), value}
}

func decimal(precision, scale int, value string) column {
	return column{"v", fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal",`+
		`"parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, scale, precision), value}
}

func timeOf(connectType, semantic, value string) column {
	return column{"v", fmt.Sprintf(`"type":%q,"name":"io.debezium.time.%s"`, connectType, semantic), value}
}

func arrayOf(connectType, value string) column {
	return column{"v", fmt.Sprintf(`"type":"array","items":{"type":%q,"optional":true}`, connectType), value}
}

// typedEvent is an update with its schema.
func typedEvent(lsn int, columns ...column) string {
	var fields, values []string
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf(`{"field":%q,"optional":true,%s}`, c.name, c.connectType))
		values = append(values, fmt.Sprintf("%q:%s", c.name, c.value))
	}
	image := `"type":"struct","optional":true,"fields":[` + strings.Join(fields, ",") + `]`
	return fmt.Sprintf(`{"schema":{"type":"struct","name":"pg.public.t.Envelope","fields":[{"field":"before",%s},{"field":"after",%[1]s},`+
		`{"field":"op","type":"string"}]},"payload":%s}`, image, event("u", lsn, "{"+strings.Join(values, ",")+"}"))
}

// Rows of the old shape lie in base files and logs, in a partition that the new shape reaches and in one that it never does.
func TestSchemaEvolution(t *testing.T) {
	t.Parallel()
	type columns = []column
	for name, c := range map[string]struct {
		old, next columns
		nextKey   string
	}{
		"added, dropped and renamed": {
			columns{plain("gone", "string", `"x"`), plain("color", "string", `"red"`)},
			columns{plain("added", "int32", `3`), plain("colour", "string", `"blue"`)}, "int32",
		},
		"int to bigint, the key too": {columns{plain("v", "int32", `-7`)}, columns{plain("v", "int64", `5000000000`)}, "int64"},
		"int to double":              {columns{plain("v", "int32", `-7`)}, columns{plain("v", "double", `0.5`)}, "int32"},
		"bigint to text":             {columns{plain("v", "int64", `-7`)}, columns{plain("v", "string", `"seven"`)}, "int32"},
		"float to double":            {columns{plain("v", "float", `0.1`)}, columns{plain("v", "double", `0.1`)}, "int32"},
		"float to text":              {columns{plain("v", "float", `2`)}, columns{plain("v", "string", `"two"`)}, "int32"},
		"double to text":             {columns{plain("v", "double", `12345678900`)}, columns{plain("v", "string", `"many"`)}, "int32"},
		"a decimal with more digits": {columns{decimal(8, 2, `"z8c="`)}, columns{decimal(20, 2, `"AQAAAAAAAA=="`)}, "int32"},
		"a decimal with more scale":  {columns{decimal(8, 2, `"z8c="`)}, columns{decimal(12, 4, `"z8c="`)}, "int32"},
		"a decimal to text":          {columns{decimal(8, 2, `"z8c="`)}, columns{plain("v", "string", `"free"`)}, "int32"},
		"int to a decimal":           {columns{plain("v", "int32", `-7`)}, columns{decimal(8, 2, `"z8c="`)}, "int32"},
		"int to boolean":             {columns{plain("v", "int16", `1`)}, columns{plain("v", "boolean", `false`)}, "int32"},
		"boolean to int":             {columns{plain("v", "boolean", `true`)}, columns{plain("v", "int16", `7`)}, "int32"},
		"boolean to text":            {columns{plain("v", "boolean", `true`)}, columns{plain("v", "string", `"maybe"`)}, "int32"},
		"an array's items":           {columns{arrayOf("int32", `[1,null]`)}, columns{arrayOf("int64", `[5000000000]`)}, "int32"},
		"date to timestamptz": {
			columns{timeOf("int32", "Date", `19000`)}, columns{timeOf("string", "ZonedTimestamp", `"2024-03-01T10:00:00Z"`)}, "int32",
		},
		"a name returns with another type": {
			columns{plain("v", "string", `"soon"`), plain("w", "int32", `1`)}, columns{plain("w", "int32", `2`), timeOf("int32", "Date", `19000`)}, "int32",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb, lsn := inFolder(t).with("tables: {t: {key: [id], partition: [p]}}").serve(t, "t"), 0
			put := func(keyType, id, partition string, rest columns) string {
				lsn++
				return typedEvent(lsn, append(columns{plain("id", keyType, id), plain("p", "string", partition)}, rest...)...)
			}
			tb.send(t, put("int32", "1", `"hot"`, c.old), put("int32", "2", `"hot"`, c.old), put("int32", "3", `"cold"`, c.old))
			tb.send(t, put("int32", "4", `"hot"`, c.old), put("int32", "5", `"cold"`, c.old))
			tb.run(t, "publish")
			tb.send(t, put(c.nextKey, "1", `"hot"`, c.next), put("int32", "6", `"hot"`, c.old), put(c.nextKey, "7", `"new"`, c.next))
			rows := tb.rows(t, "")
			if len(rows) != 7 {
				t.Errorf("want 7 rows, got %v", rows)
			}
			tb.expectSameRows(t, "before compaction", testbed.Query{})
			tb.expectViews(t, "before compaction", byPath)
			tb.compact(t)
			tb.expectRows(t, "after compaction", rows)
			tb.expectViews(t, "after compaction", quickWays)
		})
	}
}
