package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Table is a table as the catalog has it. A partitioned table is one, and its partitions are not.
type Table struct {
	OID    uint32 `json:"oid"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// Columns has those that the stream sends, in order. Unsent names the others, which are generated.
	Columns []Column `json:"columns"`
	Unsent  []string `json:"unsent,omitempty"`
	// Key has the numbers of the columns that identify a row, or none.
	Key []int16 `json:"key,omitempty"`
	// Identified means that the table has a replica identity. Publishing the updates of any other makes them fail.
	Identified bool `json:"identified,omitempty"`
	// Files has the table's own, or one for each leaf partition.
	Partitioned bool   `json:"partitioned,omitempty"`
	Files       []File `json:"files"`
	// Unlogged means that some partition is unlogged or foreign, so that the stream lacks its changes.
	Unlogged bool `json:"unlogged,omitempty"`
	// Memberships has the table's place in each publication, by name. That changes if the table leaves and comes back,
	// or the publication is altered. It is empty if some rows or columns are left out.
	Memberships map[string]string `json:"memberships,omitempty"`
	// Readable means that the role may read it, and Guarded that a policy may hide rows from the role.
	Readable bool  `json:"readable,omitempty"`
	Guarded  bool  `json:"guarded,omitempty"`
	Estimate int64 `json:"estimate,omitempty"`
}

// Column is a column of a Table.
type Column struct {
	Number   int16  `json:"number"`
	Name     string `json:"name"`
	TypeOID  uint32 `json:"type"`
	Modifier int32  `json:"modifier"`
	// Spelled is the type in SQL.
	Spelled  string `json:"spelled"`
	Required bool   `json:"required,omitempty"`
	// Filled means that rows which are older than the column have its default in it. Writing the table anew clears this.
	Filled bool `json:"filled,omitempty"`
	// Altered is the transaction that last changed the column's definition.
	Altered uint32 `json:"altered"`
	// Labels has the values of an enum, oldest first.
	Labels []string `json:"labels,omitempty"`
	// Fields lists the numbers of a composite type's attributes.
	Fields string `json:"fields,omitempty"`
}

// Admits reports false for a text that the column's enum has no value for, and that the server would refuse.
func (c *Column) Admits(text string) bool {
	return c.Labels == nil || strings.HasSuffix(c.Spelled, "[]") || slices.Contains(c.Labels, text)
}

// File says where a table's rows lie. Node changes when they are all written anew, or truncated.
type File struct {
	OID  uint32 `json:"oid"`
	Node uint32 `json:"node"`
	// Attached changes when a partition leaves its table and comes back.
	Attached int64 `json:"attached,omitempty"`
}

// Path is the table's name with its schema, as patterns and messages have it.
func (t *Table) Path() string { return t.Schema + "." + t.Name }

// SQL names the table without those that inherit from it.
func (t *Table) SQL() string {
	if t.Partitioned {
		return quote(t.Schema, t.Name)
	}
	return "ONLY " + quote(t.Schema, t.Name)
}

// FullIdentity is the statement that lets a table with no key publish its updates and deletes.
func (t *Table) FullIdentity() string {
	return "ALTER TABLE " + quote(t.Schema, t.Name) + " REPLICA IDENTITY FULL;"
}

// Column returns the column of a number, or nil.
func (t *Table) Column(number int16) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Number == number }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// Named returns the column of a name, or nil.
func (t *Table) Named(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// HasFile reports whether an OID is that of the table's own rows, or of one of its partitions.
func (t *Table) HasFile(oid uint32) bool {
	return slices.ContainsFunc(t.Files, func(f File) bool { return f.OID == oid })
}

// KeyOnly returns the table with no columns but its key's.
func (t *Table) KeyOnly() *Table {
	narrow := *t
	narrow.Columns = nil
	for _, number := range t.Key {
		narrow.Columns = append(narrow.Columns, *t.Column(number))
	}
	return &narrow
}

// KeyNames names the key's columns.
func (t *Table) KeyNames() (names []string) {
	for _, number := range t.Key {
		names = append(names, t.Column(number).Name)
	}
	return names
}

// Generated columns are sent from version 18, if they are stored.
const sentColumn = `(a.attgenerated = '' OR a.attgenerated = 's' AND current_setting('server_version_num')::int >= 180000)`

// A key must hold at every moment, which a deferrable one does not. A new partition of a table with no key has no replica
// identity, whatever its parent has. From version 18, an identity with a column that is not sent makes updates fail too.
const catalogQuery = `
SELECT json_build_object(
  'oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname, 'partitioned', c.relkind = 'p', 'key', k.numbers,
  'columns', a.sent, 'unsent', a.unsent, 'files', f.files, 'estimate', f.estimate, 'unlogged', f.unlogged,
  'readable', has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
  'guarded', c.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls OR NOT c.relforcerowsecurity AND pg_has_role(c.relowner, 'USAGE')),
  'identified', CASE
    WHEN c.relkind = 'p' THEN k.numbers IS NOT NULL AND c.relreplident IN ('d', 'f') AND coalesce(f.usual, true)
    WHEN c.relreplident = 'f' THEN true
    ELSE k.numbers IS NOT NULL AND (c.relreplident = 'd' OR k.chosen AND c.relreplident = 'i') END
    AND NOT (a.unsent IS NOT NULL AND coalesce(f.whole, false) AND current_setting('server_version_num')::int >= 180000),
  'memberships', (SELECT json_object_agg(p.pubname,
      CASE WHEN coalesce(to_jsonb(m) ->> 'prqual', to_jsonb(m) ->> 'prattrs') IS NULL THEN m.oid || '/' || p.xmin ELSE '' END)
    FROM pg_publication_rel m JOIN pg_publication p ON p.oid = m.prpubid
    WHERE m.prrelid = c.oid AND p.pubname LIKE 'cdclake\_%'))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_roles r ON r.rolname = current_user
