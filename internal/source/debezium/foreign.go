package debezium

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A foreignFormat is another tool's envelope. Read as a row, it would fill the table with wrappers.
type foreignFormat struct {
	name, remedy string
	// marker is a member that each of its messages has. Only objects with that member are looked at.
	marker string
	// matches must be strict, since a user's row may have the marker too.
	matches func(v jsontape.Value) bool
}

const useDebezium = "capture the table with Debezium, or convert the records to plain rows"

var foreignFormats = []foreignFormat{
	{"CloudEvents", cloudEventsRemedy, "specversion", isCloudEvent},
	{"Canal's JSON", useDebezium + " (TiCDC has protocol=debezium)", "isDdl", func(v jsontape.Value) bool {
		return hasAll(v, "type database table") && hasAny(v, "es pkNames mysqlType sqlType")
	}},
	{"Canal's JSON", useDebezium, "data", func(v jsontape.Value) bool {
		return v.Get("data").Kind() == jsontape.Array && isOneOf(v.Get("type"), "INSERT UPDATE DELETE") && hasOnly(v, "data old type database table ts")
	}},
	{"TiCDC's simple protocol", "set protocol=debezium in the changefeed's sink", "buildTs", func(v jsontape.Value) bool {
		return hasAll(v, "version type commitTs")
	}},
	{"Maxwell's JSON", useDebezium, "type", isMaxwell},
	{"AWS DMS's JSON", useDebezium, "metadata", func(v jsontape.Value) bool {
		metadata := v.Get("metadata")
		return isOneOf(metadata.Get("record-type"), "data control") && hasAll(metadata, "operation")
	}},
	{"Oracle GoldenGate's JSON", useDebezium, "op_type", func(v jsontape.Value) bool {
		return hasAll(v, "table op_ts") && (isObject(v, "after") || isObject(v, "before") || hasAll(v, "current_ts pos"))
	}},
	{"Qlik Replicate's JSON", useDebezium, "beforeData", func(v jsontape.Value) bool { return hasAll(v.Get("headers"), "operation changeSequence") }},
	{"Google Datastream's JSON", useDebezium, "source_metadata", func(v jsontape.Value) bool { return hasAll(v, "read_method payload") }},
	{"wal2json's output", useDebezium, "change", func(v jsontape.Value) bool {
		return v.Get("change").Kind() == jsontape.Array && hasOnly(v, "change xid nextlsn timestamp origin")
	}},
	{"wal2json's output", useDebezium, "action", func(v jsontape.Value) bool {
		return isOneOf(v.Get("action"), "B C I U D T M") && hasOnly(v, "action xid timestamp origin lsn nextlsn schema table columns identity pk")
	}},
	{cockroachFormat, useDebezium, "after", func(v jsontape.Value) bool {
		return hasAny(v, "updated mvcc_timestamp key") && hasOnly(v, "after before updated mvcc_timestamp key topic")
	}},
	{"a DynamoDB stream", useDebezium, "dynamodb", func(v jsontape.Value) bool { return hasAll(v, "eventName") && hasAll(v.Get("dynamodb"), "Keys") }},
	{"a MongoDB change stream", mongoRemedy, "operationType", func(v jsontape.Value) bool { return isObject(v, "ns") && hasAny(v, "documentKey clusterTime") }},
	{"the JSON of Apicurio's ExtJsonConverter", "set value.converter to JsonConverter", "schemaId", func(v jsontape.Value) bool {
		return isObject(v, "payload") && hasOnly(v, "schemaId payload")
	}},
}

const (
	cockroachFormat   = "a CockroachDB changefeed"
	cloudEventsRemedy = "set value.converter to JsonConverter or to Avro's converter, in place of CloudEventsConverter"
	mongoRemedy       = "use Debezium's MongoDB connector with the transform ExtractNewDocumentState, and the setting key: [_id]"
)

// formatSet has a bit for each of foreignFormats.
type formatSet uint32

// markedBy gives the formats of which a name is the marker.
var markedBy = func() map[string]formatSet {
	sets := map[string]formatSet{}
	for i, format := range foreignFormats {
		sets[format.marker] |= 1 << i
	}
	return sets
}()

// Unreadable returns the error for records in a format that is not read. It stops their table and sets nothing aside.
func Unreadable(format, remedy string) error {
	return lakefmt.Errorf(ErrSetting, "the records are %s, which cdclake does not read: %s", format, remedy)
}

// ErrCloudEvents is the error for records that their headers show to be CloudEvents.
var ErrCloudEvents = Unreadable("CloudEvents", cloudEventsRemedy)

// refuseForeign returns an error if an object is another tool's envelope.
func refuseForeign(v jsontape.Value, marked formatSet) error {
	for i := range foreignFormats {
		if f := &foreignFormats[i]; marked&(1<<i) != 0 && f.matches(v) {
			return Unreadable(f.name, f.remedy+"; to store each record as it is, give input=rows")
		}
	}
	return nil
}

