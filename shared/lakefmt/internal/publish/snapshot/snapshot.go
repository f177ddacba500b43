// Package snapshot makes and reads what Iceberg and Delta share: for each file group, the mask of its base file and its patch file.
//
// A group that no log has touched since the last snapshot costs nothing. For a touched one, the new patch is the
// old one merged with the new logs, and the new mask is the old one plus the positions of the keys that the old patch lacks.
package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Details describes the files of one part. A snapshot stores those of its new parts as one frame of JSON.
type Details struct {
	Group uint64     `json:"group"`
	Base  *view.File `json:"base,omitempty"`
	Mask  *view.Mask `json:"mask,omitempty"`
	Patch *view.File `json:"patch,omitempty"`
	// Positions is the mask's frame. As stored, it counts from the end of the frame of details.
	Positions blob.Ref `json:"positions,omitzero"`
}

// Rows counts those that a reader sees.
func (d *Details) Rows() (n int64) {
	if d.Base != nil {
		n += d.Base.Rows
	}
	if d.Mask != nil {
		n -= d.Mask.Rows
	}
	if d.Patch != nil {
		n += d.Patch.Rows
	}
	return n
}

// Reader reads the snapshots that one state keeps. It is safe for concurrent use.
type Reader struct {
	Blobs *blob.Store
	State *state.State
}

// Details returns those of some parts, in their order. They must not be changed.
func (r Reader) Details(ctx context.Context, parts []*state.Part) ([]*Details, error) {
	var refs []blob.Ref
	places := map[blob.Ref]int{}
	for _, p := range parts {
		if _, known := places[p.Details]; !known {
			places[p.Details], refs = len(refs), append(refs, p.Details)
		}
	}
	frames := make([]map[uint64]*Details, len(refs))
	err := stream.Parallel(ctx, len(refs), blob.Requests, func(ctx context.Context, i int) (err error) {
		frames[i], err = r.frame(ctx, refs[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	all := make([]*Details, len(parts))
	for i, p := range parts {
		if all[i] = frames[places[p.Details]][p.Group]; all[i] == nil {
			return nil, blob.Damaged(p.Details.Object, errors.New("it lacks a file group of its snapshot"))
		}
	}
	return all, nil
}

func (r Reader) frame(ctx context.Context, ref blob.Ref) (map[uint64]*Details, error) {
	if byGroup, ok := r.Blobs.Cached(ref.Object, ref.Offset).(map[uint64]*Details); ok {
		return byGroup, nil
	}
	var list []*Details
	if err := r.Blobs.OpenJSON(ctx, ref, &list); err != nil {
		return nil, err
	}
	byGroup, size := map[uint64]*Details{}, int64(0)
	for _, d := range list {
		size += d.Base.Footprint() + d.Patch.Footprint()
		d.Positions, byGroup[d.Group] = ref.Slice(ref.Length+d.Positions.Offset, d.Positions.Length), d
	}
	r.Blobs.Keep(ref.Object, ref.Offset, byGroup, size)
	return byGroup, nil
}

// Positions returns the rows of a part's mask, rising.
func (r Reader) Positions(ctx context.Context, d *Details) ([]int64, error) {
	if d == nil || d.Mask == nil {
		return nil, nil
	}
	payload, err := r.Blobs.Open(ctx, d.Positions)
	if err != nil {
		return nil, err
	}
	positions, fields, at := make([]int64, 0, len(payload)), frame.NewFields(payload), int64(0)
	for fields.More() {
		at += int64(fields.Uint())
		positions = append(positions, at)
	}
	if err = fields.Err(); err == nil && int64(len(positions)) != d.Mask.Rows {
		err = errors.New("a mask has another number of rows than its snapshot says")
	}
	return positions, blob.Damaged(d.Positions.Object, err)
}

func encodePositions(positions []int64) []byte {
	payload, at := make([]byte, 0, len(positions)), int64(0)
	for _, position := range positions {
		payload, at = binary.AppendUvarint(payload, uint64(position-at)), position
	}
	return frame.Append(nil, frame.Small, payload)
}

// smallPatch is the size up to which a patch file is read in one piece, and cached for the next snapshot.
const smallPatch = 256 << 10

// Patch streams the rows of a part's patch file, in a later schema.
func (r Reader) Patch(ctx context.Context, p *state.Part, d *Details, to int) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		if d == nil || d.Patch == nil {
			return nil
		}
		rows, err := r.open(ctx, d.Patch, p.Schema)
		if err != nil {
			return err
		}
		converter := r.State.Converter(p.Schema, to)
		var converted groupfile.Record
		for record, err := range rows {
			if err != nil {
				return blob.ReadFailure(d.Patch.Key, err)
			}
			converted = *record
			if converted.Row, err = converter.Convert(record.Row); err != nil {
				return blob.Damaged(d.Patch.Key, err)
			}
			if err := emit(&converted); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Reader) open(ctx context.Context, file *view.File, schema int) (records, error) {
	if file.Size <= smallPatch {
		data, err := r.Blobs.Read(ctx, blob.Ref{Object: file.Key, Length: file.Size})
		return basefile.Scan(data, r.State.Schemas[schema].Schema, nil, nil), err
	}
	x, err := r.index(ctx, file.Key, schema)
	if err != nil {
		return nil, err
	}
	read := func(ctx context.Context, offset, length int64) ([]byte, error) {
		return r.Blobs.GetRange(ctx, file.Key, offset, length)
	}
	return x.Scan(ctx, read, file.Size, nil, nil), nil
}

// index reads the head of a base file or a patch file, and shares it with the lookups of rows.
func (r Reader) index(ctx context.Context, key string, schema int) (*basefile.Index, error) {
	if x, ok := r.Blobs.Cached(key, 0).(*basefile.Index); ok {
		return x, nil
	}
	x, err := basefile.ReadIndex(ctx, r.Blobs, key, r.State.Schemas[schema].Schema)
	if err != nil {
		return nil, blob.ReadFailure(key, err)
	}
	r.Blobs.Keep(key, 0, x, x.Footprint())
	return x, nil
}

// Slice returns the slice that a part stands for, or false if the state does not keep that.
func (r Reader) Slice(p *state.Part) (state.Slice, bool) {
	g := r.State.Group(p.Group)
	if g == nil {
		return state.Slice{}, false
	}
	// The slice goes by the part's base file, not by its last log: a compaction that was
	// pending at the snapshot has since added a base file whose instant is before that log's.
	slice, _ := g.SliceAt(p.Base)
	slice.Open = state.Log{}
	slice.Logs = slices.DeleteFunc(slices.Clone(g.Logs), func(log state.Log) bool { return log.Instant <= p.Base || log.Instant > p.Log })
	return slice, slice.Base.Instant == p.Base
}
