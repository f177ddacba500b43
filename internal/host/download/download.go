// Package download answers an HTTP request with a file.
//
// A proxy that cuts an answer ends it cleanly, and the readers of CSV and Arrow take a clean end for the file's. Only a length
// that is known beforehand shows the cut. So a file is written whole before it is sent, which also gives any failure its own status.
package download

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
)

// maxStall is how long a client may leave a chunk unread.
const maxStall = 15 * time.Second

// File is an answer that waits to be sent.
type File struct {
	format *encode.Format
	share  *account.Share
	spool  *export.Spool
	body   *io.SectionReader
}

// Prepare writes a file. Once it returns, the content's source is no longer needed. The caller closes the file.
func Prepare(ctx context.Context, memory *account.Memory, format *encode.Format, content render.Export) (*File, error) {
	// How long the file is held depends on the client, so no other work may wait for its memory.
	f := &File{format: format, share: memory.OpenLasting(account.Reading)}
	f.spool = export.NewSpool(account.With(ctx, f.share))
	ctx, leave := memory.Enter(ctx, account.Reading)
	defer leave()
	err := format.Write(ctx, f.spool, content)
	if err == nil {
		f.body, err = f.spool.Finish()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close frees the file's memory or disk. A nil file needs no closing.
func (f *File) Close() {
	if f != nil {
		f.spool.Close()
		f.share.Close()
	}
}

// Send answers with the file, under a name that lacks the extension. If ctx ends first, the answer is short of its length.
func (f *File) Send(ctx context.Context, w http.ResponseWriter, r *http.Request, name string) {
	header, length := w.Header(), strconv.FormatInt(f.body.Size(), 10)
	header.Set("Content-Type", f.format.MediaType)
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, name, f.format.Extension))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", length)
	header.Set("X-Cdclake-Bytes", length)
	if r.Method == http.MethodHead {
		return
	}
	if err := f.copyTo(ctx, w); err != nil {
		httpapi.LogError(r, httpapi.Classify(err))
	}
}

// Uncompressed keeps a compressing handler from an answer. A proxy that asks for gzip by itself would unpack it, and drop its length.
func Uncompressed(w http.ResponseWriter) { w.Header().Set(gzhttp.HeaderNoCompression, "true") }

// cutMark makes a cut file fail to parse even where a proxy has dropped its length. In CSV it opens a quote that is never closed.
const cutMark = `"ERROR: this export is incomplete: narrow it, or use the command line`

func (f *File) copyTo(ctx context.Context, w http.ResponseWriter) error {
	connection := http.NewResponseController(w)
	chunk := make([]byte, min(int64(render.ChunkSize(f.share)), f.body.Size()))
	f.share.Count(int64(len(chunk)))
	for left := f.body.Size(); left > 0; left -= int64(len(chunk)) {
		_ = connection.SetWriteDeadline(time.Now().Add(maxStall)) // not every writer has one
		if err := ctx.Err(); err != nil && left > int64(len(chunk)) {
			_, _ = io.WriteString(w, cutMark) // the caller logs the first failure
			return err
		}
		chunk = chunk[:min(int64(len(chunk)), left)]
		if _, err := io.ReadFull(f.body, chunk); err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return fmt.Errorf("%w: %w", context.Canceled, err)
		}
	}
	return nil
}
