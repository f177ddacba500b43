package debezium

import (
	"bytes"
	"encoding/hex"
	"slices"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// adapter holds what is particular to one connector.
type adapter struct {
	// locate sets an event's position from its source, and reports whether several changes of one key can share that.
	// It is nil where no position is known, so that the events are ordered by their offsets.
	locate func(m *Message, p *lakefmt.Position) (shared bool)
	// appendServer writes what tells the event's log from any other, or nothing if that is unknown.
	appendServer func(dst []byte, s *source, snapshot bool) []byte
	// appendTopic writes the source table's default topic. If nil, that is the name, the schema or else the database, and the table.
	appendTopic func(dst []byte, s *source) []byte
}

var (
	postgres  = &adapter{locate: locatePostgres, appendServer: byName}
	mysql     = &adapter{locate: locateMySQL, appendServer: appendMySQLServer}
	oracle    = &adapter{locate: locateOracle, appendServer: byName}
	ownFeed   = &adapter{locate: locateFeed, appendServer: func(dst []byte, s *source, _ bool) []byte { return join(dst, s.name, s.table) }}
	unknown   = &adapter{}
	vitess    = &adapter{appendTopic: func(dst []byte, s *source) []byte { return join(dst, s.name, s.keyspace, s.table) }}
	sqlServer = &adapter{
		locate:       locateSQLServer,
		appendServer: func(dst []byte, s *source, _ bool) []byte { return join(dst, s.name, s.db) },
		appendTopic:  func(dst []byte, s *source) []byte { return join(dst, s.name, s.db, s.schema, s.table) },
	}
)

// chooseAdapter goes by the connector's name. Only where there is none, as in most unwrapped rows, it goes by the fields.
func (s *source) chooseAdapter() *adapter {
	switch string(s.connector.Text()) {
	case "postgresql", "postgres":
		return postgres
	case "mysql", "mariadb":
		return mysql
	case "sqlserver":
		return sqlServer
	case "oracle":
		return oracle
	case "vitess":
		return vitess
	case "cdclake":
		return ownFeed
	case "":
	default:
		return unknown
	}
	switch {
	case !s.file.Absent() && !s.pos.Absent():
		return mysql
	case !s.commitLSN.Absent():
		return sqlServer
	case !s.scn.Absent():
		return oracle
	}
	return postgres
}

func byName(dst []byte, s *source, _ bool) []byte { return join(dst, s.name) }

func locateFeed(m *Message, p *lakefmt.Position) bool {
	p.Commit = unsigned(m.source.version)
	p.Log = p.Commit<<32 + unsigned(m.source.seq) + 1
	return false
}

func locatePostgres(m *Message, p *lakefmt.Position) bool {
	s := &m.source
	p.Commit, p.Log = parseSequence(s.sequence.Raw())
	// An incremental snapshot's rows have no lsn, only the sequence at which the stream stood.
	if !s.lsn.Absent() {
		p.Log = unsigned(s.lsn)
	}
	// With no op, the row may be from a snapshot, and the first change after a snapshot can have the same lsn.
	return m.form == unwrapped && !s.hasOp && s.snapshot.Absent() && m.Kind == lakefmt.Put && !m.inserted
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

func locateMySQL(m *Message, p *lakefmt.Position) bool {
	// A binlog is cut at 1 GiB, but never within a transaction, so pos may pass 32 bits.
	const posBits = 33
	s := &m.source
	if s.file.Absent() || s.pos.Absent() {
		return false
	}
	_, file := splitNumber(s.file.Text())
	p.Log = file<<posBits | unsigned(s.pos)
	if !p.Snapshot && p.Log != 0 {
		_, p.Transaction = splitGTID(s.gtid.Text())
	}
	return true
}

// appendMySQLServer names the server on which a change was made. Its replicas keep that in their binlogs. A snapshot has none.
// The members of a replication group share a GTID's UUID and draw their numbers from blocks, so the server's ID counts too.
func appendMySQLServer(dst []byte, s *source, snapshot bool) []byte {
	uuid, _ := splitGTID(s.gtid.Text())
	if snapshot || len(uuid) == 0 && string(s.serverID.Raw()) == "0" {
		return dst
	}
	dst = append(dst, uuid...)
	if !s.serverID.Absent() {
		dst = append(dst, s.serverID.Raw()...)
	}
	return join(dst, s.name)
}

// splitGTID reads MySQL's UUID:NUMBER and MariaDB's DOMAIN-SERVER-NUMBER. A set of them, such as UUID:1-40, is neither.
func splitGTID(gtid []byte) (server []byte, number uint64) {
	server, number = splitNumber(gtid)
	isMariaDB := bytes.HasSuffix(server, []byte("-")) && bytes.IndexByte(server, ':') < 0
	if number == 0 || !isMariaDB && !bytes.HasSuffix(server, []byte(":")) || bytes.IndexByte(server, ',') >= 0 {
		return nil, 0
	}
	return server, number
}

// splitNumber takes the digits off the end of a text.
func splitNumber(text []byte) (rest []byte, number uint64) {
	end := len(text)
	for end > 0 && text[end-1]-'0' <= 9 {
		end--
	}
	n, _ := jsontape.ParseInt(text[end:])
	return text[:end], uint64(n)
}

// locateSQLServer gives a snapshot row its commit_lsn, since it has no other. A change of key, and an
// update that is logged as a delete and an insert, have one change_lsn for both halves.
func locateSQLServer(m *Message, p *lakefmt.Position) bool {
	commit := packLSN(m.source.commitLSN.Text())
	if p.Snapshot || m.source.changeLSN.Absent() {
		p.Log = commit
	} else if change := packLSN(m.source.changeLSN.Text()); change != 0 {
		p.Commit, p.Log = commit, change
	}
	return true
}

// packLSN fits the ten bytes of an LSN such as 0000004a:00000050:0002 into eight, in order: 24 bits of the
// virtual log file's number, 28 of the block in it, and 12 of the slot. It gives zero for one that does not fit.
func packLSN(text []byte) (packed uint64) {
	for _, bits := range [...]int{24, 28, 12} {
		var part []byte
		var buffer [4]byte
		part, text, _ = bytes.Cut(text, []byte(":"))
		decoded, err := hex.AppendDecode(buffer[:0], part)
		var n uint64
		for b := range slices.Values(decoded) {
			n = n<<8 | uint64(b)
		}
		if err != nil || len(decoded) == 0 || len(decoded) > len(buffer) || n>>bits != 0 {
			return 0
		}
		packed = packed<<bits | n
	}
	return packed
}

// locateOracle reads system change numbers, of which many changes can share one.
func locateOracle(m *Message, p *lakefmt.Position) bool {
	p.Commit, p.Log = unsigned(m.source.commitSCN), unsigned(m.source.scn)
	return true
}
