package cdcquery

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/cdclake/cdclake/internal/host/download"
	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// An export's page has a limit but no time budget. A reader of files sees no header, and would take a short one for the whole.

func exportRows(c *call, scan *query.Scan, format *encode.Format, limit int) error {
	return export(c, scan, format, scan.Export(&query.Page{Limit: limit}), scan.Name(), scan.Instant())
}

func exportChanges(c *call, feed *query.Feed, format *encode.Format, limit int, wait time.Duration) error {
	if wait > 0 {
		if err := awaitChange(c, feed, wait); err != nil {
			return err
		}
	}
	content, err := feed.Export(&query.Page{Limit: limit})
	if err != nil {
		return err
	}
	return export(c, feed, format, content, feed.Name()+"-changes", feed.To())
}

func awaitChange(c *call, feed *query.Feed, wait time.Duration) error {
	waiting, stop := context.WithTimeout(c.budget, wait)
	defer stop()
	ctx, leave := c.Lake.Account().Enter(c.r.Context(), account.Reading)
	defer leave()
	return feed.AwaitChange(ctx, c.Watcher, waiting.Done())
}

// export sends one file, and in headers what a JSON page has at its end.
func export(c *call, reader query.JSONReader, format *encode.Format, content render.Export, name string, instant lakefmt.Instant) error {
	file, err := download.Prepare(c.r.Context(), c.Lake.Account(), format, content)
	if err != nil {
		return err
	}
	defer file.Close()
	c.w.Header().Set("X-Cdclake-Instant", instant.String())
	c.w.Header().Set("X-Cdclake-Cursor", reader.Cursor())
	c.w.Header().Set("X-Cdclake-More", strconv.FormatBool(reader.More()))
	download.Uncompressed(c.w)
	file.Send(c.r.Context(), c.w, c.r, fmt.Sprintf("%s-%s", name, instant))
	return nil
}
