//go:build e2e

package sync

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// expectEqual has the server itself read the lake's rows back into the table's types, and compare the two as multisets.
func (r *rig) expectEqual(tables ...string) {
	r.Helper()
	for _, table := range tables {
		r.expectRows(table, strings.ReplaceAll(table, ".", "_"))
	}
}

func (r *rig) expectRows(source, table string) {
	r.Helper()
	rows, _ := r.db.Query(r.Context(), `SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
		AND (attgenerated = '' OR attgenerated = 's' AND current_setting('server_version_num')::int >= 180000)`, source)
	columns, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Name, Type string }])
	r.check(err)
	var ours, theirs []string
	for _, c := range columns {
		name, text := pgx.Identifier{c.Name}.Sanitize(), "(r ->> '"+strings.ReplaceAll(c.Name, "'", "''")+"')"
		lake, stored := text+"::"+c.Type, name
		switch {
		case c.Type == "bytea":
			lake = "decode(" + text + ", 'base64')"
		case c.Type == "date" || strings.HasPrefix(c.Type, "timestamp") && strings.HasSuffix(c.Type, "zone"):
			// The server reads neither a year's sign nor a year zero.
			lake = fmt.Sprintf(`CASE WHEN %[1]s ~ '^(-[0-9]|0000)' THEN to_char(1 - substring(%[1]s FROM '^-?[0-9]+')::int, 'FM0000') ||
				regexp_replace(%[1]s, '^-?[0-9]+', '') || ' BC' ELSE ltrim(%[1]s, '+') END::%[2]s`, text, c.Type)
		case c.Type == "bit(1)":
			lake = text + "::bool::int"
		case c.Type == "hstore":
			lake, stored = text+"::jsonb", "hstore_to_jsonb("+name+")"
		case c.Type == "time with time zone":
			stored += " AT TIME ZONE 'UTC'"
		case strings.HasSuffix(c.Type, "[]"):
			lake = fmt.Sprintf("SELECT v FROM jsonb_to_record(jsonb_build_object('v', r -> '%s')) x(v %s)", c.Name, c.Type)
		case strings.HasPrefix(c.Type, "numeric("):
			stored = "nullif(" + name + ", 'NaN')"
		}
		ours, theirs = append(ours, "("+lake+")::text"), append(theirs, "("+stored+")::text")
	}
	lines := bytes.Split(bytes.TrimSpace(r.cdclake("rows", table)), []byte("\n"))
	difference := r.value(fmt.Sprintf(`WITH lake AS (SELECT ARRAY[%s] v FROM jsonb_array_elements($1::text::jsonb) r), db AS (SELECT ARRAY[%s] v FROM %s)
		SELECT count(*) || ' rows differ: ' || left(string_agg(d, E'\n'), 3000) FROM (
		SELECT 'only in the lake: ' || v::text FROM (TABLE lake EXCEPT ALL TABLE db) a UNION ALL
		SELECT 'only in the database: ' || v::text FROM (TABLE db EXCEPT ALL TABLE lake) b) x(d)`,
		strings.Join(ours, ", "), strings.Join(theirs, ", "), source), "["+string(bytes.Join(lines, []byte(",")))+"]")
	if difference != "" {
		r.Errorf("table %s: %s", table, difference)
	}
}

// change is one of the feed's, or of the witness's. Only a change that the stream brought has a source.
type change struct {
	Op            string
	Before, After row
	Key           row
	Source        row
}

func (r *rig) feed(table string) []change {
	return decodeLines[change](r, r.cdclake("changes", table, "--from", "earliest"))
}

// witness makes a second slot, whose plugin lists the changes without any code of ours.
func (r *rig) witness() {
	r.value("SELECT pg_create_logical_replication_slot('witness_' || md5(current_database()), 'test_decoding')")
}

