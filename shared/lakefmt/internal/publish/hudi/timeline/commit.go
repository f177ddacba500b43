package timeline

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// WriteStat describes one data file of a commit.
type WriteStat struct {
	File groupfile.DataFile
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

var commitFile, replaceFile = newFileType("commit"), newFileType("replace")

// commitRecord is HoodieCommitMetadata, or with Replaced HoodieReplaceCommitMetadata.
// In this package's records, a field that a struct leaves out gets the schema's default.
type commitRecord struct {
	Stats     []entry[[]statRecord] `avro:"partitionToWriteStats"`
	Compacted *bool                 `avro:"compacted"`
	Extra     []entry[string]       `avro:"extraMetadata"`
	Version   *int                  `avro:"version"`
	Operation *string               `avro:"operationType"`
	Replaced  []entry[[]string]     `avro:"partitionToReplaceFileIds"`
}

// statRecord is HoodieWriteStat.
type statRecord struct {
	FileID       *string        `avro:"fileId"`
	Path         *string        `avro:"path"`
	Partition    *string        `avro:"partitionPath"`
	PrevCommit   *string        `avro:"prevCommit"`
	PrevBaseFile *string        `avro:"prevBaseFile"`
	Writes       *int64         `avro:"numWrites"`
	Inserts      *int64         `avro:"numInserts"`
	Updates      *int64         `avro:"numUpdateWrites"`
	Deletes      *int64         `avro:"numDeletes"`
	WriteBytes   *int64         `avro:"totalWriteBytes"`
	FileSize     *int64         `avro:"fileSizeInBytes"`
	LogVersion   *int           `avro:"logVersion"`
	LogOffset    *int64         `avro:"logOffset"`
	BaseFile     *string        `avro:"baseFile"`
	LogFiles     []string       `avro:"logFiles"`
	CDC          []entry[int64] `avro:"cdcStats"`
	unusedCounters
}

// unusedCounters are written as zeros, because Java fails on a null counter.
type unusedCounters struct {
	WriteErrors       *int64 `avro:"totalWriteErrors"`
	LogRecords        *int64 `avro:"totalLogRecords"`
	LogFileCount      *int64 `avro:"totalLogFiles"`
	RecordsCompacted  *int64 `avro:"totalUpdatedRecordsCompacted"`
	LogBlocks         *int64 `avro:"totalLogBlocks"`
	CorruptLogBlocks  *int64 `avro:"totalCorruptLogBlock"`
	RollbackBlocks    *int64 `avro:"totalRollbackBlocks"`
	LogFilesCompacted *int64 `avro:"totalLogFilesCompacted"`
	LogReadTime       *int64 `avro:"totalLogReadTimeMs"`
	LogSizeCompacted  *int64 `avro:"totalLogSizeCompacted"`
	NumUpdates        *int64 `avro:"numUpdates"`
}

var (
	zero         = new(int64)
	zeroCounters = unusedCounters{zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero}
)

// EncodeCommit returns a completed timeline file. Equal input gives equal bytes.
func EncodeCommit(l *groupfile.Layout, action Action, c *Commit) []byte {
	stats := map[string][]statRecord{}
	for i := range c.Stats {
		stat := &c.Stats[i]
		stats[stat.File.Partition] = append(stats[stat.File.Partition], newStatRecord(stat))
	}
	record := &commitRecord{
		Stats: sortedEntries(stats), Compacted: new(c.Operation == "COMPACT"), Version: new(1), Operation: &c.Operation,
		// hudi-rs takes the table's schema from the newest commit, whatever its action.
		Extra: []entry[string]{{"schema", l.RowSchema()}},
	}
	if action != ActionReplace {
		return commitFile.encode(record)
	}
	record.Replaced = sortedEntries(c.Replaced)
	return replaceFile.encode(record)
}

func newStatRecord(s *WriteStat) statRecord {
	file := &s.File
	r := statRecord{
		FileID: &file.FileID, Path: new(file.Key()), Partition: &file.Partition, WriteBytes: &s.Size, FileSize: &s.Size,
		Writes: &s.Rows, Inserts: &s.Inserted, Updates: &s.Updated, Deletes: &s.Deleted, unusedCounters: zeroCounters,
	}
	if s.CDC != "" {
		r.CDC = []entry[int64]{{s.CDC, s.CDCSize}}
	}
	base := ""
	if s.Base != 0 {
		base = file.Sibling(s.Base, false).Name()
	}
	switch {
	case file.Log:
		r.PrevCommit, r.Writes, r.LogVersion, r.LogOffset = new(file.Instant.String()), new(s.Inserted+s.Updated), new(1), zero
		// Spark infers a log's changes against the files named here, not against a listing.
		r.BaseFile, r.LogFiles = &base, append(logNames(*file, s.Logs), file.Name())
	case s.Base != 0:
		r.PrevCommit, r.PrevBaseFile = new(s.Base.String()), &base
	default:
		r.PrevCommit = new("null")
	}
	return r
}

// logNames names logs in the same group as file. It never returns nil, and leaves space for one more.
func logNames(file groupfile.DataFile, logs []lakefmt.Instant) []string {
	names := make([]string, len(logs), len(logs)+1)
	for i, instant := range logs {
		names[i] = file.Sibling(instant, true).Name()
	}
	return names
}

// DecodeCommit reads what EncodeCommit wrote. Of each stat it fills File, Size, CDC and CDCSize.
// Stats come in the order of their partitions.
func DecodeCommit(data []byte) (*Commit, error) {
	var record commitRecord
	if err := decode(data, &record, commitFile, replaceFile); err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit metadata is damaged: %v", err)
	}
	c := &Commit{Operation: orZero(record.Operation)}
	for _, partition := range record.Stats {
		for _, r := range partition.Value {
			file, ok := groupfile.ParseDataFile(orZero(r.Path))
			if !ok || file.FileID != orZero(r.FileID) || file.Partition != partition.Key || file.Partition != orZero(r.Partition) {
				return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit metadata is damaged: %q is not a file of the group that lists it", orZero(r.Path))
			}
			stat := WriteStat{File: file, Size: orZero(r.FileSize)}
			for _, cdc := range r.CDC {
				stat.CDC, stat.CDCSize = cdc.Key, cdc.Value
			}
			c.Stats = append(c.Stats, stat)
		}
	}
	if record.Replaced != nil {
		c.Replaced = map[string][]string{}
	}
	for _, partition := range record.Replaced {
		c.Replaced[partition.Key] = partition.Value
	}
	return c, nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
