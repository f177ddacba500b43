package lakefmt

import (
	"encoding/json"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Batch is one request's events for one table. It commits whole or not at all,
// except around the truncate of a large table. The table never changes a batch.
type Batch struct {
	// Operation defaults to OpUpsert.
	Operation Operation
	Events    []Event
	// Declare adds its columns as an event would, so that a table can be created with no rows.
	Declare *Shape
	// Partitions lists the folders that OpDeletePartition drops, as column=value
	// with the value unescaped. Levels are joined by slashes; a prefix drops all below it.
	Partitions []string
	// PublishLater makes Write return once the batch is durable and visible to cdclake's own readers.
	// Other engines see it within the table's Publish.Every. Call Lake.Close before the process exits.
	PublishLater bool

	// Config creates the table, or replaces its settings; nil keeps them.
	// It never shortens a retention: that takes Table.Configure.
	Config *Config
	// IdempotencyKey makes a repeat of the batch a replay, for events with no position or offset.
	// Digest identifies the request's content, so that a key used twice is a conflict.
	IdempotencyKey string
	Digest         uint64
	// Bad lists the records that could not be decoded. The table's OnBadRecord applies.
	Bad []DeadLetter
	// NeverReject sets bad records aside whatever OnBadRecord says, for a sender that cannot be told.
	NeverReject bool
	// Exact is for a writer that computed the events from the table's rows. They apply
	// whatever precombine says, and a bad one fails the batch.
	Exact bool
	// Mended names dead letters that this batch takes again. They are removed with it.
	Mended []string
	// Notices go to the table's status, once per code and subject.
	Notices []Notice
	// IfUnchangedSince, if set, fails the batch with ErrStale when rows changed after that instant.
	IfUnchangedSince *Instant
	// Mark, if set, moves a named value in the same commit.
	Mark *Mark
	// Pin, if set, moves a pin in the same commit.
	Pin *Pin
	// SkipIncomplete counts an update as Absent if it has unavailable values and the table lacks its row.
	// It is for a writer that is still copying the table, and will bring the whole row.
	SkipIncomplete bool
	// Audit, if set, is recorded with the commit. A truncate, an overwrite and a dropped partition are recorded without it.
	Audit *Audit
}

// Pin makes the cleaner keep the rows as of an instant, and the changes since, whatever the retention. Latest removes it.
type Pin struct {
	Name string
	At   Instant
}

// SyncMark names the [Mark] of a table that a sync feeds, and the [Pin] that keeps its rows at the source's newest cut.
const SyncMark = "sync"

// Mark is a compare-and-set of a value that the table keeps for a writer, such as
// its place in another table's feed. An empty string is an absent value.
// If the value is not From, the batch fails with [ErrStale].
type Mark struct{ Name, From, To string }

// Operation is how a batch is applied.
type Operation string

// The operations.
const (
	OpUpsert Operation = "upsert"
	// OpInsert and OpBulkInsert fail with ErrConflict on a key that exists.
	OpInsert     Operation = "insert"
	OpBulkInsert Operation = "bulk_insert"
	// OpDelete deletes the key of every event.
	OpDelete Operation = "delete"
	// OpInsertOverwrite replaces the partitions that its rows fall in.
	OpInsertOverwrite      Operation = "insert_overwrite"
	OpInsertOverwriteTable Operation = "insert_overwrite_table"
	OpDeletePartition      Operation = "delete_partition"
)

// EventKind is what an event does.
type EventKind uint8

// The kinds of event.
const (
	// Put inserts or replaces a row.
	Put EventKind = iota
	// Delete removes a row.
	Delete
	// Tombstone removes a row unless it only follows a Delete of the same key.
	Tombstone
	// Truncate removes the rows of its source table that are older than its position. It has no row.
	Truncate
)

// Event is one thing that happened in the source.
type Event struct {
	Kind EventKind
	// Rekey marks the Delete half of a change of primary key.
	Rekey bool
	// Fresh marks a Put that the source reported as an insert. If values are
	// unavailable in it, it is the other half of a change of key.
	Fresh bool
	// Large means that the unavailable values were left out for their size, so none is null.
	Large bool
	// Row is encoded by Shape. A Delete or Tombstone needs only the key columns;
	// its shape adds no columns to a table that exists.
	Shape *Shape
	Row   schema.Row
	// Unavailable lists the columns of Shape that the source left out because they
	// did not change. They are null in Row.
	Unavailable []int
	// Keyless is read only by a table with no key, and may be nil.
	Keyless  *Keyless
	Position Position
	// Source is a JSON object that the feed returns with the change, or nil.
	Source []byte
	Place  Place
	// SetAside is the Instant of the dead letter that this event was, or zero.
	// With no position or offset, it loses to any change of its key since then.
	SetAside Instant
	// Raw is the record as it arrived, kept if the event becomes a dead letter.
	// Format tells the decoder how to read it again.
	Raw    []byte
	Format string
}

// Shape is the columns of some events. Events share one by pointer, and the
// table compiles a plan for each distinct pointer in a batch.
type Shape struct {
	schema.Schema
	// Inferred means that the types were read off the values, so a clash with the
	// table is a bad record and not a change of schema.
	Inferred bool `json:"inferred,omitempty"`
	// Whole means that the source sends all of its columns, so a missing one was dropped.
	Whole bool `json:"whole,omitempty"`
	// Defaulted lists the nullable columns that have a default in the source.
	Defaulted []int `json:"defaulted,omitempty"`
}

// Position is an event's place in the source's log. Replays are judged by it, per key.
type Position struct {
	// Log locates the change itself; zero means that the event has no position.
	// Commit locates the commit before it, where the source tells.
	Log    uint64 `json:"log,omitempty"`
	Commit uint64 `json:"commit,omitempty"`
	// Digest is not zero where several changes of one key can share a position,
	// and then identifies the change's content. [NewDigest] makes one.
	Digest uint64 `json:"digest,omitempty"`
	// Snapshot marks a row that was read, not changed.
	Snapshot bool `json:"snapshot,omitempty"`
	// First and Last mark such a row as an end of its source table's snapshot. Partial means
	// that the snapshot is read bit by bit amid the changes, and need not have every row. AdHoc means that
	// somebody asked for it while the changes were being read, perhaps with a filter.
	First   bool `json:"first,omitempty"`
	Last    bool `json:"last,omitempty"`
	Partial bool `json:"partial,omitempty"`
	AdHoc   bool `json:"ad_hoc,omitempty"`
	// Time is the database's clock in milliseconds since 1970, or zero.
	Time int64 `json:"time,omitempty"`
	// Transaction, if not zero, numbers the change's transaction on its server, as a GTID does. It outranks
	// Log, which may then differ between the server's replicas. It needs an Origin with a Server, and a Digest.
	Transaction uint64 `json:"transaction,omitempty"`
	// Origin says whose position this is. Events with none are taken to share one log and one source table.
	Origin *Origin `json:"origin,omitempty"`
}

// NewDigest returns a Position's Digest from hashes of the row before a change, the row after it, and the whole change.
func NewDigest(before, after, change uint64) uint64 {
	return (before|1)<<48 | (after|1)<<48>>16 | change>>32
}

// Follows reports whether the change starts from the row that the one with the given digest left.
func (p *Position) Follows(digest uint64) bool {
	before := uint16(p.Digest >> 48)
	return before != 0 && before == uint16(digest>>32)
}

// Place says where a record came from.
type Place struct {
	// Record counts the request's records from 1.
	Record int `json:"record,omitempty"`
	// Topic is set if and only if Partition and Offset place the record in an ordered log.
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Time is the record's timestamp in milliseconds since 1970, and TopicID tells its topic from an
	// earlier one of the same name. Either shows that offsets have started again, and may be zero.
	Time    int64  `json:"timestamp,omitempty"`
	TopicID string `json:"topic_id,omitempty"`
}

// MarshalJSON leaves out the partition and offset of a record that has none, since zero is a real one.
func (p Place) MarshalJSON() ([]byte, error) {
	if p.Topic == "" {
		return fmt.Appendf(nil, `{"record":%d}`, p.Record), nil
	}
	type plain Place
	return json.Marshal(plain(p))
}

func (p Place) String() string {
	if p.Topic == "" {
		return fmt.Sprintf("record %d", p.Record)
	}
	return fmt.Sprintf("record %d (%s, partition %d, offset %d)", p.Record, p.Topic, p.Partition, p.Offset)
}

// DeadLetter is a record that was set aside.
type DeadLetter struct {
	// ID and Instant are assigned by the table. The same record gets the same ID.
	ID      string  `json:"id"`
	Instant Instant `json:"instant"`
	Place   Place   `json:"place"`
	// Reason names the cause and the remedy.
	Reason string `json:"reason"`
	Raw    []byte `json:"raw"`
	Format string `json:"format,omitempty"`
	// Key is the record key, if the table could tell it. An erasure finds the letter by that.
	Key string `json:"key,omitempty"`
}

// Notice is something that an operator should know. Message says what to do.
type Notice struct {
	Code string `json:"code"`
	// Subject is what the notice is about, such as a column.
	Subject string  `json:"subject,omitempty"`
	Message string  `json:"message"`
	Instant Instant `json:"instant"`
	// Urgent means that the table may differ from its source. Any other notice is advice.
	Urgent bool `json:"urgent,omitempty"`
}

// Result says what a batch did.
type Result struct {
	// Instant and Version are zero if the batch changed no row.
	Instant Instant
	Version Version
	Counts
	// Replays counts events that were applied before or are out of date, Unchanged
	// snapshot rows equal to the stored row, Absent deletes of no row, Tombstones
	// those that deleted nothing, and Truncated events older than a truncate.
	Replays, Unchanged, Absent, Tombstones, Truncated int
	// Waiting counts the events held for the other half of a change of key.
	Waiting      int
	DeadLettered int
}

// Merge adds what a later batch did.
func (r *Result) Merge(later Result) {
	r.Instant, r.Version = max(r.Instant, later.Instant), max(r.Version, later.Version)
	r.Add(later.Counts)
	r.Replays += later.Replays
	r.Unchanged += later.Unchanged
	r.Absent += later.Absent
	r.Tombstones += later.Tombstones
	r.Truncated += later.Truncated
	r.Waiting += later.Waiting
	r.DeadLettered += later.DeadLettered
}

// Counts sums changes by kind.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

// Total is the number of changes.
func (c Counts) Total() int64 { return c.Inserted + c.Updated + c.Deleted }

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Inserted += other.Inserted
	c.Updated += other.Updated
	c.Deleted += other.Deleted
}
