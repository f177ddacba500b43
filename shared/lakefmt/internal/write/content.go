package write

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// part is one piece of a draft's content.
type part struct {
	ref    *blob.Ref
	encode func(context.Context, *stream.Buffer) error
	body   *stream.Buffer
	// lasting parts are never inline, where they would keep their entry for as long as they live.
	// hot ones are soon read again, by the next commit or by the publisher.
	lasting, hot bool
}

// encode encodes a draft's content and fills in its entry's references.
// It returns the parts that fit in the entry, and the others, which must be uploaded.
func encode(ctx context.Context, t *table.Table, d *resolve.Draft) (inline []byte, uploads []*part, err error) {
	parts := partsOf(t, d)
	defer func() {
		for _, p := range parts {
			if err != nil || !slices.Contains(uploads, p) {
				p.body.Close()
			}
		}
	}()
	err = stream.Parallel(ctx, len(parts), blob.Requests, func(ctx context.Context, i int) error {
		p := parts[i]
		p.body = stream.NewBuffer(ctx)
		if err := p.encode(ctx, p.body); err != nil {
			return err
		}
		return p.body.Finish(nil)
	})
	for i := 0; err == nil && i < len(parts); i++ {
		p, size := parts[i], parts[i].body.Size()
		if p.lasting || int64(len(inline))+size > int64(t.Limits.InlineBytes) {
			*p.ref, uploads = t.Blobs.Name(d.Basis.Version, size), append(uploads, p)
			continue
		}
		*p.ref, inline = blob.Ref{Offset: int64(len(inline)), Length: size}, append(inline, make([]byte, size)...)
		_, err = p.body.ReadAt(inline[p.ref.Offset:], 0)
	}
	return inline, uploads, err
}

// upload also closes the parts.
func upload(ctx context.Context, t *table.Table, uploads []*part) error {
	for _, p := range uploads {
		defer p.body.Close()
	}
	return stream.Parallel(ctx, len(uploads), blob.Requests, func(ctx context.Context, i int) error {
		p := uploads[i]
		if !p.hot || !t.Blobs.CouldKeep(p.ref.Length) {
			return t.Blobs.PutFrom(ctx, p.ref.Object, p.body)
		}
		body, err := p.body.Bytes()
		if err != nil {
			return err
		}
		t.Blobs.Remember(p.ref.Object, body)
		return t.Blobs.Put(ctx, p.ref.Object, body)
	})
}

// partsOf lists the keys first, so that they are the likeliest to be inline: every other writer reads them.
func partsOf(t *table.Table, d *resolve.Draft) (parts []*part) {
	e := &d.Ingest
	if len(d.Keys) > 0 {
		e.Keys = &index.Shard{}
		parts = append(parts, &part{ref: &e.Keys.Ref, hot: true, encode: func(_ context.Context, out *stream.Buffer) error {
			b := index.NewBuilder(t.Limits.BlockBytes)
			b.Expect(len(d.Keys), len(d.Keys[0].Key), &d.Loan)
			for _, item := range d.Keys {
				b.Add(item)
			}
			shard, body := b.Finish()
			*e.Keys = shard
			out.Adopt(body)
			return nil
		}})
	}
	if w := e.Write; len(d.Changes) > 0 {
		pieces := changeset.Pieces(d.Changes, t.Limits.FrameBytes())
		parts = append(parts, &part{ref: &w.Changes, hot: d.Later && !w.Alone(), encode: asChangeSet(pieces, w.Images)})
		if w.OmitAfter && w.Inserted+w.Updated > 0 {
			parts = append(parts, &part{ref: &w.Staged, encode: asFrames(pieces, changeset.Stage)})
		}
	}
	if len(d.Letters) > 0 {
		parts = append(parts, &part{ref: &e.Letters.Add.Ref, lasting: true, encode: asJSON(state.LetterFile(d.Letters))})
	}
	if d.Waiting != nil {
		parts = append(parts, &part{ref: &e.Waiting.Ref, lasting: true, hot: true, encode: asJSON(d.Waiting)})
	}
	return parts
}

func asJSON(v any) func(context.Context, *stream.Buffer) error {
	return func(_ context.Context, out *stream.Buffer) error {
		body, err := frame.AppendJSON(nil, frame.Small, v)
		out.Adopt(body)
		return err
	}
}

// asChangeSet is asFrames, but for the large changes among the pieces.
func asChangeSet(pieces [][]changeset.Change, images changeset.Images) func(context.Context, *stream.Buffer) error {
	encode := func(piece []changeset.Change, loan *spare.Loan) []byte {
		return changeset.Append(spare.RowBytes(loan, changeset.Size(piece, images))[:0], piece, images)
	}
	return func(ctx context.Context, out *stream.Buffer) error {
		from := 0
		for i, piece := range pieces {
			if !changeset.Large(ctx, piece) {
				continue
			}
			if err := asFrames(pieces[from:i], encode)(ctx, out); err != nil {
				return err
			}
			changeset.WriteLarge(out.Add, &piece[0], images)
			from = i + 1
		}
		return asFrames(pieces[from:], encode)(ctx, out)
	}
}

// asFrames writes one frame for each piece of a change set, and compresses them on all cores.
func asFrames(pieces [][]changeset.Change, encode func([]changeset.Change, *spare.Loan) []byte) func(context.Context, *stream.Buffer) error {
	type encoded struct {
		frame []byte
		loan  *spare.Loan
	}
	weight := func(piece []changeset.Change) int64 { return 2 * int64(changeset.Size(piece, changeset.Images{})) }
	return func(ctx context.Context, out *stream.Buffer) error {
		frames := stream.Abreast(ctx, pieces, weight, func(_ context.Context, piece []changeset.Change) (encoded, error) {
			loan := new(spare.Loan)
			payload := encode(piece, loan)
			return encoded{frame.Append(spare.RowBytes(loan, frame.MaxSize(len(payload)))[:0], frame.Fast, payload), loan}, nil
		})
		return stream.Each(frames, func(e encoded) error {
			out.Add(e.frame)
			e.loan.Return()
			return nil
		})
	}
}
