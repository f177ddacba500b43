package timeline

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// HistoryFile is one file of the archived timeline.
type HistoryFile struct {
	First    lakefmt.Instant `json:"first"`
	Last     lakefmt.Instant `json:"last"`
	Size     int64           `json:"size"`
	Checksum uint32          `json:"checksum"`
}

const (
	historySuffix  = "_0.parquet"
	manifestPrefix = HistoryFolder + "manifest_"
)

// Key is the file's place in the table's folder.
func (f HistoryFile) Key() string { return HistoryFolder + f.name() }

func (f HistoryFile) name() string { return f.First.String() + "_" + f.Last.String() + historySuffix }

// ParseHistoryFile accepts exactly the keys that HistoryFile.Key gives. Size and Checksum are zero.
func ParseHistoryFile(key string) (HistoryFile, bool) {
	first, last, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(key, HistoryFolder), historySuffix), "_")
	var f HistoryFile
	f.First, _ = lakefmt.ParseInstant(first)
	f.Last, _ = lakefmt.ParseInstant(last)
	if f.Key() != key {
		return HistoryFile{}, false
	}
	return f, true
}

// Archived is a completed instant with its timeline files' bytes, which may be nil.
type Archived struct {
	TimelineFile
	Metadata, Plan []byte
}

type historyRow struct {
	Requested string `parquet:"instantTime,optional"`
	Completed string `parquet:"completionTime,optional"`
	Action    string `parquet:"action,optional"`
	Metadata  []byte `parquet:"metadata,optional"`
	Plan      []byte `parquet:"plan,optional"`
	Version   int32  `parquet:"version"`
}

const historyRecord = "HoodieLSMTimelineInstant"

// Java's readers refuse parquet-go's default page version and string encoding.
var historyOptions = []parquet.WriterOption{
	parquet.NewSchema(historyRecord, parquet.SchemaOf(historyRow{})),
	parquet.DataPageVersion(1),
	parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
	parquet.Compression(&parquet.Snappy),
	parquet.WriteBufferSize(0),
	parquet.SkipPageBounds("metadata"),
	parquet.SkipPageBounds("plan"),
	parquet.KeyValueMetadata("parquet.avro.schema", schemaText("history")),
}

// EncodeHistory returns a history file of instants in requested order.
func EncodeHistory(instants []Archived) ([]byte, error) {
	rows := make([]historyRow, len(instants))
	for i, a := range instants {
		rows[i] = historyRow{a.Requested.String(), a.Completed.String(), string(a.Action), a.Metadata, a.Plan, 1}
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, historyOptions...); err != nil {
		return nil, fmt.Errorf("encode timeline history: %w", err)
	}
	return file.Bytes(), nil
}

// Manifest returns the manifest of a given number. Readers take the highest, as there is no _version_.
func Manifest(number uint64, files []HistoryFile) (key string, body []byte) {
	entries := make([]string, len(files))
	for i, f := range files {
		entries[i] = fmt.Sprintf(`{"fileName":%q,"fileLen":%d}`, f.name(), f.Size)
	}
	return manifestKey(number), []byte(`{"files":[` + strings.Join(entries, ",") + `]}`)
}

func manifestKey(number uint64) string { return manifestPrefix + strconv.FormatUint(number, 10) }

// ParseManifest returns the number in a manifest's key.
func ParseManifest(key string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimPrefix(key, manifestPrefix), 10, 64)
	if err != nil || manifestKey(number) != key {
		return 0, false
	}
	return number, true
}
