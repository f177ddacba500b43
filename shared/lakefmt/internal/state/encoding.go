package state

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// storedEntry is an entry as JSON. A member names its kind, and an entry with none of those is an Ingest.
type storedEntry struct {
	Header
	// Published is the one cursor of format 1.
	Published lakefmt.Version `json:"published,omitempty"`

	Ingest
	Holds     Holds          `json:"holds,omitempty"`
	Reserve   *Reservation   `json:"reserve,omitempty"`
	Publish   *Publish       `json:"publish,omitempty"`
	Snapshot  *NewSnapshot   `json:"snapshot,omitempty"`
	Plan      CompactionPlan `json:"plan,omitempty"`
	Compacted *Compacted     `json:"compacted,omitempty"`
	Rewrite   *Rewrite       `json:"rewrite,omitempty"`
	Rebuild   *Rebuild       `json:"rebuild,omitempty"`
	Cluster   *Cluster       `json:"cluster,omitempty"`
	Merge     *Merge         `json:"merge,omitempty"`
	Pack      *Pack          `json:"pack,omitempty"`
	Clean     *Clean         `json:"clean,omitempty"`
	Archive   *Archive       `json:"archive,omitempty"`
	Revision  *Revision      `json:"revision,omitempty"`
	Fence     Fence          `json:"fence,omitempty"`
}

// Encode returns the entry as JSON.
func (e *Entry) Encode() ([]byte, error) {
	stored := storedEntry{Header: e.Header}
	if e.Format == 1 {
		stored.Published, stored.Cursors, stored.Checkpoint = e.Cursors[Primary], nil, 0
	}
	switch body := e.Body.(type) {
	case *Ingest:
		stored.Ingest = *body
	case Holds:
		stored.Holds = body
	case *Reservation:
		stored.Reserve = body
	case *Publish:
		stored.Publish = body
	case *NewSnapshot:
		stored.Snapshot = body
	case CompactionPlan:
		stored.Plan = body
	case *Compacted:
		stored.Compacted = body
	case *Rewrite:
		stored.Rewrite = body
	case *Rebuild:
		stored.Rebuild = body
	case *Cluster:
		stored.Cluster = body
	case *Merge:
		stored.Merge = body
	case *Pack:
		stored.Pack = body
	case *Clean:
		stored.Clean = body
	case *Archive:
		stored.Archive = body
	case *Revision:
		stored.Revision = body
	case Fence:
		stored.Fence = body
	}
	return json.Marshal(&stored)
}

func (e *storedEntry) body() Body {
	switch {
	case e.Holds != nil:
		return e.Holds
	case e.Reserve != nil:
		return e.Reserve
	case e.Publish != nil:
		return e.Publish
	case e.Snapshot != nil:
		return e.Snapshot
	case e.Plan != nil:
		return e.Plan
	case e.Compacted != nil:
		return e.Compacted
	case e.Rewrite != nil:
		return e.Rewrite
	case e.Rebuild != nil:
		return e.Rebuild
	case e.Cluster != nil:
		return e.Cluster
	case e.Merge != nil:
		return e.Merge
	case e.Pack != nil:
		return e.Pack
	case e.Clean != nil:
		return e.Clean
	case e.Archive != nil:
		return e.Archive
	case e.Revision != nil:
		return e.Revision
	case e.Fence != 0:
		return e.Fence
	}
	return &e.Ingest
}

// DecodeEntry reads the JSON of an entry, whose frame has the given format.
func DecodeEntry(format int, payload []byte) (*Entry, error) {
	stored, unknown, err := decode[storedEntry](payload)
	stored.Format, stored.unknown = format, unknown
	if format == 1 {
		stored.Cursors = Cursors{Primary: stored.Published}
		publishAtOnce(stored.Config)
	}
	return &Entry{Header: stored.Header, Body: stored.body()}, err
}

// Decode reads the JSON of a checkpoint, whose frame has the given format.
func Decode(format int, payload []byte) (*State, error) {
	s, unknown, err := decode[State](payload)
	s.Format, s.unknown = format, unknown
	if format == 1 {
		publishAtOnce(s.Config)
	}
	return s, err
}

// decode reads what it knows, and describes the first member that it does not.
func decode[T any](payload []byte) (value *T, unknown string, _ error) {
	value = new(T)
	strict := json.NewDecoder(bytes.NewReader(payload))
	strict.DisallowUnknownFields()
	refusal := strict.Decode(value)
	if refusal == nil {
		return value, "", nil
	}
	value = new(T)
	return value, strings.TrimPrefix(refusal.Error(), "json: "), json.Unmarshal(payload, value)
}
