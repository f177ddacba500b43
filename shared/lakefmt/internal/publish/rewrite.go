package publish

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// WriteOutput makes sure that the base file of an output of the job's rewrite exists, and returns its size.
// A file that an earlier publisher wrote counts, so a large rewrite may take several attempts.
func (j *Job) WriteOutput(ctx context.Context, output state.Output) (int64, error) {
	file := j.Reader.State.BaseFile(j.Reader.State.Group(output.Group), j.Instant)
	if len(j.Outputs) > 1 {
		if object, err := j.Reader.Blobs.Stat(ctx, file.Key()); !errors.Is(err, storage.ErrNotFound) {
			return object.Size, blob.ReadFailure(file.Key(), err)
		}
	}
	out := stream.NewBuffer(ctx)
	defer out.Close()
	err := j.fromStaged(ctx, out, file, output)
	// The inputs still have every row, so a staged file that is lost or damaged must not block the table.
	if errors.Is(err, lakefmt.ErrCorrupt) || errors.Is(err, datafile.ErrNoBasis) {
		out.Close()
		err = j.files().WriteBase(out, file, output.Rows, j.files().FromInputs(ctx, j.Publication, output))
	}
	if err != nil {
		return 0, err
	}
	return j.CreateSized(ctx, file.Key(), out)
}

func (j *Job) files() datafile.Reader {
	files := j.Reader
	files.Schema = files.State.SchemaIndex(j.Instant)
	return files
}

// fromStaged copies the staged file, and encodes it anew only if there are changes to carry over.
func (j *Job) fromStaged(ctx context.Context, out *stream.Buffer, file state.File, output state.Output) error {
	s := j.Reader.State
	switch {
	case output.Staged.Length == 0 && !output.Changed:
		return datafile.ErrNoBasis
	case output.Changed || s.SchemaIndex(j.Basis) != s.SchemaIndex(j.Instant):
		return j.files().WriteBase(out, file, output.Rows, j.files().FromStaged(ctx, j.Publication, output))
	}
	sum, err := j.Reader.Blobs.Each(ctx, output.Staged, out.Adopt)
	if err == nil && sum != output.Checksum {
		err = blob.Damaged(output.Staged.Object, errors.New("it does not match the journal's checksum"))
	}
	if err != nil {
		return err
	}
	return out.Finish(nil)
}
