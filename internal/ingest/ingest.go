// Package ingest takes a request's bytes to its commits: it frames and decodes the
// records, routes each to a table, and writes one batch per table. It knows no HTTP.
package ingest

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/registry"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// ErrSetting marks valid records that cannot be ingested until a setting changes.
// An error that has it is also a lakefmt.ErrInvalid or a lakefmt.ErrConflict.
var ErrSetting = debezium.ErrSetting

// Options configures a Service. The zero value is ready for use.
type Options struct {
	Tables *tables.Set
	// Memory is the process's budget in bytes. Bodies take up to a quarter of it. Default 1 GiB.
	Memory int64
	// Registry is the URL of a Confluent schema registry, with any user and password in it.
	Registry string
	// Placeholder is the connector's unavailable.value.placeholder, if it is not the default.
	Placeholder string
	// UnchangedHeader names the Kafka header that lists the columns which a transform has dropped from an update, if it is not the default.
	UnchangedHeader string
	// Observe, if set, is called for every batch that a table accepted.
	Observe func(table string, result lakefmt.Result)
}

// Service ingests into one lake. It is safe for concurrent use.
type Service struct {
	lake            *lake.Lake
	tables          *tables.Set
	registry        *registry.Client
	unavailable     *debezium.Unavailable
	unchangedHeader string
	observe         func(string, lakefmt.Result)
	// body and maxRecords bound one request. The lake's account bounds all requests in flight.
	body       intake.Limit
	maxRecords int
}

// The limits of one request, beside those that follow from the memory budget.
const (
	maxRecordSize = 32 << 20
	maxNewTables  = 256
	// budgetPerRecord is several times what a record takes on its way to a commit, however short its text.
	budgetPerRecord = 4 << 10
)

// New returns a service. It makes no request.
func New(l *lake.Lake, opts Options) (*Service, error) {
	client, err := registry.New(opts.Registry)
	if err != nil {
		return nil, err
	}
	memory := cmp.Or(opts.Memory, 1<<30)
	s := &Service{
		lake: l, tables: cmp.Or(opts.Tables, &tables.Set{}), registry: client, observe: opts.Observe,
		unchangedHeader: cmp.Or(opts.UnchangedHeader, debezium.DefaultUnchangedHeader),
		unavailable:     debezium.NewUnavailable(cmp.Or(opts.Placeholder, debezium.DefaultPlaceholder)),
		body:            intake.Limit{Bytes: memory / 4, Passed: errBodyTooLarge(memory / 4)}, maxRecords: int(memory / budgetPerRecord),
	}
	l.RequireMasks(s.tables.Masks)
	l.MaskRecordsWith(s.maskLetter)
	return s, nil
}

// Request says how records are applied. The service checks every field.
type Request struct {
	// Table overrides the routing.
	Table string
	// Op is a lakefmt.Operation, or empty for an upsert.
	Op string
	// Input is "rows" for plain rows, or empty for what Debezium sends.
	Input string
	// Partitions lists the folders that delete_partition drops.
	Partitions     []string
	IdempotencyKey string
	// Acknowledged means that the sender can no longer be told of a bad record,
	// so it becomes a dead letter even under on_bad_record: reject.
	Acknowledged bool
	// PublishLater answers once the commits are durable. Other engines see them within publish.every.
	PublishLater bool
}

const (
	inputRows         = "rows"
	maxIdempotencyKey = 256
)

// Operations lists the values of Request.Op.
var Operations = []string{
	string(lakefmt.OpUpsert), string(lakefmt.OpInsert), string(lakefmt.OpBulkInsert), string(lakefmt.OpDelete),
	string(lakefmt.OpInsertOverwrite), string(lakefmt.OpInsertOverwriteTable), string(lakefmt.OpDeletePartition),
}

func (r *Request) operation() lakefmt.Operation {
	return cmp.Or(lakefmt.Operation(r.Op), lakefmt.OpUpsert)
}

func (r *Request) overwrites() bool {
	return r.operation() == lakefmt.OpInsertOverwrite || r.operation() == lakefmt.OpInsertOverwriteTable
}

// checked validates a request. If the settings send every event to one table, it fills that in.
func (s *Service) checked(r Request) (Request, error) {
	r.Table = cmp.Or(r.Table, s.tables.Route(""))
	switch dropping := r.operation() == lakefmt.OpDeletePartition; {
	case !slices.Contains(Operations, string(r.operation())):
		return r, invalid("op %.40q is unknown%s: use one of %s", r.Op, nearmatch.Hint(r.Op, Operations), strings.Join(Operations, ", "))
	case r.Input != "" && r.Input != inputRows && r.Input != "debezium":
		return r, invalid("input %.40q is unknown: use rows for plain rows, or debezium; cdclake ingest also takes csv, tsv and parquet", r.Input)
	case dropping && (r.Table == "" || len(r.Partitions) == 0):
		return r, invalid("op delete_partition needs a table and a partition, such as order_date=2026-12-01")
	case !dropping && len(r.Partitions) > 0:
		return r, invalid("partition names what op delete_partition drops: a table's partitioning is a setting")
	case len(r.IdempotencyKey) > maxIdempotencyKey:
		return r, invalid("the Idempotency-Key is longer than %d bytes: use a shorter one, such as a UUID", maxIdempotencyKey)
	case r.Table != "":
		return r, tables.CheckName(r.Table)
	}
	return r, nil
}

func invalid(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, format, args...)
}

func tooLarge(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrTooLarge, format, args...)
}

// Body is a request's bytes.
type Body struct {
	Reader io.Reader
	// ContentType and Encoding are as in HTTP's headers, and may be empty.
	ContentType, Encoding string
	// Length is the number of bytes in Reader, if it is above zero.
	Length int64
}

// Record is one Kafka record. An empty value is a tombstone.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    map[string]string
	// Time, in milliseconds since 1970, and TopicID tell a topic that was made anew. Either may be zero.
	Time    int64  `json:",omitempty"`
	TopicID string `json:",omitempty"`
}

// Records ingests Kafka records, which must be in offset order within each partition.
// Tables commit independently, so an error may come with commits.
func (s *Service) Records(ctx context.Context, req Request, records []Record) (Answer, error) {
	req, err := s.checked(req)
	if err != nil {
		return newAnswer(), err
	}
	req.IdempotencyKey = "" // Offsets identify the records.
	f := formOf(req, "")
	f.as = asValue
	ctx, leave := s.lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	largest := 0
	for i := range records {
		largest = max(largest, len(records[i].Value))
	}
	return s.run(ctx, req, input{count: len(records), largest: largest, read: func(d *decoder, i int) {
		d.record(&records[i], f, lakefmt.Place{Record: i + 1})
	}})
}
