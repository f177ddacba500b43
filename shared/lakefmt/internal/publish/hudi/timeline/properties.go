package timeline

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

const fixedProperties = `hoodie.table.version=8
hoodie.table.initial.version=8
hoodie.timeline.layout.version=2
hoodie.timeline.path=timeline
hoodie.timeline.history.path=history
hoodie.table.timeline.timezone=UTC
hoodie.table.base.file.format=PARQUET
hoodie.populate.meta.fields=true
hoodie.record.merge.mode=COMMIT_TIME_ORDERING
hoodie.record.merge.strategy.id=ce9acb64-bde0-424c-9b91-f6ebba25356d
hoodie.compaction.payload.class=org.apache.hudi.common.model.OverwriteWithLatestAvroPayload
hoodie.datasource.write.hive_style_partitioning=true
hoodie.datasource.write.partitionpath.urlencode=true
hoodie.datasource.write.drop.partition.columns=false
hoodie.table.cdc.enabled=true
hoodie.table.cdc.supplemental.logging.mode=DATA_BEFORE_AFTER
`

// Properties returns hoodie.properties. key and partition are Hudi field names. It declares
// DATA_BEFORE_AFTER whatever the logging mode, because that is the form of every cdc file written.
func Properties(name string, layout *groupfile.Layout, tableType lakefmt.TableType, key, partition []string) []byte {
	const database = "default"
	text := fmt.Appendf(nil, "hoodie.database.name=%s\nhoodie.table.name=%s\nhoodie.table.checksum=%d\nhoodie.table.type=%s\n%s",
		database, name, crc32.ChecksumIEEE([]byte(database+"."+name)),
		strings.ToUpper(string(cmp.Or(tableType, lakefmt.MergeOnRead))), fixedProperties)
	generator := "NON_PARTITION"
	if len(partition) > 0 {
		text = fmt.Appendf(text, "hoodie.table.partition.fields=%s\n", strings.Join(partition, ","))
		generator = "COMPLEX"
		if len(key) <= 1 && len(partition) == 1 {
			generator = "SIMPLE"
		}
	}
	// With no such fields, Hudi takes the record keys for generated ones.
	if len(key) > 0 {
		text = fmt.Appendf(text, "hoodie.table.recordkey.fields=%s\n", strings.Join(key, ","))
	}
	return fmt.Appendf(text, "hoodie.table.keygenerator.type=%s\nhoodie.table.create.schema=%s\n", generator, layout.RowSchema())
}

// PartitionMeta returns the object that makes a partition visible to Spark.
func PartitionMeta(partition string, first lakefmt.Instant) (key string, body []byte) {
	key, depth := ".hoodie_partition_metadata", 0
	if partition != "" {
		key, depth = partition+"/"+key, 1+strings.Count(partition, "/")
	}
	return key, fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", first, depth)
}

// IsPartitionMeta reports whether PartitionMeta gives body for some instant.
func IsPartitionMeta(partition string, body []byte) bool {
	line, _, _ := strings.Cut(string(body), "\n")
	first, _ := lakefmt.ParseInstant(strings.TrimPrefix(line, "commitTime="))
	_, want := PartitionMeta(partition, first)
	return string(body) == string(want)
}
