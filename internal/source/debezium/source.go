package debezium

import (
	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// source holds the members of an event's source that we read.
type source struct {
	connector, name, db, keyspace, schema, table jsontape.Value
	time, snapshot                               jsontape.Value
	// PostgreSQL's, MySQL's, SQL Server's, Oracle's, and those of our own feed. row also holds the others' number within a position.
	lsn, sequence, txID            jsontape.Value
	file, pos, row, gtid, serverID jsontape.Value
	changeLSN, commitLSN           jsontape.Value
	scn, commitSCN, redoRecord     jsontape.Value
	version, seq, key              jsontape.Value
	// capture is Spanner's, and says which columns an update has.
	capture jsontape.Value
	// adapter is nil for a plain row and for a tombstone.
	adapter *adapter
	// read means that the op is that of a snapshot row.
	hasOp, read bool
}

func (s *source) readMembers(v jsontape.Value) {
	*s = source{}
	for member := range v.All() {
		s.set(member.Name(), member)
	}
}

func (s *source) set(name []byte, v jsontape.Value) {
	switch string(name) {
	case "connector":
		s.connector = v
	case "name":
		s.name = v
	case "db":
		s.db = v
	case "schema":
		s.schema = v
	case "table":
		s.table = v
	case "ts_ms":
		s.time = v
	case "snapshot":
		s.snapshot = v
	case "lsn":
		s.lsn = v
	case "sequence":
		s.sequence = v
	case "txId":
		s.txID = v
	case "file":
		s.file = v
	case "pos":
		s.pos = v
	case "keyspace":
		s.keyspace = v
	case "server_id":
		s.serverID = v
	case "change_lsn":
		s.changeLSN = v
	case "commit_lsn":
		s.commitLSN = v
	case "scn":
		s.scn = v
	case "commit_scn":
		s.commitSCN = v
	case "rs_id":
		s.redoRecord = v
	case "row", "event_serial_no", "ssn":
		s.row = v
	case "value_capture_type":
		s.capture = v
	case "gtid":
		s.gtid = v
	case "version":
		s.version = v
	case "seq":
		s.seq = v
	case "key":
		s.key = v
	}
}

// unsigned reads an integer of zero or more, and gives zero for anything else.
func unsigned(v jsontape.Value) uint64 {
	n, ok := v.Int()
	if !ok {
		n, ok = jsontape.ParseInt(v.Text())
	}
	if !ok || n < 0 {
		return 0
	}
	return uint64(n)
}

// position returns where the change stands in its source's log. It may grow scratch, and returns it.
func (m *Message) position(scratch []byte) (lakefmt.Position, []byte) {
	s := &m.source
	snapshot := s.snapshot.Raw()
	p := &m.located
	*p = lakefmt.Position{
		Time:     int64(unsigned(s.time)),
		Snapshot: s.read || !s.snapshot.Absent() && string(snapshot) != `"false"` && string(snapshot) != "false",
	}
	if s.adapter == nil || s.adapter.locate == nil {
		return *p, scratch
	}
	if shared := s.adapter.locate(m, p); shared && p.Log != 0 {
		p.Digest, scratch = m.digest(scratch)
	}
	if p.Transaction != 0 && m.form == unwrapped && m.Kind == lakefmt.Put && !m.inserted {
		// The row before is unknown, not absent.
		p.Digest = p.Digest << 16 >> 16
	}
	return *p, scratch
}

// digest tells apart changes that share a position, as those of a compressed transaction do.
func (m *Message) digest(scratch []byte) (uint64, []byte) {
	before, after := m.before.value, m.row.value
	if m.Kind == lakefmt.Delete {
		before, after = after, jsontape.Value{}
	}
	scratch = m.appendImage(scratch[:0], before)
	split := len(scratch)
	scratch = m.appendImage(scratch, after)
	beforeHash, afterHash := xxhash.Sum64(scratch[:split]), xxhash.Sum64(scratch[split:])
	scratch = append(append(scratch, byte(m.Kind)), m.source.row.Raw()...)
	scratch = append(scratch, m.source.redoRecord.Raw()...)
	return lakefmt.NewDigest(beforeHash, afterHash, xxhash.Sum64(scratch)), scratch
}

// appendImage writes a row for hashing. It leaves out the fields that unwrapping adds,
// since they include the connector's clock, which differs when a change is sent again.
func (m *Message) appendImage(dst []byte, image jsontape.Value) []byte {
	if m.form != unwrapped && !image.Absent() {
		return image.AppendCompact(dst)
	}
	for member := range image.All() {
		if addedField(member.Name()) == nil {
			dst = append(member.AppendCompact(dst), ',')
		}
	}
	return dst
}

// appendForFeed writes, as JSON, the members that the feed keeps with a change. If there are none, it writes nothing.
func (s *source) appendForFeed(dst []byte) []byte {
	separator := byte('{')
	keep := func(name string, v jsontape.Value) {
		if !v.Absent() {
			dst = v.AppendCompact(append(append(dst, separator), name...))
			separator = ','
		}
	}
	keep(`"ts_ms":`, s.time)
	keep(`"txId":`, s.txID)
	keep(`"lsn":`, s.lsn)
	keep(`"gtid":`, s.gtid)
	keep(`"file":`, s.file)
	keep(`"pos":`, s.pos)
	if s.adapter != sqlServer && s.adapter != oracle {
		keep(`"row":`, s.row)
	}
	keep(`"change_lsn":`, s.changeLSN)
	keep(`"commit_lsn":`, s.commitLSN)
	keep(`"scn":`, s.scn)
	keep(`"commit_scn":`, s.commitSCN)
	if separator == '{' {
		return dst
	}
	return append(dst, '}')
}
