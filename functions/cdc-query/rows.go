package cdcquery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/query"
)

const parquetType = "application/vnd.apache.parquet"

var exportTypes = map[string]string{query.CSV: "text/csv; charset=utf-8", query.Parquet: parquetType}

func serveRows(c *call) error {
	p := c.params
	q := query.ScanQuery{
		Table: p.String("table"), AsOf: c.filled("as_of"), View: c.filled("view"), Key: optional(c, "key", p.String),
		Partitions: p.Strings("partition"), Cursor: c.cursor(),
	}
	if columns := c.filled("columns"); columns != "" {
		q.Columns = strings.Split(columns, ",")
	}
	format, out := p.OneOf("format", "json", query.CSV, query.Parquet), newStream(c)
	if err := p.Err(); err != nil {
		return err
	}
	scan, err := query.OpenScan(c.r.Context(), c.Lake, q)
	if err != nil {
		return err
	}
	if format != "json" {
		return export(c, scan, format, &out.page)
	}
	out.begin(scan, "rows", fmt.Sprintf(`"table":%q,"instant":"%s"`, scan.Name(), scan.Instant()))
	return out.end(out.read(), "")
}

var errStalled = httpapi.Errorf(http.StatusRequestTimeout, "stalled", "the client read nothing for %s", exportStall)

// interruptible refuses whole writes once its context has ended, so that an export stops between two rows.
type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}

// export sends the rows as one file, which cannot carry a cursor.
func export(c *call, scan *query.Scan, format string, page *query.Page) error {
	ctx, stop := context.WithCancelCause(c.r.Context())
	defer stop(nil)
	header := http.Header{
		"Content-Type":        {exportTypes[format]},
		"Content-Disposition": {fmt.Sprintf(`attachment; filename="%s-%s.%s"`, scan.Name(), scan.Instant(), format)},
		"X-Cdclake-Instant":   {scan.Instant().String()},
	}
	if format == query.CSV {
		// CSV has no end mark, and a proxy that cuts it ends the answer cleanly. Only a length known beforehand shows that.
		size, err := scan.CSVSize(ctx, page.Limit)
		if err != nil {
			return err
		}
		header.Set("Content-Length", fmt.Sprint(size))
		header.Set("X-Cdclake-Bytes", fmt.Sprint(size))
		// A proxy that asks for gzip by itself would unpack the answer, and drop its length.
		header.Set(gzhttp.HeaderNoCompression, "true")
	}
	out := c.newBody(header, exportStall, func() { stop(errStalled) })
	page.Spent = nil // the request's own deadline ends it, as an error
	failure := c.reading(ctx, func(ctx context.Context) error { return scan.Export(ctx, interruptible{ctx, out}, format, page) })
	if failure != nil && errors.Is(context.Cause(ctx), errStalled) {
		failure = errStalled
	}
	if failure != nil && !out.started {
		return failure
	}
	if failure == nil {
		if err := out.finish(false); err != nil {
			httpapi.LogError(c.r, httpapi.Classify(err))
		}
		return nil
	}
	// The gateway hides a broken connection, so the file must fail to parse: Parquet
	// lacks its footer, and CSV ends in a quote that is never closed.
	e := httpapi.Classify(failure)
	httpapi.LogError(c.r, e)
	out.buf = fmt.Appendf(out.buf, `"ERROR: this export is incomplete (%s): narrow it by partition, or use cdclake rows`, e.Code)
	_ = out.finish(true) // the log has the first failure
	panic(http.ErrAbortHandler)
}
