package iceberg

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

// Folder is the Iceberg table's location. It holds no data file, so a removal of orphans there can take none.
const Folder = blob.Private + "iceberg"

const hintKey = Folder + "/metadata/version-hint.text"

// MetadataKey names the file that makes a version visible.
func MetadataKey(number int64) string {
	return fmt.Sprintf("%s/metadata/v%d.metadata.json", Folder, number)
}

// Every other name starts with the version that wrote it, for the cleaner. The table's ID follows,
// because readers cache files by name, and another table may have had the folder.

func listKey(table uint64, number int64) string {
	return fmt.Sprintf("%s/metadata/%d-%016x-list.avro", Folder, number, table)
}

func manifestKey(job *view.Job, s shard) string {
	return fmt.Sprintf("%s/metadata/%d-%016x%s", Folder, job.Number, job.TableID, s.suffix())
}

func deletesKey(job *view.Job, group uint64) string {
	return fmt.Sprintf("%s/deletes/%d-%016x-%016x.parquet", Folder, job.Number, job.TableID, group)
}

var (
	metadataName = regexp.MustCompile(`^metadata/v(\d+)\.metadata\.json$`)
	listName     = regexp.MustCompile(`^metadata/(\d+)-[0-9a-f]{16}-list\.avro$`)
	manifestName = regexp.MustCompile(`^metadata/(\d+)-[0-9a-f]{16}-(?:data|deletes)-\d+of\d+\.avro$`)
	deletesName  = regexp.MustCompile(`^deletes/(\d+)-[0-9a-f]{16}-[0-9a-f]{16}\.parquet$`)
)

// writtenBy returns the version that wrote an object, and the pattern of its name. That is nil for any other key.
func writtenBy(key string) (number int64, kind *regexp.Regexp) {
	name, ok := strings.CutPrefix(key, Folder+"/")
	if !ok {
		return 0, nil
	}
	for _, kind := range []*regexp.Regexp{deletesName, manifestName, listName, metadataName} {
		if match := kind.FindStringSubmatch(name); match != nil {
			if number, err := strconv.ParseInt(match[1], 10, 64); err == nil {
				return number, kind
			}
		}
	}
	return 0, nil
}

// Owns implements [view.Format].
func (Format) Owns(key string) bool {
	_, kind := writtenBy(key)
	return kind != nil || key == hintKey
}

// pathOf returns an object's name in metadata, which is absolute and has no escapes.
func pathOf(v *view.Version, key string) string { return v.Location + "/" + key }

func keyOf(v *view.Version, path string) string { return strings.TrimPrefix(path, v.Location+"/") }
