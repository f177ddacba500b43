package delta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// action is a line of a commit, or a row of a checkpoint. It has one member.
type action struct {
	Info     *commitInfo `json:"commitInfo,omitempty" parquet:"-"`
	Protocol *protocol   `json:"protocol,omitempty" parquet:"protocol,optional"`
	Metadata *metadata   `json:"metaData,omitempty" parquet:"metaData,optional"`
	Remove   *remove     `json:"remove,omitempty" parquet:"-"`
	Add      *add        `json:"add,omitempty" parquet:"add,optional"`
	Changes  *changeFile `json:"cdc,omitempty" parquet:"-"`
}

type commitInfo struct {
	Time       int64             `json:"timestamp"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"operationParameters"`
	Engine     string            `json:"engineInfo"`
}

type protocol struct {
	Reader         int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	Writer         int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures" parquet:"readerFeatures,list"`
	WriterFeatures []string `json:"writerFeatures" parquet:"writerFeatures,list"`
}

type metadata struct {
	ID            string            `json:"id" parquet:"id"`
	Format        fileFormat        `json:"format" parquet:"format"`
	Schema        string            `json:"schemaString" parquet:"schemaString"`
	Partitions    []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration map[string]string `json:"configuration" parquet:"configuration"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

type add struct {
	Path       string            `json:"path" parquet:"path"`
	Partition  map[string]string `json:"partitionValues" parquet:"partitionValues"`
	Size       int64             `json:"size" parquet:"size"`
	Modified   int64             `json:"modificationTime" parquet:"modificationTime"`
	DataChange bool              `json:"dataChange" parquet:"dataChange"`
	Stats      string            `json:"stats" parquet:"stats,optional"`
	Vector     *vector           `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
}

// remove must name the vector too, since a file with another vector counts as another file.
type remove struct {
	Path       string   `json:"path"`
	Time       int64    `json:"deletionTimestamp"`
	DataChange bool     `json:"dataChange"`
	Extended   bool     `json:"extendedFileMetadata"`
	Partition  struct{} `json:"partitionValues"`
	Size       int64    `json:"size"`
	Vector     *vector  `json:"deletionVector,omitempty"`
}

type changeFile struct {
	Path       string   `json:"path"`
	Partition  struct{} `json:"partitionValues"`
	Size       int64    `json:"size"`
	DataChange bool     `json:"dataChange"`
}

// guardFeature is a writer feature that no other engine knows, so all refuse to write
// to the table or to vacuum it. A vacuum would delete Hudi's logs, which we do not list.
const guardFeature = "cdclakeIsTheOnlyWriter"

var ourProtocol = &protocol{3, 7, []string{"deletionVectors"}, []string{"deletionVectors", "changeDataFeed", "checkConstraints", guardFeature}}

// guardConstraint calls no known function, so it stops a write while that is planned. Spark looks at
// the features only when it commits, and would leave its data files among Hudi's.
const guardConstraint = "cdclake_is_the_only_writer()"

func newMetadata(table uint64, v *view.Version) *metadata {
	m := &metadata{
		ID: uuid.UUID(view.Identifier(table, v.Since)).String(), Format: fileFormat{"parquet", map[string]string{}},
		Schema: schemaText(v.Schema), Partitions: []string{}, Configuration: map[string]string{"delta.constraints.read_only": guardConstraint},
	}
	if hasFeed(v) {
		m.Configuration["delta.enableChangeDataFeed"] = "true"
	}
	return m
}

// hasFeed is false for a table with a column that Delta's feed would add, since no reader could tell them apart.
func hasFeed(v *view.Version) bool {
	return v.Feed && !slices.ContainsFunc(v.Schema.Columns, func(c schema.Column) bool {
		return slices.Contains([]string{changeTypeField, "_commit_version", "_commit_timestamp"}, strings.ToLower(c.Field))
	})
}

var scalarNames = map[schema.Kind]string{
	schema.Bool: "boolean", schema.Int32: "integer", schema.Int64: "long", schema.Float32: "float", schema.Float64: "double",
	schema.String: "string", schema.Bytes: "binary", schema.Date: "date", schema.Timestamp: "timestamp",
}

func schemaText(s *schema.Schema) string {
	fields := []any{}
	for _, c := range s.Columns {
		if c.Type.Kind != schema.Unknown {
			fields = append(fields, map[string]any{"name": c.Field, "type": typeOf(groupfile.StoredType(c.Type)), "nullable": true, "metadata": struct{}{}})
		}
	}
	return jsonText(map[string]any{"type": "struct", "fields": fields})
}

func typeOf(t schema.Type) any {
	switch t.Kind {
	case schema.List:
		return map[string]any{"type": "array", "elementType": typeOf(*t.Elem), "containsNull": true}
	case schema.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	default:
		return scalarNames[t.Kind]
	}
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // It is given only strings and finite numbers.
	return string(text)
}

func newAdd(v *view.Version, f *view.File, vector *vector) *add {
	return &add{Path: pathOf(f.Key), Partition: map[string]string{}, Size: f.Size, Modified: int64(v.Time), Stats: statsText(v.Schema, f), Vector: vector}
}
