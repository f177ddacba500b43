package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// errFinished ends the work on a publication that somebody else has finished.
var errFinished = errors.New("the publication is finished already")

// Job is one publication, as a format carries it out.
type Job struct {
	*state.Publication
	// Reader has a state that lists the publication. It may be later than the entry that decided it.
	Reader datafile.Reader

	publisher *Publisher
	// own is the content of the deciding entry's write, if the caller is its author.
	own *Content
	// arena holds the rows that are read back, while the job is prepared.
	arena *account.Arena
}

// Content returns the changes of the job's range.
func (j *Job) Content(ctx context.Context) (*Content, error) {
	if j.own != nil && j.Range.Version == j.Version {
		j.own.settle(j.Instant)
		return j.own, nil
	}
	commits := j.Reader.State.CommitsIn(j.Range.First, j.Range.Last)
	c := &Content{Commits: make([][]changeset.Change, len(commits))}
	// Rows go to the arena, which may spill. What points to them cannot.
	const perChange = 320
	var changes int64
	for _, commit := range commits {
		changes += commit.Total()
	}
	if err := account.From(ctx).Hold(ctx, perChange*changes); err != nil {
		return nil, err
	}
	err := stream.Parallel(ctx, len(commits), blob.Requests, func(ctx context.Context, i int) error {
		c.Commits[i] = make([]changeset.Change, 0, commits[i].Total())
		return stream.Each(j.Reader.Unpublished(ctx, commits[i], j.arena), func(changes []changeset.Change) error {
			c.Commits[i] = append(c.Commits[i], changes...)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if err := j.arena.Err(); err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "%w", err)
	}
	c.Files = changeset.Net(c.Commits)
	return c, nil
}

// Create writes one of the publication's objects, and reports whether it was there already. Once
// the publication is finished the cleaner may remove them, so from then on none is written.
func (j *Job) Create(ctx context.Context, key string, body []byte) (existed bool, err error) {
	return j.create(ctx, key, func(ctx context.Context) error { return j.Reader.Blobs.Create(ctx, key, body) })
}

// Change is Create for a call that replaces or deletes an object.
func (j *Job) Change(ctx context.Context, key string, change func(context.Context, storage.Store) error) error {
	_, err := j.create(ctx, key, func(ctx context.Context) error { return change(ctx, j.Reader.Blobs.Store) })
	return err
}

func (j *Job) create(ctx context.Context, key string, create func(context.Context) error) (existed bool, err error) {
	t := j.publisher.table
	err = t.Journal.Leased(ctx, func(ctx context.Context) error {
		head := t.Journal.Known()
		if head.Table != j.Reader.State.Table || len(head.PendingThrough(j.Version)) == 0 {
			return errFinished
		}
		if err := head.CheckWritable(); err != nil {
			return err
		}
		err := create(ctx)
		existed = errors.Is(err, storage.ErrExists)
		if errors.Is(err, storage.ErrBadKey) {
			return &refusedKey{key, err}
		}
		if err != nil && !existed {
			return fmt.Errorf("write %s: %w", key, err)
		}
		return nil
	})
	return existed, err
}

// CreateSized is Create for a file whose size the format records. Another publisher may have encoded it differently.
func (j *Job) CreateSized(ctx context.Context, key string, body storage.Body) (int64, error) {
	existed, err := j.create(ctx, key, func(ctx context.Context) error { return j.Reader.Blobs.CreateFrom(ctx, key, body) })
	if !existed {
		return body.Size(), err
	}
	object, err := j.Reader.Blobs.Stat(ctx, key)
	return object.Size, blob.ReadFailure(key, err)
}

// Limits returns the sizes at which files change their form.
func (j *Job) Limits() tuning.Limits { return j.publisher.table.Limits }
