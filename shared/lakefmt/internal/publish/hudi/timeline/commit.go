package timeline

import (
	"bytes"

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

var (
	writeStatSchema = model("HoodieWriteStat",
		optional(avroString, "fileId", "path", "prevCommit"),
		optional(avroLong, "numWrites", "numDeletes", "numUpdateWrites", "totalWriteBytes", "totalWriteErrors"),
		optional(avroString, "partitionPath"),
		optional(avroLong, "totalLogRecords", "totalLogFiles", "totalUpdatedRecordsCompacted", "numInserts",
			"totalLogBlocks", "totalCorruptLogBlock", "totalRollbackBlocks", "fileSizeInBytes"),
		optional(avroInt, "logVersion"),
		optional(avroLong, "logOffset"),
		optional(avroString, "baseFile"),
		optional(arrayOf(avroString), "logFiles"),
		optional(mapOf(avroLong), "cdcStats"),
		optional(avroString, "prevBaseFile"),
		optional(avroLong, "minEventTime", "maxEventTime"),
		optional(model("HoodieRuntimeStats", optional(avroLong, "totalScanTime", "totalCreateTime", "totalUpsertTime")), "runtimeStats"),
		optional(avroLong, "totalLogFilesCompacted", "totalLogReadTimeMs", "totalLogSizeCompacted"),
		optional(avroString, "tempPath"),
		optional(avroLong, "numUpdates"))

	commitFields = optional(mapOf(arrayOf(writeStatSchema)), "partitionToWriteStats") + "," +
		optional(avroBoolean, "compacted") + "," + optional(mapOf(avroString), "extraMetadata") + "," +
		versionField + "," + optional(avroString, "operationType")

	commitContainer  = newContainer(model("HoodieCommitMetadata", commitFields))
	replaceContainer = newContainer(model("HoodieReplaceCommitMetadata", commitFields,
		optional(mapOf(arrayOf(avroString)), "partitionToReplaceFileIds")))

	// statTail holds the fields after prevBaseFile. Java wants zero, not null, for a counter.
	statTail = datum(nil).nulls(3).longs(0, 0, 0).nulls(1).longs(0)
)

// EncodeCommit returns a completed timeline file. Equal input gives equal bytes.
func EncodeCommit(l *groupfile.Layout, action Action, c *Commit) []byte {
	const statSize, nameSize = 384, 80
	size, partitions := 2*len(l.RowSchema()), map[string][]*WriteStat{}
	for i := range c.Stats {
		stat := &c.Stats[i]
		partitions[stat.File.Partition] = append(partitions[stat.File.Partition], stat)
		size += statSize + nameSize*len(stat.Logs)
	}
	d := appendMap(make(datum, 0, size).some(), partitions, func(d datum, _ string, stats []*WriteStat) datum {
		return d.items(len(stats), func(d datum, i int) datum { return d.writeStat(stats[i]) })
	})
	d = d.some().boolean(c.Operation == "COMPACT")
	// hudi-rs takes the table's schema from the newest commit, whatever its action.
	d = d.some().long(1).text("schema").text(l.RowSchema()).long(0)
	d = d.version(1).some().text(c.Operation)
	if action != ActionReplace {
		return commitContainer.seal(d)
	}
	return replaceContainer.seal(appendMap(d.some(), c.Replaced, func(d datum, _ string, ids []string) datum {
		return d.items(len(ids), func(d datum, i int) datum { return d.text(ids[i]) })
	}))
}

func (d datum) writeStat(s *WriteStat) datum {
	file, rewrite := s.File, !s.File.Log && s.Base != 0
	previous, writes := []byte("null"), s.Rows
	if file.Log {
		previous, writes = file.Instant.Append(nil), s.Inserted+s.Updated
	} else if rewrite {
		previous = s.Base.Append(nil)
	}
	d = d.some().text(file.FileID).some().text(file.Key()).some().bytes(previous)
	d = d.longs(writes, s.Deleted, s.Updated, s.Size, 0).some().text(file.Partition)
	d = d.longs(0, 0, 0, s.Inserted, 0, 0, 0, s.Size).logSlice(s)
	if s.CDC == "" {
		d = d.nulls(1)
	} else {
		d = d.some().long(1).text(s.CDC).long(s.CDCSize).long(0)
	}
	if rewrite {
		return append(d.some().name(file.Sibling(s.Base, false)), statTail...)
	}
	return append(d.nulls(1), statTail...)
}

// logSlice fills logVersion, logOffset, baseFile and logFiles. Spark infers a log's changes
// against the files named here, not against a listing.
func (d datum) logSlice(s *WriteStat) datum {
	if !s.File.Log {
		return d.nulls(4)
	}
	if d = d.longs(1, 0).some(); s.Base == 0 {
		d = d.text("")
	} else {
		d = d.name(s.File.Sibling(s.Base, false))
	}
	return d.some().items(len(s.Logs)+1, func(d datum, i int) datum {
		if i == len(s.Logs) {
			return d.name(s.File)
		}
		return d.name(s.File.Sibling(s.Logs[i], true))
	})
}

// DecodeCommit reads what EncodeCommit wrote. Of each stat it fills File, Size, CDC and CDCSize.
// Stats come in the order of their partitions.
func DecodeCommit(data []byte) (*Commit, error) {
	c, r := &Commit{}, commitContainer.open(data)
	if bytes.HasPrefix(data, replaceContainer) {
		c.Replaced, r = map[string][]string{}, replaceContainer.open(data)
	}
	r.check(r.some())
	r.items(func() {
		partition := string(r.bytes())
		r.items(func() { c.Stats = append(c.Stats, r.writeStat(partition)) })
	})
	r.check(r.some() && len(r.take(1)) == 1 && r.some())
	r.items(func() { r.check(string(r.bytes()) == "schema" && len(r.bytes()) > 0) })
	r.expect(datum(nil).version(1))
	c.Operation = string(r.optionalBytes())
	if c.Replaced != nil {
		r.check(r.some())
		r.items(func() {
			partition := string(r.bytes())
			r.items(func() { c.Replaced[partition] = append(c.Replaced[partition], string(r.bytes())) })
		})
	}
	if !r.done() {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit metadata is damaged")
	}
	return c, nil
}

func (r *reader) writeStat(partition string) (s WriteStat) {
	skipLongs := func(n int) {
		for range n {
			r.optionalLong()
		}
	}
	id := r.optionalBytes()
	file, ok := groupfile.ParseDataFile(string(r.optionalBytes()))
	r.optionalBytes()
	skipLongs(5)
	r.check(ok && file.FileID == string(id) && file.Partition == partition && string(r.optionalBytes()) == partition)
	skipLongs(7)
	s.File, s.Size = file, r.optionalLong()
	skipLongs(2)
	r.optionalBytes()
	if r.some() {
		r.items(func() { r.bytes() })
	}
	if r.some() {
		r.items(func() { s.CDC, s.CDCSize = string(r.bytes()), r.long() })
	}
	r.optionalBytes()
	r.expect(statTail)
	return s
}
