package debezium

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// source holds the members of an event's source that we read.
type source struct {
	connector, name, db, schema, table jsontape.Value
	time, snapshot                     jsontape.Value
	// PostgreSQL's, MySQL's, and those of our own feed.
	lsn, sequence, txID  jsontape.Value
	file, pos, row, gtid jsontape.Value
	version, seq, key    jsontape.Value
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
	case "row":
		s.row = v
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
	p := lakefmt.Position{
		Time:     int64(unsigned(s.time)),
		Snapshot: s.read || !s.snapshot.Absent() && string(snapshot) != `"false"` && string(snapshot) != "false",
	}
	switch {
	case m.fromFeed:
		p.Commit = unsigned(s.version)
		p.Log = p.Commit<<32 + unsigned(s.seq) + 1
	case !s.file.Absent() && !s.pos.Absent():
		// A binlog is cut at 1 GiB, but never within a transaction, so pos may pass 32 bits.
		const posBits = 33
		file := s.file.Text()
		number, _ := jsontape.ParseInt(file[len(bytes.TrimRight(file, "0123456789")):])
		p.Log = uint64(number)<<posBits | unsigned(s.pos)
		p.Digest, scratch = m.digest(scratch)
	default:
		p.Commit, p.Log = parseSequence(s.sequence.Raw())
		// An incremental snapshot's rows have no lsn, only the sequence at which the stream stood.
		if !s.lsn.Absent() {
			p.Log = unsigned(s.lsn)
		}
		// With no op, the row may be from a snapshot, and the first change after a snapshot can have the same lsn.
		if m.form == unwrapped && !s.hasOp && s.snapshot.Absent() && p.Log != 0 && m.Kind == lakefmt.Put && !m.inserted {
			p.Digest, scratch = m.digest(scratch)
		}
	}
	return p, scratch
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

// parseSequence reads the two numbers in a string such as "[null,\"5120\"]". Null is zero.
func parseSequence(raw []byte) (commit, log uint64) {
	for _, c := range raw {
		if c-'0' <= 9 {
			log = log*10 + uint64(c-'0')
		} else if c == ',' {
			commit, log = log, 0
		}
	}
	return commit, log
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
	keep(`"row":`, s.row)
	if separator == '{' {
		return dst
	}
	return append(dst, '}')
}
