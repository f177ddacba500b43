package timeline

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// Slice is a base file and the instants of its logs.
type Slice struct {
	Base groupfile.DataFile
	Logs []lakefmt.Instant
}

var compactionContainer = newContainer(model("HoodieCompactionPlan",
	optional(arrayOf(model("HoodieCompactionOperation",
		required(nullable(avroString), "baseInstantTime"),
		optional(arrayOf(avroString), "deltaFilePaths"),
		optional(avroString, "dataFilePath"),
		required(nullable(avroString), "fileId"),
		optional(avroString, "partitionPath"),
		optional(mapOf(avroDouble), "metrics"),
		optional(avroString, "bootstrapFilePath"))), "operations"),
	optional(mapOf(avroString), "extraMetadata"),
	versionField,
	optional(model("HoodieCompactionStrategy",
		optional(avroString, "compactorClassName"), optional(mapOf(avroString), "strategyParams"), versionField), "strategy"),
	`{"name":"preserveHoodieMetadata","type":["boolean","null"],"default":false}`,
	optional(arrayOf(avroString), "missingSchedulePartitions")))

// In version 2 of a plan or a clean, paths are bare names.
const bareNames = 2

// EncodeCompactionPlan returns a .compaction.requested file. Equal input gives equal bytes.
func EncodeCompactionPlan(slices []Slice) []byte {
	d := datum(nil).some().items(len(slices), func(d datum, i int) datum {
		base, logs := slices[i].Base, slices[i].Logs
		d = d.some().bytes(base.Instant.Append(nil))
		d = d.some().items(len(logs), func(d datum, i int) datum { return d.name(base.Sibling(logs[i], true)) })
		return d.some().name(base).some().text(base.FileID).some().text(base.Partition).some().long(0).nulls(1)
	})
	return compactionContainer.seal(d.nulls(1).version(bareNames).nulls(1).long(0).boolean(false).nulls(1))
}

var cleanContainer = newContainer(model("HoodieCleanMetadata",
	required(avroString, "startCleanTime"),
	required(avroLong, "timeTakenInMillis"),
	required(avroInt, "totalFilesDeleted"),
	required(avroString, "earliestCommitToRetain"),
	required(avroString+`,"default":""`, "lastCompletedCommitTimestamp"),
	required(mapOf(model("HoodieCleanPartitionMetadata",
		required(avroString, "partitionPath", "policy"),
		required(arrayOf(avroString), "deletePathPatterns", "successDeleteFiles", "failedDeleteFiles"),
		optional(avroBoolean, "isPartitionDeleted"))), "partitionMetadata"),
	versionField,
	optional(mapOf(`"HoodieCleanPartitionMetadata"`), "bootstrapPartitionMetadata"),
	optional(mapOf(avroString), "extraMetadata")))

// EncodeClean returns a completed clean. Equal input gives equal bytes.
func EncodeClean(instant, earliestToRetain, lastCommit lakefmt.Instant, deleted []groupfile.DataFile) []byte {
	partitions := map[string][]groupfile.DataFile{}
	for _, file := range deleted {
		partitions[file.Partition] = append(partitions[file.Partition], file)
	}
	d := datum(nil).text(instant.String()).long(0).long(int64(len(deleted)))
	d = d.text(earliestToRetain.String()).text(lastCommit.String())
	d = appendMap(d, partitions, func(d datum, partition string, files []groupfile.DataFile) datum {
		name := func(d datum, i int) datum { return d.name(files[i]) }
		d = d.text(partition).text("KEEP_LATEST_COMMITS")
		return d.items(len(files), name).items(len(files), name).long(0).some().boolean(false)
	})
	return cleanContainer.seal(d.version(bareNames).nulls(2))
}
