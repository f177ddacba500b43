// Package ingest takes a request's bytes to its commits: it frames and decodes the
// records, routes each to a table, and writes one batch per table. It knows no HTTP.
package ingest

import (
	"context"
	"errors"
	"io"

	"github.com/cdclake/cdclake/internal/tables"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// ErrSetting marks records that are sound but cannot be taken until a setting changes.
// An error that has it is also a lakefmt.ErrInvalid or a lakefmt.ErrConflict.
var ErrSetting = errors.New("a setting must change")

// Options configures a Service. The zero value is ready for use.
type Options struct {
	Tables *tables.Set
	// Memory is the process's budget in bytes. Bodies take up to a quarter of it. Default 1 GiB.
	Memory int64
	// Registry is the URL of a Confluent schema registry, with any user and password in it.
	Registry string
	// Placeholder is the connector's unavailable.value.placeholder, if it is not the default.
	Placeholder string
	// Observe, if set, hears of every batch that a table took.
	Observe func(table string, result lakefmt.Result)
}

// Service ingests into one lake. It is safe for concurrent use.
type Service struct{}

// New returns a service. It makes no request.
func New(l *lake.Lake, opts Options) (*Service, error) { return &Service{}, nil }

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
}

// Answer says what became of a request's records.
type Answer struct {
	Received     int `json:"received"`
	DeadLettered int `json:"dead_lettered"`
	// Waiting counts the events that are held for the other half of a change of key.
	Waiting int `json:"waiting,omitempty"`
	// Skipped counts the records that changed nothing, by reason.
	Skipped map[string]int `json:"skipped"`
	Commits []Commit       `json:"commits"`
}

// Commit is what a request changed in one table.
type Commit struct {
	Table   string          `json:"table"`
	Instant lakefmt.Instant `json:"instant"`
	lakefmt.Counts
}

// Body ingests a body. Tables commit independently, so an error may come with commits.
func (s *Service) Body(ctx context.Context, req Request, body Body) (Answer, error) {
	return Answer{}, errors.ErrUnsupported
}

// Records ingests Kafka records, which must be in offset order within each partition.
// Tables commit independently, so an error may come with commits.
func (s *Service) Records(ctx context.Context, req Request, records []Record) (Answer, error) {
	return Answer{}, errors.ErrUnsupported
}
