package upkeep

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// outputWriter gives each new output of a round its staged file, and each older one a patch. All patches share an upload.
type outputWriter struct {
	*round
	layout *groupfile.Layout
	// output is the one under way. base is nil if it gets a patch, which starts at patchStart.
	output        *state.Output
	base          *basefile.Writer
	file, patches *stream.Buffer
	payload       []byte
	patchStart    int64
	patched       []*state.Output
}

func (n *round) writeFiles(ctx context.Context) error {
	w := &outputWriter{round: n, layout: groupfile.NewLayout(n.state.Table.Name, n.target), file: stream.NewBuffer(ctx), patches: stream.NewBuffer(ctx)}
	defer w.file.Close()
	defer w.patches.Close()
	err := stream.Each(n.byGroup.Sorted(), func(row *datafile.Placed) error {
		if w.output == nil || w.output.Group != row.Group {
			if err := w.end(ctx); err != nil {
				return err
			}
			w.begin(&n.Outputs[n.positions[row.Group]])
		}
		return w.write(&row.Record)
	})
	if err == nil {
		err = w.end(ctx)
	}
	if err != nil || w.patched == nil {
		return err
	}
	if err := w.patches.Finish(nil); err != nil {
		return err
	}
	ref, err := n.run.Blobs.UploadFrom(ctx, n.state.Version, w.patches)
	for _, o := range w.patched {
		o.Patches[len(o.Patches)-1].Object = ref.Object
	}
	return err
}

func (w *outputWriter) begin(o *state.Output) {
	w.output, w.base, w.patchStart = o, nil, w.patches.Size()
	if o.Staged.Length == 0 {
		w.base = basefile.NewWriter(w.file, w.layout, o.Partition, w.state.Table.FileID(o.Group))
	}
}

func (w *outputWriter) write(record *groupfile.Record) error {
	if w.base != nil {
		return w.base.Add(record)
	}
	w.payload = datafile.AppendPatch(w.payload, record)
	if len(w.payload) >= w.run.Limits.FrameBytes() {
		w.endFrame()
	}
	return nil
}

func (w *outputWriter) endFrame() {
	if len(w.payload) > 0 {
		w.patches.Adopt(frame.Append(nil, frame.Fast, w.payload))
		w.payload = w.payload[:0]
	}
}

func (w *outputWriter) end(ctx context.Context) (err error) {
	switch o := w.output; {
	case o == nil:
	case w.base == nil:
		w.endFrame()
		o.Patches = append(slices.Clip(o.Patches), blob.Ref{Offset: w.patchStart, Length: w.patches.Size() - w.patchStart})
		o.Changed, w.patched = true, append(w.patched, o)
	default:
		o.Staged, o.Checksum, err = uploadBase(ctx, w.run.Blobs, w.state.Version, w.base, w.file)
	}
	return err
}
