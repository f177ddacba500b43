package delta

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

const (
	logFolder = "_delta_log/"
	hintKey   = logFolder + "_last_checkpoint"
	// vectorFolder is in the root, and has only letters, because Trino finds vectors nowhere else.
	vectorFolder = "dv"
	feedFolder   = blob.Private + "delta/"
)

// Names take a view's number. Delta's versions count from zero, so each is one less.

func commitKey(number int64) string { return fmt.Sprintf("%s%020d.json", logFolder, number-1) }

func checkpointKey(number int64) string {
	return fmt.Sprintf("%s%020d.checkpoint.parquet", logFolder, number-1)
}

func feedKey(job *view.Job, part int) string {
	return fmt.Sprintf("%s%020d-%016x-%d.parquet", feedFolder, job.Number-1, job.TableID, part)
}

// vectorKey takes the table's ID and the number of the version that wrote the file.
func vectorKey(id uuid.UUID) string {
	return fmt.Sprintf("%s/deletion_vector_%s.bin", vectorFolder, id)
}

type kind int

const (
	foreign kind = iota
	logFile
	feedFile
	vectorFile
)

var (
	logName    = regexp.MustCompile(`^_delta_log/(\d{20})\.(?:json|checkpoint\.parquet)$`)
	feedName   = regexp.MustCompile(`^` + regexp.QuoteMeta(feedFolder) + `(\d{20})-[0-9a-f]{16}-\d+\.parquet$`)
	vectorName = regexp.MustCompile(`^dv/deletion_vector_([0-9a-f-]{36})\.bin$`)
)

// writtenBy returns the number of the version that wrote an object.
func writtenBy(key string) (int64, kind) {
	if match := vectorName.FindStringSubmatch(key); match != nil {
		if id, err := uuid.Parse(match[1]); err == nil && int64(binary.BigEndian.Uint64(id[8:])) > 0 {
			return int64(binary.BigEndian.Uint64(id[8:])), vectorFile
		}
	}
	k, match := logFile, logName.FindStringSubmatch(key)
	if match == nil {
		k, match = feedFile, feedName.FindStringSubmatch(key)
	}
	if match != nil {
		if version, err := strconv.ParseInt(match[1], 10, 63); err == nil {
			return version + 1, k
		}
	}
	return 0, foreign
}

// Owns implements [view.Format].
func (Format) Owns(key string) bool {
	_, k := writtenBy(key)
	return k != foreign || key == hintKey
}

// pathOf returns a key as a relative URI. A partition's folder may have escapes of Hudi's, which are escaped once more.
func pathOf(key string) string {
	segments := strings.Split(key, "/")
	for i := range segments {
		segments[i] = strings.ReplaceAll(url.PathEscape(segments[i]), ":", "%3A")
	}
	return strings.Join(segments, "/")
}
