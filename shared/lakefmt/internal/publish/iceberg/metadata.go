package iceberg

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// metadata is a table metadata file. A snapshot's id is its sequence number.
type metadata struct {
	FormatVersion   int               `json:"format-version"`
	UUID            string            `json:"table-uuid"`
	Location        string            `json:"location"`
	LastSequence    int64             `json:"last-sequence-number"`
	LastUpdated     int64             `json:"last-updated-ms"`
	LastColumnID    int32             `json:"last-column-id"`
	SchemaID        int               `json:"current-schema-id"`
	Schemas         []structType      `json:"schemas"`
	SpecID          int               `json:"default-spec-id"`
	Specs           json.RawMessage   `json:"partition-specs"`
	LastPartitionID int               `json:"last-partition-id"`
	SortOrderID     int               `json:"default-sort-order-id"`
	SortOrders      json.RawMessage   `json:"sort-orders"`
	Properties      map[string]string `json:"properties"`
	SnapshotID      int64             `json:"current-snapshot-id"`
	Refs            map[string]ref    `json:"refs"`
	Snapshots       []snapshot        `json:"snapshots"`
	Log             []logEntry        `json:"snapshot-log"`
}

type ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

type snapshot struct {
	ID       int64   `json:"snapshot-id"`
	Parent   int64   `json:"parent-snapshot-id,omitempty"`
	Sequence int64   `json:"sequence-number"`
	Time     int64   `json:"timestamp-ms"`
	Summary  summary `json:"summary"`
	List     string  `json:"manifest-list"`
	SchemaID int     `json:"schema-id"`
}

type summary struct {
	Operation string `json:"operation"`
	Instant   string `json:"cdclake.instant"`
}

type logEntry struct {
	SnapshotID int64 `json:"snapshot-id"`
	Time       int64 `json:"timestamp-ms"`
}

// noPartitionField is one below the id of a table's first partition field.
const noPartitionField = 999

func newMetadata(job *view.Job) *metadata {
	m := &metadata{
		FormatVersion: 2, UUID: uuid.UUID(view.Identifier(job.TableID, job.Since)).String(), Location: pathOf(&job.Version, Folder),
		LastSequence: job.Sequence, LastUpdated: int64(job.Time), LastColumnID: basefile.MetaFieldID(len(metaFields) - 1), SchemaID: job.SchemaID,
		Specs: []byte(`[{"spec-id":0,"fields":[]}]`), LastPartitionID: noPartitionField, SortOrders: []byte(`[{"order-id":0,"fields":[]}]`),
		// Without gc.enabled, engines would delete Hudi's base files when they expire snapshots or drop the table.
		Properties: map[string]string{"schema.name-mapping.default": nameMapping(job.Schema), "gc.enabled": "false"},
		SnapshotID: job.Sequence, Refs: map[string]ref{"main": {job.Sequence, "branch"}},
	}
	var parent int64
	for _, v := range reachable(job) {
		if !slices.ContainsFunc(m.Schemas, func(s structType) bool { return s.ID == v.SchemaID }) {
			m.Schemas = append(m.Schemas, newSchema(v))
		}
		m.Snapshots = append(m.Snapshots, snapshot{
			ID: v.Sequence, Parent: parent, Sequence: v.Sequence, Time: int64(v.Time), SchemaID: v.SchemaID,
			Summary: summary{"overwrite", v.Instant.String()}, List: pathOf(v, listKey(job.TableID, v.Number)),
		})
		m.Log = append(m.Log, logEntry{v.Sequence, int64(v.Time)})
		parent = v.Sequence
	}
	return m
}

// reachable returns the versions that time travel may go to. It ends at a move of the table, and at a change
// of a column's type or field, since readers decode an old snapshot by the present types and name mapping.
func reachable(job *view.Job) []*view.Version {
	for i, v := range slices.Backward(job.History) {
		if v.Location != job.Location || !state.Extends(job.Schema, v.Schema) {
			return job.History[i+1:]
		}
	}
	return job.History
}

// current returns the snapshot that readers get, or a zero one.
func (m *metadata) current() snapshot {
	if i := slices.IndexFunc(m.Snapshots, func(s snapshot) bool { return s.ID == m.SnapshotID }); i >= 0 {
		return m.Snapshots[i]
	}
	return snapshot{}
}

// readMetadata fails with ErrConflict if another writer has taken the version's number.
func readMetadata(ctx context.Context, store view.Reader, v view.Version) (*metadata, error) {
	key := MetadataKey(v.Number)
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, blob.ReadFailure(key, err)
	}
	m := &metadata{}
	if err := json.Unmarshal(body, m); err != nil {
		return nil, blob.Damaged(key, err)
	}
	if s := m.current(); s.ID == 0 || s.ID != v.Sequence || s.Time != int64(v.Time) {
		return nil, &view.ForeignError{Format: lakefmt.Iceberg, Key: key}
	}
	return m, nil
}
