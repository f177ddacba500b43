package sim

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ordering is what lets the table tell a replay.
type ordering int

const (
	byPosition ordering = iota
	byOffset
	byPrecombine
	byRequestKey
)

// request is a batch in the model's terms.
type request struct {
	op       lakefmt.Operation
	ordering ordering
	events   []event
	// partition is what OpDeletePartition drops.
	partition string
	// key is the Idempotency-Key, which a request ordered byRequestKey has.
	key  string
	mark *lakefmt.Mark
	// later lets it be published later.
	later bool
	// logs is nil if the source has one.
	logs *logs
}

// event has a number that no other has. That is its position, its offset or its precombine value.
type event struct {
	number   int
	kind     lakefmt.EventKind
	snapshot bool
	// toast means that v is left out as unchanged.
	toast bool
	shape int
	record
	shard int
	binlog
	// buried means that a tombstone follows. rekeyed means that the row had another key, whose
	// events are marked oldKey. insertFirst means that the insert arrives before that key's delete.
	buried, rekeyed, oldKey, insertFirst bool
	// moved means that the row was in another shard, at otherBinlog. Its events there are marked oldShard, and its insert here arrives.
	moved, oldShard, arrives bool
	otherBinlog              binlog
}

// record is a row as text. A null is empty.
type record struct{ amount, at, id, n, note, p, v string }

var columnNames = [...]string{"amount", "at", "id", "n", "note", "p", "v"}

func (r record) values() [len(columnNames)]string {
	return [...]string{r.amount, r.at, r.id, r.n, r.note, r.p, r.v}
}

func (r record) row() hudiread.Row {
	columns := make([]string, 0, len(columnNames))
	for i, value := range r.values() {
		if value != "" {
			columns = append(columns, columnNames[i]+"="+value)
		}
	}
	return hudiread.Row(strings.Join(columns, " "))
}

// shapes are the stages of the source's schema. The third and the last must wait for a compaction.
var shapes = []*lakefmt.Shape{
	newShape("n int", "note unknown"),
	newShape("n int", "note string", "amount decimal(4,2)"),
	newShape("n bigint", "note string", "amount decimal(12,2)"),
	newShape("n double", "amount decimal(12,2)"),
	newShape("n double", "note string", "amount string"),
}

// toastColumn is the place of v in every shape.
const toastColumn = 1

func newShape(columns ...string) *lakefmt.Shape {
	return &lakefmt.Shape{Schema: *rowtest.Schema(append([]string{"id bigint", "v string", "p string", "at bigint"}, columns...)...), Whole: true}
}

func (e *event) source() string { return `{"event":` + strconv.Itoa(e.number) + "}" }

func (r *request) String() string {
	return fmt.Sprintf("%s%s by %d, key %q, mark %v: %+v", r.op, r.partition, r.ordering, r.key, r.mark, r.events)
}

// batch puts the request in the engine's terms.
func (r *request) batch(config *lakefmt.Config) *lakefmt.Batch {
	b := &lakefmt.Batch{Operation: r.op, Config: config, IdempotencyKey: r.key, Mark: r.mark, PublishLater: r.later}
	if r.op == lakefmt.OpDeletePartition {
		b.Partitions = []string{"p=" + r.partition}
	}
	var events []event
	for _, e := range r.events {
		parts := e.parts()
		if e.rekeyed && e.insertFirst {
			parts[1], parts[2] = parts[2], parts[1]
		}
		events = append(events, parts...)
	}
	for i := range events {
		e := &events[i]
		out := lakefmt.Event{Kind: e.kind, Source: []byte(e.source()), Raw: []byte(e.source()), Place: lakefmt.Place{Record: i + 1}}
		switch r.ordering {
		case byPosition:
			out.Position = lakefmt.Position{Log: uint64(e.number), Snapshot: e.snapshot}
			if r.logs != nil {
				r.logs.locate(&out, e)
			}
		case byOffset:
			out.Place.Topic, out.Place.Offset = "topic", int64(e.number)
		}
		if e.rekeyed {
			out.Fresh, e.toast, e.v = true, true, ""
		}
		if e.kind != lakefmt.Truncate {
			out.Shape, out.Row = shapes[e.shape], e.encode(shapes[e.shape])
		}
		if e.toast {
			out.Unavailable = []int{toastColumn}
		}
		b.Events = append(b.Events, out)
	}
	return b
}

func (r record) encode(shape *lakefmt.Shape) (row schema.Row) {
	values := map[string]string{}
	for i, value := range r.values() {
		values[columnNames[i]] = value
	}
	for _, c := range shape.Columns {
		text := values[c.Name]
		number, _ := strconv.ParseInt(strings.ReplaceAll(text, ".", ""), 10, 64)
		switch {
		case text == "":
			row = row.AppendNull(c.Type.Kind)
		case c.Type.Kind == schema.String:
			row = row.AppendString(text)
		case c.Type.Kind == schema.Float64:
			row = row.AppendFloat64(float64(number))
		case c.Type.Kind == schema.Decimal:
			row, _ = row.AppendSmallDecimal(c.Type, number) // Amounts have at most four digits.
		default:
			row = row.AppendInt(number)
		}
	}
	return row
}
