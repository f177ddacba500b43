package render

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Format is the JSON shape of a change.
type Format string

// The formats.
const (
	Native   Format = "native"
	Debezium Format = "debezium"
	// DebeziumSchemas wraps each envelope with its schema, and encodes values as that says.
	DebeziumSchemas Format = "debezium+schemas"
	Delta           Format = "delta"
)

// FormatNames lists the names of the formats, the default first.
var FormatNames = []string{string(Native), string(Debezium), string(Delta)}

// ParseFormat reads a format's name, by default native, and whether its schemas are wanted.
// The caller has checked the name. Any but those of FormatNames is a file's, whose rows are Delta's.
func ParseFormat(name string, schemas bool) (Format, error) {
	switch format := cmp.Or(Format(name), Native); {
	case schemas && format != Debezium:
		return "", lakefmt.Errorf(lakefmt.ErrInvalid, "schemas goes with format debezium, not %s: ask for that, or leave out schemas", format)
	case schemas:
		return DebeziumSchemas, nil
	case format == Native || format == Debezium:
		return format, nil
	}
	return Delta, nil
}

// Table is what a plan for changes must know of their table.
type Table struct {
	Name   string
	Schema *schema.Schema
	Key    []string
}

// Changes writes the changes of one table.
type Changes struct {
	images
	table  Table
	format Format
	key    []field
	// opening starts every Debezium item.
	opening string
	// stamp and millis hold the members that the items of one commit share.
	stamp, millis []byte
	stamped       commit
}

type commit struct {
	instant lakefmt.Instant
	version lakefmt.Version
}

// NewChanges plans to write a table's changes in a format.
func NewChanges(table Table, format Format) (*Changes, error) {
	if len(table.Schema.Columns) == 0 {
		table.Key = nil // the table has had no row yet
	}
	key, err := pickFields(table.Schema, table.Key)
	if err != nil {
		return nil, err
	}
	p := &Changes{images: newImages(table.Schema), table: table, format: format, key: key}
	switch format {
	case Native:
	case Debezium:
		p.opening = "{"
	case DebeziumSchemas:
		p.opening, p.write = `{"schema":`+envelopeSchema(table)+`,"payload":{`, appendConnectValue
	case Delta:
		err = checkChangeColumns(table.Schema)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// AppendJSON appends a change as a JSON object on one line. In the Delta format
// an update is two objects, with the separator between them.
// With snapshot set, the change is an existing row: the Debezium format marks it as a read, and the others as an insert.
func (p *Changes) AppendJSON(dst []byte, c *lakefmt.Change, snapshot bool, separator string) ([]byte, error) {
	if err := p.load(c); err != nil {
		return dst, err
	}
	if at := (commit{c.Instant, c.Version}); at != p.stamped || p.stamp == nil {
		p.stamp, p.stamped = p.appendStamp(p.stamp[:0], at), at
		p.millis = strconv.AppendInt(append(p.millis[:0], `,"ts_ms":`...), int64(c.Instant), 10)
	}
	switch p.format {
	case Native:
		return p.appendNative(dst, c), nil
	case Delta:
		return p.appendDelta(dst, c, separator), nil
	default:
		return p.appendDebezium(dst, c, snapshot), nil
	}
}

// appendStamp writes the members that describe a commit, up to the value of the change's number in it.
func (p *Changes) appendStamp(dst []byte, at commit) []byte {
	switch p.format {
	case Native:
		return fmt.Appendf(dst, `","instant":"%s","version":%d,"seq":`, at.instant, at.version)
	case Delta:
		return fmt.Appendf(dst, `","_commit_version":%d,"_commit_timestamp":"%s","_change_seq":`,
			at.version, at.instant.Time().Format("2006-01-02T15:04:05.000000Z"))
	default:
		return p.appendDebeziumSource(dst, at)
	}
}

func (p *Changes) appendNative(dst []byte, c *lakefmt.Change) []byte {
	dst = append(append(append(dst, `{"op":"`...), byte(c.Op)), p.stamp...)
	dst = strconv.AppendInt(dst, c.Seq, 10)
	dst = append(append(dst, p.millis...), `,"key":{`...)
	dst = p.appendImages(append(closeWith(appendMembers(dst, p.key, p.newest()), '}'), ','))
	if len(c.Source) == 0 {
		return append(dst, `,"source":null}`...)
	}
	return append(appendOneLine(append(dst, `,"source":`...), c.Source), '}')
}
