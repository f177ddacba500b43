package view

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Version is a snapshot as one format publishes it, less its files.
type Version struct {
	// Number counts the format's versions, from 1. Since is the first since the format was last turned on.
	Number, Since int64
	// Sequence counts the table's snapshots, from 1. A format that was behind has left some out.
	Sequence int64
	// Time is when the snapshot was committed, and rises strictly. Instant is the newest commit that it holds.
	Time, Instant lakefmt.Instant
	// Schema has all of the table's columns. Its files leave out those of kind Unknown, name the others by Field,
	// and declare them as groupfile.StoredType does, with the ids of basefile.FieldID. An old file may lack the last.
	Schema *schema.Schema
	// SchemaID is the schema's place in the table's history, from 0.
	SchemaID int
	// Location is the table's folder as other engines name it, with no slash at the end: s3://BUCKET/KEY, or an
	// absolute path. If it differs from the previous version's, the table has moved and all absolute names are stale.
	Location string
	// HasHints is false if the store cannot replace an object, so that the version has no hint.
	HasHints bool
	// Feed means that Delta's change data feed is on.
	Feed bool
	// Rows counts the table's rows.
	Rows int64
}

// Snapshot is the table's rows after some commit.
type Snapshot struct {
	Version
	// Groups is sorted by ID. Each has a base file, a patch file, or both.
	Groups []*Group
}

// Group is a file group's rows: those of Base that Mask does not cover, and those of Patch.
type Group struct {
	ID uint64
	// Base is nil if the group's base file has no rows, or other column types than the snapshot. Patch then has all rows.
	Base *File
	// Mask is nil if it would be empty, and so is Patch. A patch file is never masked.
	Mask  *Mask
	Patch *File
}

// File is a Parquet file that is sorted by record key, and has Hudi's five meta columns before the table's.
type File struct {
	// Key is below the table's folder, as the store has it.
	Key string `json:"key"`
	// Sequence is that of the snapshot which first listed it.
	Sequence int64 `json:"sequence"`
	Size     int64 `json:"size"`
	// Rows counts masked rows too.
	Rows int64 `json:"rows"`
	// Columns describes those of the schema's first LeadingColumns that the file has, and Chosen a few later ones. Both go by position.
	Columns []Column       `json:"columns"`
	Chosen  map[int]Column `json:"chosen,omitempty"`
}

// LeadingColumns is how many columns always have statistics, as in Delta's own tables. Publishers and readers
// hold those of all files in memory, which a year of daily partitions with 500 columns would fill.
const LeadingColumns = 32

// Column describes a column's values in a file, masked ones included.
type Column struct {
	// Nulls is -1 if that is unknown, as it is for a list.
	Nulls int64 `json:"nulls,omitempty"`
	// Bounded means that Lower and Upper enclose all values. They need not be values themselves, as long text is cut.
	// A column with a NaN has no bounds, nor has a list. A date's or timestamp's may be infinite.
	Bounded bool `json:"bounded,omitempty"`
	// The bounds are as in a Parquet footer: a boolean is a byte; integers, dates, timestamps and floats are
	// little-endian in 4 or 8 bytes; a decimal is big-endian two's complement; text and bytes are themselves.
	Lower []byte `json:"lower,omitempty"`
	Upper []byte `json:"upper,omitempty"`
}

// Mask stands for the rows of a base file that no longer count. [Source.Positions] lists them.
type Mask struct {
	Group uint64 `json:"group"`
	// Sequence is that of the snapshot which first had it. With Group, it identifies the mask.
	Sequence int64 `json:"sequence"`
	Rows     int64 `json:"rows"`
}

// Weight is about the memory that it takes to load the mask and encode it.
func (m *Mask) Weight() int64 {
	const encoder, perRow = 256 << 10, 12
	return encoder + perRow*m.Rows
}

// Difference is a group before and after a version. Old is nil if the group is new, and New if it is gone.
type Difference struct{ Old, New *Group }

// Differences lists the groups in which a file or the mask differs from the previous version, by ID.
func (j *Job) Differences() (all []Difference) {
	var old []*Group
	if j.Previous != nil {
		old = j.Previous.Groups
	}
	for _, g := range j.Groups {
		for ; len(old) > 0 && old[0].ID < g.ID; old = old[1:] {
			all = append(all, Difference{Old: old[0]})
		}
		d := Difference{New: g}
		if len(old) > 0 && old[0].ID == g.ID {
			d.Old, old = old[0], old[1:]
		}
		if d.Old == nil || !d.Old.Base.Same(g.Base) || !d.Old.Mask.Same(g.Mask) || !d.Old.Patch.Same(g.Patch) {
			all = append(all, d)
		}
	}
	for _, g := range old {
		all = append(all, Difference{Old: g})
	}
	return all
}

// RowsChanged is false if no commit came since the previous version, so that at most the files differ.
func (j *Job) RowsChanged() bool { return j.Previous == nil || j.Previous.Instant != j.Instant }

// Same reports whether two files are one, or both nil.
func (f *File) Same(other *File) bool {
	return f == other || f != nil && other != nil && f.Key == other.Key
}

// Same reports whether two masks are one, or both nil.
func (m *Mask) Same(other *Mask) bool { return m == other || m != nil && other != nil && *m == *other }
