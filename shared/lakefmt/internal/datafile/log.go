package datafile

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// part is some of a group's records that follow its base file: in memory, or else in commits that have no file yet.
type part struct {
	records []groupfile.Record
	commits []*state.Commit
	// instant, if set, is that of the file that the commits stand in for.
	instant lakefmt.Instant
}

// standIn is the part for a file that a pending range has yet to write.
func (r Reader) standIn(p *state.Publication) part {
	return part{commits: r.State.CommitsIn(p.Range.First, p.Range.Last), instant: p.Instant}
}

// logWeight is about what so many bytes of a log file take in memory, with their decoded records.
func logWeight(size int64) int64 { return 2 * size }

// readLog returns a whole log's records, in the schema that wrote it.
func (r Reader) readLog(ctx context.Context, g *state.Group, file state.File) (records []groupfile.Record, size int, err error) {
	data, err := r.Bytes(ctx, file)
	if err != nil {
		return nil, 0, err
	}
	records, err = groupfile.DecodeLog(nil, file.DataFile, data)
	if err == nil && !groupfile.HasChecksum(data) && changeset.Checksum(records) != g.Log(file.Instant).Checksum {
		err = errors.New("its records do not match the journal's checksum")
	}
	for i := range records {
		records[i].Instant = file.Instant
	}
	return records, len(data), blob.Damaged(file.StoredKey(), err)
}

// smallLog is a size below which one request for all of a log beats two for its parts.
const smallLog = 256 << 10

// directory returns nil for a log that is to be read whole: it is small, has no directory, or is not written yet.
func (r Reader) directory(ctx context.Context, g *state.Group, log state.Log) (*groupfile.Directory, error) {
	const headGuess, part = 16 << 10, 1
	if log.Size() < min(smallLog, account.From(ctx).Window()/16) {
		return nil, nil
	}
	file := r.State.LogFile(g, log.Instant)
	if d, ok := r.Blobs.Cached(file.Key(), part).(*groupfile.Directory); ok {
		return d, nil
	}
	head, err := r.readAt(ctx, file, 0, headGuess)
	if size := groupfile.HeadSize(head); err == nil && size > headGuess {
		head, err = r.readAt(ctx, file, 0, size)
	}
	if r.unwritten(file, err) != nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	d, err := groupfile.ReadDirectory(file.DataFile, head)
	if err == nil {
		r.Blobs.Keep(file.Key(), part, d, d.Footprint())
	}
	return d, blob.Damaged(file.StoredKey(), err)
}

// reading is one request: for some consecutive chunks of a log, or with none for all of it.
type reading struct {
	group  *state.Group
	log    state.Log
	chunks groupfile.Chunks
}

func (q reading) weight() int64 {
	if q.chunks == nil {
		return logWeight(q.log.Size())
	}
	return logWeight(q.chunks.Length())
}

func (r Reader) read(ctx context.Context, q reading) (p part, err error) {
	file := r.State.LogFile(q.group, q.log.Instant)
	if q.chunks == nil {
		p.records, _, err = r.readLog(ctx, q.group, file)
		if pending := r.unwritten(file, err); pending != nil {
			return r.standIn(pending), nil
		}
		return p, err
	}
	data, err := r.readAt(ctx, file, q.chunks[0].Offset, q.chunks.Length())
	if err != nil {
		return p, err
	}
	p.records, err = q.chunks.Decode(nil, file.DataFile, data)
	return p, blob.Damaged(file.StoredKey(), err)
}

// readings asks for consecutive chunks of a log, about size bytes at a time.
func readings(g *state.Group, log state.Log, chunks groupfile.Chunks, size int64) (all []reading) {
	for n := 1; len(chunks) > 0; n++ {
		if n == len(chunks) || chunks[:n+1].Length() > size {
			all, chunks, n = append(all, reading{g, log, chunks[:n]}), chunks[n:], 0
		}
	}
	return all
}
