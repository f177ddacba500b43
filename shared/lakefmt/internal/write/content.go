package write

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// part is one piece of a draft's content.
type part struct {
	ref    *blob.Ref
	encode func() ([]byte, error)
	body   []byte
	// lasting parts are never inline, where they would keep their entry for as long as they live.
	// hot ones are soon read again, by the next commit or by the publisher.
	lasting, hot bool
}

// encode encodes a draft's content and fills in its entry's references.
// It returns the parts that fit in the entry, and the others, which must be uploaded.
func encode(ctx context.Context, t *table.Table, d *resolve.Draft) (inline []byte, uploads []*part, err error) {
	parts := partsOf(t, d)
	err = stream.Parallel(ctx, len(parts), blob.Requests, func(_ context.Context, i int) (err error) {
		parts[i].body, err = parts[i].encode()
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, p := range parts {
		if p.lasting || len(inline)+len(p.body) > t.Limits.InlineBytes {
			*p.ref, uploads = t.Blobs.Name(d.Basis.Version, p.body), append(uploads, p)
		} else {
			*p.ref, inline = blob.Ref{Offset: int64(len(inline)), Length: int64(len(p.body))}, append(inline, p.body...)
		}
	}
	return inline, uploads, nil
}

func upload(ctx context.Context, t *table.Table, uploads []*part) error {
	return stream.Parallel(ctx, len(uploads), blob.Requests, func(ctx context.Context, i int) error {
		p := uploads[i]
		if p.hot {
			t.Blobs.Remember(p.ref.Object, p.body)
		}
		return t.Blobs.Put(ctx, p.ref.Object, p.body)
	})
}

// partsOf lists the keys first, so that they are the likeliest to be inline: every other writer reads them.
func partsOf(t *table.Table, d *resolve.Draft) (parts []*part) {
	e := &d.Ingest
	if len(d.Keys) > 0 {
		e.Keys = &index.Shard{}
		parts = append(parts, &part{ref: &e.Keys.Ref, hot: true, encode: func() (body []byte, _ error) {
			b := index.NewBuilder(t.Limits.BlockBytes)
			b.Expect(len(d.Keys), len(d.Keys[0].Key), &d.Loan)
			for _, item := range d.Keys {
				b.Add(item)
			}
			*e.Keys, body = b.Finish()
			return body, nil
		}})
	}
	if w := e.Write; len(d.Changes) > 0 {
		parts = append(parts, &part{ref: &w.Changes, hot: d.Later && !w.Alone(), encode: func() ([]byte, error) {
			return encodeChanges(d, func(changes []changeset.Change) []byte {
				return changeset.Append(spare.Bytes.Make(&d.Loan, changeset.Size(changes, w.Images))[:0], changes, w.Images)
			})
		}})
		if w.OmitAfter && w.Inserted+w.Updated > 0 {
			parts = append(parts, &part{ref: &w.Staged, encode: func() ([]byte, error) {
				return encodeChanges(d, func(changes []changeset.Change) []byte { return changeset.Stage(changes, &d.Loan) })
			}})
		}
	}
	asJSON := func(v any) func() ([]byte, error) {
		return func() ([]byte, error) { return frame.AppendJSON(nil, frame.Small, v) }
	}
	if len(d.Letters) > 0 {
		parts = append(parts, &part{ref: &e.Letters.Add.Ref, lasting: true, encode: asJSON(d.Letters)})
	}
	if d.Waiting != nil {
		parts = append(parts, &part{ref: &e.Waiting.Ref, lasting: true, hot: true, encode: asJSON(d.Waiting)})
	}
	return parts
}

// minShare is the fewest changes that are worth a goroutine.
const minShare = 2000

// encodeChanges returns one frame of what encode gives for a draft's changes. It gives each core a share of them.
func encodeChanges(d *resolve.Draft, encode func([]changeset.Change) []byte) ([]byte, error) {
	shares := slices.Collect(slices.Chunk(d.Changes, max(len(d.Changes)/runtime.GOMAXPROCS(0)+1, minShare)))
	pieces := make([][]byte, len(shares))
	var others sync.WaitGroup
	for i := 1; i < len(shares); i++ {
		others.Go(func() { pieces[i] = frame.Compress(encode(shares[i]), &d.Loan) })
	}
	pieces[0] = frame.Compress(encode(shares[0]), &d.Loan)
	others.Wait()
	return frame.Join(pieces...)
}