// isCloudEvent recognises a CloudEvent that holds a change. Any other may be a row of a table of events.
func isCloudEvent(v jsontape.Value) bool {
	if has(v, "__op") || has(v, "__deleted") {
		return false
	}
	data := v.Get("data")
	return bytes.HasPrefix(v.Get("source").Text(), []byte("/debezium/")) || bytes.HasPrefix(v.Get("type").Text(), []byte("io.debezium.")) ||
		has(v, "iodebeziumop") || hasAll(data, "before after") || hasAll(data.Get("payload"), "before after")
}

func isMaxwell(v jsontape.Value) bool {
	return isOneOf(v.Get("type"), "insert update delete bootstrap-start bootstrap-insert bootstrap-complete "+
		"table-create table-alter table-drop database-create database-alter database-drop") &&
		(isObject(v, "data") || hasAll(v, "database sql")) &&
		hasOnly(v, "database table type ts data old xid xoffset commit position gtid server_id thread_id schema_id query push_ts comment "+
			"primary_key primary_key_columns sql def charset")
}

// refuseImages returns an error for an envelope whose before and after are not rows of plain values.
func (m *Message) refuseImages(op jsontape.Value) error {
	image := m.row.value
	if image.Absent() {
		image = m.before.value
	}
	switch connector := m.source.connector.Text(); string(connector) {
	case "mongodb":
		return Unreadable("MongoDB's envelopes, with each document as text", mongoRemedy)
	case "cassandra", "scylla":
		return Unreadable("the cells of the connector "+string(connector), "convert the records to whole plain rows")
	}
	if capture := m.source.capture; string(op.Text()) == "u" && isOneOf(capture, "OLD_AND_NEW_VALUES NEW_VALUES") {
		return Unreadable("Spanner's updates of the changed columns alone", "give the change stream value_capture_type = 'NEW_ROW', and go on after the older records")
	}
	if op.Absent() && m.key.value.Kind() == jsontape.Array {
		return Unreadable(cockroachFormat, useDebezium)
	}
	if isWrappedRecord(image) {
		return errUnions
	}
	return refuseCells(image)
}

// refuseCells recognises a row in which every value is a cell. No plain row is, since a key is never an object.
func refuseCells(row jsontape.Value) error {
	cells := 0
	for member := range row.All() {
		switch {
		case member.Absent() || member.Kind() != jsontape.Object && addedField(member.Name()) != nil:
		case member.Kind() == jsontape.Object && hasAll(member, "value set"):
			cells++
		default:
			return nil
		}
	}
	if cells == 0 {
		return nil
	}
	return Unreadable(`YugabyteDB's cells, as in {"value":1,"set":true}`, "use its connector for logical replication, with plugin.name=pgoutput")
}

// removesRows matches the statements that remove or replace rows.
var removesRows = regexp.MustCompile(`(?is)^\s*(/\*.*?\*/\s*)*` +
	`(TRUNCATE\b|DROP\s+(TABLE|DATABASE|SCHEMA)\b|RENAME\s+TABLE\b|ALTER\s+TABLE\b.*\b(TRUNCATE|DROP|EXCHANGE)\s+PARTITION\b)`)

// refuseDDL returns an error for a schema change that is the only sign that rows are gone. TiCDC sends no event for a truncate,
// and its DDL has no order among the topic's other partitions.
func refuseDDL(v jsontape.Value) error {
	ddl := v.Get("ddl")
	if !bytes.EqualFold(v.Get("source").Get("connector").Text(), []byte("TiCDC")) || !removesRows.Match(ddl.Text()) {
		return nil
	}
	return lakefmt.Errorf(ErrSetting, "TiCDC reports the statement %s only as DDL, with no change for the rows that it removes: remove them here "+
		"(op=insert_overwrite_table with no records empties the table), then go on after this record", ddl)
}

func has(v jsontape.Value, name string) bool { return v.Get(name).Kind() != jsontape.Missing }

func isObject(v jsontape.Value, name string) bool { return v.Get(name).Kind() == jsontape.Object }

// The functions below take lists that are separated by spaces.

func hasAll(v jsontape.Value, names string) bool {
	for name := range strings.FieldsSeq(names) {
		if !has(v, name) {
			return false
		}
	}
	return true
}

func hasAny(v jsontape.Value, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(name string) bool { return has(v, name) })
}

func hasOnly(v jsontape.Value, names string) bool {
	for member := range v.All() {
		if !isListed(member.Name(), names) {
			return false
		}
	}
	return true
}

func isOneOf(v jsontape.Value, words string) bool {
	return v.Kind() == jsontape.String && isListed(v.Text(), words)
}

func isListed(text []byte, words string) bool {
	for word := range strings.FieldsSeq(words) {
		if word == string(text) {
			return true
		}
	}
	return false
}
