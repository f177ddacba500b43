package debezium

import (
	"bytes"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// readUnwrapped reads the bare row that ExtractNewRecordState leaves, and the fields that it adds.
func (m *Message) readUnwrapped(value datum) error {
	m.form, m.row = unwrapped, value
	for member := range value.value.All() {
		name := addedField(member.Name())
		if name != nil && isUnion(member) {
			return errUnions
		}
		switch string(name) {
		case "":
			m.source.setFromColumn(member)
		case "ts_ms": // ts_ms alone is the connector's clock, not the source's.
		case "deleted":
			if isTrue(member) {
				m.Kind = lakefmt.Delete
			}
		case "op":
			if err := m.setOp(member); err != nil && !member.Absent() {
				return err
			}
		default:
			m.source.set(bytes.TrimPrefix(name, []byte("source_")), member)
		}
	}
	if isTrue(value.value.Get(deletedColumn)) {
		m.Kind = lakefmt.Delete
	}
	m.skipSignal()
	return refuseCells(value.value)
}

// setFromColumn reads the added fields of SQL Server and Oracle. They stay columns too, as tables have them already.
func (s *source) setFromColumn(v jsontape.Value) {
	name, added := bytes.CutPrefix(v.Name(), []byte("__"))
	if !added {
		return
	}
	switch name = bytes.TrimPrefix(name, []byte("source_")); string(name) {
	case "change_lsn", "commit_lsn", "event_serial_no", "scn", "commit_scn", "rs_id", "ssn":
		s.set(name, v)
	}
}

// deletedColumn is Hudi's mark on a row that deletes its key.
const deletedColumn = "_hoodie_is_deleted"

// addedField returns the name of a field that unwrapping adds, without its prefix, or nil for a column.
func addedField(name []byte) []byte {
	name, ok := bytes.CutPrefix(name, []byte("__"))
	if !ok {
		return nil
	}
	switch string(bytes.TrimPrefix(name, []byte("source_"))) {
	case "deleted", "op", "ts_ms", "ts_us", "ts_ns", "version", "connector", "name", "snapshot", "db", "schema", "table",
		"sequence", "txId", "lsn", "xmin", "server_id", "gtid", "file", "pos", "row", "thread", "query", "origin", "origin_lsn",
		"transaction_id", "transaction_total_order", "transaction_data_collection_order":
		return name
	}
	return nil
}

func isTrue(v jsontape.Value) bool {
	return string(v.Raw()) == "true" || string(v.Raw()) == `"true"`
}
