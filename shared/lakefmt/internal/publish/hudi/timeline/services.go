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

var compactionFile, cleanFile = newFileType("compaction"), newFileType("clean")

// bareNames is the version of a plan or a clean in which paths are bare file names.
const bareNames = 2

// planRecord is HoodieCompactionPlan.
type planRecord struct {
	Operations       []operationRecord `avro:"operations"`
	Version          *int              `avro:"version"`
	PreserveMetadata *bool             `avro:"preserveHoodieMetadata"`
}

type operationRecord struct {
	BaseInstant *string          `avro:"baseInstantTime"`
	Logs        []string         `avro:"deltaFilePaths"`
	Base        *string          `avro:"dataFilePath"`
	FileID      *string          `avro:"fileId"`
	Partition   *string          `avro:"partitionPath"`
	Metrics     []entry[float64] `avro:"metrics"`
}

// EncodeCompactionPlan returns a .compaction.requested file. Equal input gives equal bytes.
func EncodeCompactionPlan(slices []Slice) []byte {
	operations := make([]operationRecord, len(slices))
	for i := range slices {
		base := &slices[i].Base
		operations[i] = operationRecord{
			BaseInstant: new(base.Instant.String()), Logs: logNames(*base, slices[i].Logs), Base: new(base.Name()),
			FileID: &base.FileID, Partition: &base.Partition, Metrics: []entry[float64]{},
		}
	}
	return compactionFile.encode(&planRecord{Operations: operations, Version: new(bareNames), PreserveMetadata: new(false)})
}

// cleanRecord is HoodieCleanMetadata.
type cleanRecord struct {
	Start            string                    `avro:"startCleanTime"`
	Millis           int64                     `avro:"timeTakenInMillis"`
	FilesDeleted     int                       `avro:"totalFilesDeleted"`
	EarliestToRetain string                    `avro:"earliestCommitToRetain"`
	LastCommit       string                    `avro:"lastCompletedCommitTimestamp"`
	Partitions       []entry[cleanedPartition] `avro:"partitionMetadata"`
	Version          *int                      `avro:"version"`
}

type cleanedPartition struct {
	Path             string   `avro:"partitionPath"`
	Policy           string   `avro:"policy"`
	Planned          []string `avro:"deletePathPatterns"`
	Deleted          []string `avro:"successDeleteFiles"`
	Failed           []string `avro:"failedDeleteFiles"`
	PartitionDeleted *bool    `avro:"isPartitionDeleted"`
}

// EncodeClean returns a completed clean. Equal input gives equal bytes.
func EncodeClean(instant, earliestToRetain, lastCommit lakefmt.Instant, deleted []groupfile.DataFile) []byte {
	partitions := map[string]cleanedPartition{}
	for _, file := range deleted {
		p := partitions[file.Partition]
		p.Path, p.Policy, p.PartitionDeleted = file.Partition, "KEEP_LATEST_COMMITS", new(false)
		p.Planned, p.Deleted = append(p.Planned, file.Name()), append(p.Deleted, file.Name())
		partitions[file.Partition] = p
	}
	return cleanFile.encode(&cleanRecord{
		Start: instant.String(), FilesDeleted: len(deleted), EarliestToRetain: earliestToRetain.String(), LastCommit: lastCommit.String(),
		Partitions: sortedEntries(partitions), Version: new(bareNames),
	})
}