CROSS JOIN LATERAL (
  WITH RECURSIVE tree(oid, attached) AS (
    SELECT c.oid, 0::int8 UNION ALL
    SELECT i.inhrelid, tree.attached + i.xmin::text::int8 FROM pg_inherits i JOIN tree ON i.inhparent = tree.oid WHERE c.relkind = 'p')
  SELECT json_agg(json_build_object('oid', l.oid::int8, 'node', l.relfilenode::int8, 'attached', tree.attached) ORDER BY l.oid) AS files,
    array_agg(l.oid) AS leaves, bool_or(l.relkind <> 'r' OR l.relpersistence <> 'p') AS unlogged,
    sum(greatest(l.reltuples, 0))::int8 AS estimate, bool_and(l.relreplident IN ('d', 'f')) AS usual, bool_or(l.relreplident = 'f') AS whole
  FROM tree JOIN pg_class l ON l.oid = tree.oid WHERE l.relkind <> 'p') f
CROSS JOIN LATERAL (
  SELECT json_agg(json_build_object(
      'number', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
      'spelled', format_type(a.atttypid, a.atttypmod), 'required', a.attnotnull, 'altered', a.xmin::text::int8,
      'filled', a.atthasmissing OR c.relkind = 'p' AND EXISTS (
        SELECT FROM pg_attribute l WHERE l.attrelid = ANY (f.leaves) AND l.attname = a.attname AND l.atthasmissing),
      'labels', (SELECT json_agg(e.enumlabel ORDER BY e.oid) FROM pg_enum e WHERE e.enumtypid IN (t.oid, t.typelem, t.typbasetype)),
      'fields', (SELECT string_agg(x.attnum::text, ',' ORDER BY x.attnum) FROM pg_type y JOIN pg_attribute x ON x.attrelid = y.typrelid
        WHERE y.oid IN (t.oid, t.typelem, t.typbasetype) AND x.attnum > 0 AND NOT x.attisdropped)
    ) ORDER BY a.attnum) FILTER (WHERE ` + sentColumn + `) AS sent,
    json_agg(a.attname ORDER BY a.attnum) FILTER (WHERE NOT ` + sentColumn + `) AS unsent
  FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) a
LEFT JOIN LATERAL (
  SELECT (i.indkey::int2[])[0:i.indnkeyatts - 1] AS numbers, i.indisreplident AS chosen
  FROM pg_index i
  WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid AND (i.indisprimary OR i.indisreplident AND c.relreplident = 'i')
    AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey) AND NOT ` + sentColumn + `)
  ORDER BY i.indisreplident DESC LIMIT 1) k ON true
WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND NOT c.relispartition AND c.oid >= 16384
  AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND a.sent IS NOT NULL
ORDER BY n.nspname <> 'public', n.nspname, c.relname`

// Tables lists the tables that can be published, those of the schema public first. It takes no lock on them.
func (db *DB) Tables(ctx context.Context) ([]*Table, error) { return readCatalog(ctx, db.pool) }

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func readCatalog(ctx context.Context, q querier) ([]*Table, error) {
	rows, _ := q.Query(ctx, catalogQuery) // The rows have the error too.
	tables, err := pgx.CollectRows(rows, pgx.RowTo[*Table])
	if err != nil {
		return nil, fmt.Errorf("read the database's catalog: %w", err)
	}
	return tables, nil
}

// CameWithRows reports whether a partition has a row from before it was attached, which no event has brought.
func (db *DB) CameWithRows(ctx context.Context, partition uint32) (found bool, err error) {
	var name, attached string
	err = db.pool.QueryRow(ctx, `SELECT $1::oid::regclass::text, (SELECT xmin::text FROM pg_inherits
		WHERE inhrelid IN (SELECT relid FROM pg_partition_ancestors($1::oid)) ORDER BY age(xmin) LIMIT 1)`, partition).Scan(&name, &attached)
	if err == nil {
		err = db.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+name+" WHERE age(xmin) >= age($1::text::xid))", attached).Scan(&found)
	}
	if !Is(err, Denied) {
		return found, err
	}
	// A grant on a table does not reach its partitions, so this reads through the table. The bounds prune the other partitions.
	var bounds string
	err = db.pool.QueryRow(ctx, "SELECT pg_partition_root($1::oid)::text, coalesce(pg_get_partition_constraintdef($1::oid), 'true')", partition).Scan(&name, &bounds)
	if err == nil {
		err = db.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+name+" WHERE ("+bounds+") AND tableoid = $2 AND age(xmin) >= age($1::text::xid))", attached, partition).Scan(&found)
	}
	return found, err
}
