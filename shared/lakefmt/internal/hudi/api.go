// Package hudi encodes the files that Hudi's readers see, for table version 8.
// It does no I/O. Keys are relative to the table's folder.
package hudi

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The fixed places in a table's folder.
const (
	PropertiesKey  = ".hoodie/hoodie.properties"
	TimelineFolder = ".hoodie/timeline/"
	HistoryFolder  = TimelineFolder + "history/"
)

// FieldName returns a name for a column that Avro and Spark accept, that is not one of
// Hudi's reserved names, and that differs from every Field of s in more than case.
func FieldName(column string, s *schema.Schema) string { panic("unbuilt") }

// AppendPartitionLevel writes field=value, escaped as Hudi does. An empty value is the null partition.
func AppendPartitionLevel(dst []byte, field string, value []byte) []byte { panic("unbuilt") }

// PartitionMeta returns the object that makes a partition visible to Spark.
func PartitionMeta(partition string, first lakefmt.Instant) (key string, body []byte) {
	panic("unbuilt")
}

// DataFile identifies a base file or a log file.
type DataFile struct {
	Partition, FileID string
	Instant           lakefmt.Instant
	Log               bool
}

// Name is the file's bare name.
func (f DataFile) Name() string { panic("unbuilt") }

// Key is the file's place in the table's folder.
func (f DataFile) Key() string { panic("unbuilt") }

// ParseDataFile accepts exactly the keys that DataFile.Key gives.
func ParseDataFile(key string) (DataFile, bool) { panic("unbuilt") }

// Properties returns hoodie.properties. key and partition are Hudi field names. It declares
// DATA_BEFORE_AFTER whatever the logging mode, because that is the form of every cdc file written.
func Properties(layout *Layout, key, partition []string) []byte { panic("unbuilt") }

// Layout is a schema compiled for Hudi's files. Columns of kind Unknown are left out of them.
// It is safe for concurrent use.
type Layout struct {
	Table  string
	Schema *schema.Schema
}

// NewLayout compiles a schema whose columns all have their Field.
func NewLayout(table string, s *schema.Schema) *Layout { panic("unbuilt") }

// Record is one row of a data file, or with a nil Row the delete of one.
type Record struct {
	Key []byte
	Row schema.Row
	// Instant and Seq name the change that wrote the row: _hoodie_commit_time, and
	// _hoodie_commit_seqno as Instant_0_Seq. A delete stores neither.
	Instant lakefmt.Instant
	Seq     int64
}

// EncodeLog returns a log file: a data block, a delete block, or both. Keys are distinct,
// and every record takes the file's instant.
func (l *Layout) EncodeLog(file DataFile, records []Record) []byte { panic("unbuilt") }

// DecodeLog appends the records of a log file that EncodeLog wrote: rows, then deletes, each in
// the order given. They point into data. It needs no schema, and checks every length, and that
// the instants, partition and file id in the file are those of file.
func DecodeLog(into []Record, file DataFile, data []byte) ([]Record, error) { panic("unbuilt") }

// CDCWriter builds the cdc file of one commit.
type CDCWriter struct{}

// NewCDCWriter starts a DATA_BEFORE_AFTER file whose images will total about size bytes.
func (l *Layout) NewCDCWriter(instant lakefmt.Instant, size int) *CDCWriter { panic("unbuilt") }

// Add appends a change. A missing image is nil.
func (w *CDCWriter) Add(op lakefmt.ChangeOp, before, after schema.Row) { panic("unbuilt") }

// Finish returns the file.
func (w *CDCWriter) Finish() []byte { panic("unbuilt") }

// Action is the last part of a timeline file's name.
type Action string

// The actions. A compaction is requested as ActionCompaction and completes as ActionCommit.
const (
	ActionDeltaCommit Action = "deltacommit"
	ActionReplace     Action = "replacecommit"
	ActionCompaction  Action = "compaction"
	ActionCommit      Action = "commit"
	ActionClean       Action = "clean"
)

// TimelineFile identifies a file of the active timeline. With Completed zero it is a requested one.
type TimelineFile struct {
	Action               Action
	Requested, Completed lakefmt.Instant
}

// Key is the file's place in the table's folder.
func (f TimelineFile) Key() string { panic("unbuilt") }

// ParseTimelineFile accepts exactly the keys that TimelineFile.Key gives.
func ParseTimelineFile(key string) (TimelineFile, bool) { panic("unbuilt") }

// WriteStat describes one data file of a commit.
type WriteStat struct {
	File DataFile
	Size int64
	// Rows counts a base file's rows. The counts are of the records of each kind that the commit wrote.
	Rows int64
	lakefmt.Counts
	// Base is the instant of the slice's base file before this write, or zero for a new file group.
	// Logs holds those of the slice's earlier logs.
	Base lakefmt.Instant
	Logs []lakefmt.Instant
	// CDC, if set, is the key of a cdc file, and CDCSize its size.
	CDC     string
	CDCSize int64
}

// Commit is the content of a completed deltacommit, commit or replacecommit.
type Commit struct {
	// Operation is Hudi's name, such as UPSERT, COMPACT or CLUSTER.
	Operation string
	Stats     []WriteStat
	// Replaced maps partitions to the file ids that a replacecommit hides.
	Replaced map[string][]string
}

// EncodeCommit returns a completed timeline file. Equal input gives equal bytes.
func (l *Layout) EncodeCommit(action Action, c *Commit) []byte { panic("unbuilt") }

// DecodeCommit reads what EncodeCommit wrote. Of each stat it fills File, Size, CDC and CDCSize.
func DecodeCommit(data []byte) (*Commit, error) { panic("unbuilt") }

// Slice is a base file and the instants of its logs.
type Slice struct {
	Base DataFile
	Logs []lakefmt.Instant
}

// EncodeCompactionPlan returns a .compaction.requested file. Equal input gives equal bytes.
func EncodeCompactionPlan(slices []Slice) []byte { panic("unbuilt") }

// EncodeClean returns a completed clean. Equal input gives equal bytes.
func EncodeClean(instant, earliestToRetain, lastCommit lakefmt.Instant, deleted []DataFile) []byte {
	panic("unbuilt")
}
