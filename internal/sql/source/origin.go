package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// originColumns say where in its source's log a change was.
var originColumns = []schema.Column{
	{Name: "_source_transaction", Type: schema.Type{Kind: schema.String}},
	{Name: "_source_timestamp", Type: schema.Type{Kind: schema.Timestamp, Zoned: true}},
	{Name: "_source", Type: schema.Type{Kind: schema.Object}},
}

// appendOrigin adds their values, from the object that the feed keeps with a change.
func appendOrigin(row schema.Row, source []byte) (schema.Row, error) {
	if source == nil {
		return row.AppendNull(schema.String).AppendNull(schema.Timestamp).AppendNull(schema.Object), nil
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(source, &members); err != nil {
		return nil, fmt.Errorf("read the source of a change: %w", err)
	}
	text := func(name string) string {
		if value := string(members[name]); value != "null" {
			return strings.Trim(value, `"`)
		}
		return ""
	}
	// PostgreSQL and Oracle name a transaction, MySQL gives its GTID, and SQL Server the place of its commit.
	if transaction := cmp.Or(text("txId"), text("gtid"), text("commit_lsn")); transaction != "" {
		row = row.AppendString(transaction)
	} else {
		row = row.AppendNull(schema.String)
	}
	if millis, err := json.Number(text("ts_ms")).Int64(); err == nil {
		row = row.AppendInt(1000 * millis)
	} else {
		row = row.AppendNull(schema.Timestamp)
	}
	return row.AppendBytes(source), nil
}
