package upkeep

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// stager writes a rewrite's outputs, one after another. Output is the one under way. It must be closed.
type stager struct {
	state.Output
	blobs   *blob.Store
	rewrite *rewrite
	out     *stream.Buffer
	writer  *basefile.Writer
}

func (r *run) newStager(ctx context.Context, w *rewrite) *stager {
	return &stager{blobs: r.Blobs, rewrite: w, out: stream.NewBuffer(ctx)}
}

func (s *stager) begin(group uint64) {
	w := s.rewrite
	s.Group = group
	// The file's name holds an instant that is not known yet, so its rows bear the file ID.
	s.writer = basefile.NewWriter(s.out, w.files(s.blobs).Layout(w.Basis), w.at.Group(w.Inputs[0]).Partition, w.at.Table.FileID(group))
}

func (s *stager) add(record *groupfile.Record) error {
	s.Rows, s.Bytes = s.Rows+1, s.Bytes+int64(len(record.Row))
	return s.writer.Add(record)
}

// upload adds the output to the rewrite. The next may then begin.
func (s *stager) upload(ctx context.Context) (err error) {
	s.Staged, s.Checksum, err = uploadBase(ctx, s.blobs, s.rewrite.at.Version, s.writer, s.out)
	s.rewrite.Outputs, s.Output = append(s.rewrite.Outputs, s.Output), state.Output{}
	return err
}

// uploadBase finishes a base file, and empties its buffer.
func uploadBase(ctx context.Context, blobs *blob.Store, basis lakefmt.Version, w *basefile.Writer, out *stream.Buffer) (ref blob.Ref, checksum uint32, err error) {
	defer out.Close()
	if err = w.Finish(); err == nil {
		checksum, err = out.Checksum(0, 0)
	}
	if err == nil {
		ref, err = blobs.UploadFrom(ctx, basis, out)
	}
	return ref, checksum, err
}

func (s *stager) close() { s.out.Close() }
