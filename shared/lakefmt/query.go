package lakefmt

import (
	"cmp"
	"reflect"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ChangeOp is Hudi's code for a change.
type ChangeOp byte

// The kinds of change.
const (
	Inserted ChangeOp = 'i'
	Updated  ChangeOp = 'u'
	Deleted  ChangeOp = 'd'
)

// Change is one row change. Its bytes are valid until the iterator moves on.
type Change struct {
	Op      ChangeOp
	Instant Instant
	Version Version
	// Seq numbers the changes of one commit from zero.
	Seq int64
	// Before and After are in the view's schema. An insert has no Before, a delete no After.
	Before, After schema.Row
	// Source is the event's Source, or nil.
	Source []byte
	// Key is the record key, which stays with a row also in a table with no key.
	Key []byte
}

// Next is the place just after the change.
func (c *Change) Next() FeedPlace { return FeedPlace{Instant: c.Instant, Seq: c.Seq + 1} }

// FeedPlace is where a feed resumes: at change Seq of the commit at Instant.
// It stays valid through table services and on every replica.
type FeedPlace struct {
	Instant Instant
	Seq     int64
}

// ChangeQuery selects the changes in (After, Through], in commit order.
// The zero ChangeQuery selects all. In any other, a Through of Beginning selects none.
type ChangeQuery struct {
	After, Through Instant
	// Resume skips the part of the answer that lies before it.
	Resume FeedPlace
	// Net gives each key's first before image and last after image as one change,
	// in the place of its last, and omits a key that ends as it began.
	Net bool
	// Key selects one row's history: the text form of each key column, in the key's order.
	Key []string
	// RecordKey does the same by a Change's Key, also in a table with no key.
	RecordKey []byte
	// NoCopy spares a copy of each row. The caller must then change none of its bytes, which caches may share.
	NoCopy bool
}

// IsZero reports whether no member is set.
func (q *ChangeQuery) IsZero() bool { return reflect.ValueOf(q).Elem().IsZero() }

// Record is one row of a table. Its bytes are valid until the iterator moves on.
type Record struct {
	// Row is in the view's schema.
	Row schema.Row
	// Next is the place just after the row.
	Next RowPlace
}

// RowPlace is where a scan resumes: after Key in file group Group.
// It stays valid for its RowQuery through table services and on every replica.
type RowPlace struct {
	// Moment fixes the file groups that the scan walks, which clustering would change.
	Moment Instant
	Group  uint64
	Key    []byte
}

// RowQuery selects rows, in an order that depends only on the query.
// The zero RowQuery selects all rows as they are now. In any other, an AsOf of Beginning selects none.
type RowQuery struct {
	// AsOf is an instant from View.Resolve, or Latest.
	AsOf   Instant
	Resume RowPlace
	// ReadOptimized reads base files alone, so it lacks what has not been compacted.
	ReadOptimized bool
	// Keys, if not nil, selects rows by key, each as in ChangeQuery.
	Keys [][]string
	// Partitions, if not nil, selects folders as Batch.Partitions does.
	Partitions []string
	// Columns, if not nil, names the columns that the caller reads. Others may come back null.
	Columns []string
	// NoCopy is as in ChangeQuery.
	NoCopy bool
}

// TimelineEntry is a commit, or a table service's instant on Hudi's timeline.
type TimelineEntry struct {
	Instant Instant `json:"instant"`
	// Action is deltacommit, replacecommit, clean, compaction while pending, or commit once that is done.
	Action string `json:"action"`
	// State is completed; requested for a pending compaction; or committed for a commit that is not published yet.
	State     string  `json:"state"`
	Completed Instant `json:"completed,omitempty"`
	Version   Version `json:"version"`
	// Operation is Hudi's operation type, such as UPSERT or CLUSTER.
	Operation string `json:"operation,omitempty"`
	Counts
	// Files counts the data files written or, by a clean, removed.
	Files int `json:"files"`
	// Published is set for a commit that was published with later ones. It is the instant of the last, which is Hudi's for them all.
	Published Instant `json:"published,omitempty"`
	// Archived marks a commit that has left Hudi's active timeline and is still in the feed.
	Archived bool `json:"archived,omitempty"`
}

// IsZero reports whether no member is set.
func (q *RowQuery) IsZero() bool { return reflect.ValueOf(q).Elem().IsZero() }

// Bound returns the instant for use as AsOf or Through. For Beginning, which alone would make
// a zero query, it gives one that is not zero and still lies before every commit.
func (i Instant) Bound() Instant { return cmp.Or(i, Beginning+1) }

// SchemaVersion is one step in a table's schema history.
type SchemaVersion struct {
	Version Version        `json:"version"`
	Instant Instant        `json:"instant"`
	Schema  *schema.Schema `json:"schema"`
}