var (
	decodedChange = regexp.MustCompile(`(?s)^table public\.(\w+): (\w+): (?:old-key: (.*) new-tuple: )?(.*)`)
	decodedColumn = regexp.MustCompile(`(\w+)\[([^:]+)\]:('(?:[^']|'')*'|B'\d*'|\S+)`)
)

// decodedRow keeps the values that both sides spell alike. expectEqual covers the other types.
func decodedRow(text string) row {
	values := row{}
	for _, m := range decodedColumn.FindAllStringSubmatch(text, -1) {
		switch name, typ, value := m[1], m[2], m[3]; {
		case value == "null":
			values[name] = nil
		case value == "unchanged-toast-datum" || value == "NaN":
		case slices.Contains([]string{"smallint", "integer", "bigint", "boolean", "numeric"}, typ):
			values[name] = value
		case typ == "text" || strings.HasPrefix(typ, "character") && !strings.HasSuffix(typ, "]"):
			values[name] = strings.ReplaceAll(value[1:len(value)-1], "''", "'")
		}
	}
	return values
}

func agrees(want, got row) bool {
	trim := func(v any) string {
		text := fmt.Sprint(v)
		if strings.Contains(text, ".") {
			return strings.TrimRight(text, "0") // The lake's column may have a wider scale.
		}
		return text
	}
	for name, value := range want {
		if trim(value) != trim(got[name]) {
			return false
		}
	}
	return true
}

// witnessed returns each table's changes. A change of key is a delete and an insert, and truncates are left out.
func (r *rig) witnessed() map[string][]change {
	rows, _ := r.db.Query(r.Context(), "SELECT xid::text, data FROM pg_logical_slot_peek_changes('witness_' || md5(current_database()), NULL, NULL)")
	changes := map[string][]change{}
	var xid, data string
	_, err := pgx.ForEachRow(rows, []any{&xid, &data}, func() error {
		m := decodedChange.FindStringSubmatch(data)
		if m == nil || m[2] == "TRUNCATE" {
			return nil
		}
		c := change{Op: strings.ToLower(m[2][:1]), After: decodedRow(m[4]), Source: row{"txId": xid}}
		switch old := decodedRow(m[3]); {
		case c.Op == "d":
			c.Before, c.After = c.After, nil
		case !agrees(old, c.After):
			changes[m[1]] = append(changes[m[1]], change{Op: "d", Before: old, Source: c.Source})
			c.Op = "i"
		}
		changes[m[1]] = append(changes[m[1]], c)
		return nil
	})
	r.check(err)
	return changes
}

// expectFeeds holds each table's feed to the witness: every change once, in order, with its transaction and its values.
// Changes from before the witness are left out.
func (r *rig) expectFeeds(tables ...string) {
	r.Helper()
	witnessed := r.witnessed()
	from := r.value("SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = 'witness_' || md5(current_database())")
	for _, table := range tables {
		// A transaction may have begun before the witness, and committed after.
		want, spanning := witnessed[table], map[any]bool{}
		for _, c := range want {
			spanning[c.Source["txId"]] = true
		}
		got := slices.DeleteFunc(r.feed(table), func(c change) bool {
			lsn := fmt.Sprint(c.Source["lsn"])
			older := len(lsn) < len(from) || len(lsn) == len(from) && lsn < from
			return c.Source == nil || older && !spanning[fmt.Sprint(c.Source["txId"])]
		})
		if len(want) == 0 || len(got) != len(want) {
			r.Errorf("table %s has %d changes, and the witness %d", table, len(got), len(want))
		}
		for i := range min(len(got), len(want)) {
			if g, w := got[i], want[i]; g.Op != w.Op || !agrees(w.Source, g.Source) || !agrees(w.After, g.After) || !agrees(w.Before, g.Before) {
				r.Errorf("change %d of table %s is %.600v, and the witness has %.600v", i, table, fmt.Sprint(g), fmt.Sprint(w))
				break
			}
		}
	}
}
