package workload

import (
	"fmt"
	"strings"
)

const (
	firstLSN = 40_000_000
	lsnStep  = 184
)

// appendEvent writes what Debezium 2.4 sends from PostgreSQL with decimal.handling.mode=string.
// An update has no before image. A delete has a whole one, since the peers find a row by its partition.
func (s *Source) appendEvent(dst []byte, op byte, r Row) []byte {
	if s.Schemas {
		dst = append(dst, schemaPrefixes[s.UUIDKeys]...)
	}
	if op == 'd' {
		dst = append(s.appendRow(append(dst, `{"before":`...), r), `,"after":null`...)
	} else {
		dst = s.appendRow(append(dst, `{"before":null,"after":`...), r)
	}
	lsn, previous := firstLSN+lsnStep*int64(s.events), "null"
	if op == 'r' {
		lsn = firstLSN
	} else {
		previous = fmt.Sprintf(`\"%d\"`, lsn-lsnStep/2)
	}
	dst = fmt.Appendf(dst, `,"source":{"version":"2.4.2.Final","connector":"postgresql","name":"shop","ts_ms":%d,"snapshot":"%t",`+
		`"db":"shop","sequence":"[%s,\"%d\"]","schema":"public","table":"orders","txId":%d,"lsn":%[4]d,"xmin":null},`+
		`"op":"%[6]c","ts_ms":%[1]d,"transaction":null}`, clock(s.events), op == 'r', previous, lsn, lsn/lsnStep, op)
	if s.Schemas {
		dst = append(dst, '}')
	}
	return append(dst, '\n')
}

func (s *Source) appendRow(dst []byte, r Row) []byte {
	if s.UUIDKeys {
		r.OrderID = `"` + r.OrderID + `"`
	}
	return fmt.Appendf(dst, `{"order_id":%s,"customer_id":%d,"product_id":%d,"quantity":%d,"order_total":"%s","currency":"%s",`+
		`"status":"%s","city":"%s","note":"%s","gift":%t,"created_at":%d,"updated_at":%d}`, r.OrderID, r.CustomerID,
		r.ProductID, r.Quantity, r.Total, r.Currency, r.Status, r.City, r.Note, r.Gift, r.CreatedAt, r.UpdatedAt)
}

// schemaPrefixes holds all that comes before the payload, with UUID keys and without.
var schemaPrefixes = map[bool]string{false: schemaPrefix("int64"), true: schemaPrefix("string:io.debezium.data.Uuid")}

func schemaPrefix(keyType string) string {
	const micros = "int64:io.debezium.time.MicroTimestamp"
	image := fields("order_id:" + keyType + " customer_id:int64 product_id:int32 quantity:int32 order_total:string currency:string " +
		"status:string city:string note:string gift:boolean created_at:" + micros + " updated_at:" + micros)
	record := func(field, name, fields string) string {
		return fmt.Sprintf(`{"type":"struct","fields":[%s],"optional":true,"name":%q,"field":%q}`, fields, name, field)
	}
	return `{"schema":{"type":"struct","fields":[` + strings.Join([]string{
		record("before", "shop.public.orders.Value", image),
		record("after", "shop.public.orders.Value", image),
		record("source", "io.debezium.connector.postgresql.Source", fields("version:string connector:string name:string ts_ms:int64 "+
			"snapshot:string:io.debezium.data.Enum db:string sequence:string schema:string table:string txId:int64 lsn:int64 xmin:int64")),
		fields("op:string ts_ms:int64"),
		record("transaction", "event.block", fields("id:string total_order:int64 data_collection_order:int64")),
	}, ",") + `],"optional":false,"name":"shop.public.orders.Envelope","version":1},"payload":`
}

// fields spells out words of the form field:type or field:type:name.
func fields(words string) string {
	var all []string
	for word := range strings.FieldsSeq(words) {
		parts, name := strings.Split(word, ":"), ""
		if len(parts) > 2 {
			name = fmt.Sprintf(`"name":%q,"version":1,`, parts[2])
		}
		all = append(all, fmt.Sprintf(`{"type":%q,"optional":true,%s"field":%q}`, parts[1], name, parts[0]))
	}
	return strings.Join(all, ",")
}
