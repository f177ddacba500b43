package cdcquery

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/read/render"
)

// heartbeat is the longest that an event stream stays silent, so that proxies keep it open.
const heartbeat = 15 * time.Second

func serveChanges(c *call) error {
	p := c.params
	q := query.FeedQuery{
		Table: p.String("table"), From: c.filled("from"), To: c.filled("to"), Last: p.Int("last", 0, 1),
		Net: optional(c, "net", p.Bool), Key: optional(c, "key", p.String), Cursor: c.cursor(),
	}
	wait, out := p.Duration("wait", 0), newStream(c)
	name, schemas := p.OneOf("format", encode.Choices(render.FormatNames...)...), p.Bool("schemas")
	file, err := encode.Choose(name, p.Bool("raw"))
	if err := cmp.Or(p.Err(), err); err != nil {
		return err
	}
	if q.Format, err = render.ParseFormat(name, schemas); err != nil {
		return err
	}
	feed, err := query.OpenFeed(c.r.Context(), c.Lake, q)
	if err != nil {
		return err
	}
	if file != nil {
		return exportChanges(c, feed, file, out.page.Limit, wait)
	}
	out.begin(feed, "changes", fmt.Sprintf(`"table":%q,"from":"%s"`, feed.Name(), feed.From()))
	if out.framing == eventsType {
		err = follow(out, feed)
	} else {
		err = await(out, feed, wait)
	}
	if err != nil || feed.More() {
		return out.end(err, "")
	}
	return out.end(nil, fmt.Sprintf(`,"to":"%s"`, feed.To()))
}

// await reads one range, and while that leaves the answer empty, those that come in time.
func await(out *stream, feed *query.Feed, wait time.Duration) error {
	waiting, stop := context.WithTimeout(out.budget, wait)
	defer stop()
	for {
		if err := out.read(); err != nil || out.page.Count() > 0 {
			return err
		}
		if came, err := feed.Await(out.r.Context(), out.Watcher, waiting.Done()); err != nil || !came {
			return err
		}
	}
}

// follow reads range after range until the page is full, the time is up or the feed has ended.
func follow(out *stream, feed *query.Feed) error {
	for {
		if err := out.read(); err != nil || out.page.Full() || feed.Ended() || out.budget.Err() != nil {
			return err
		}
		if err := out.checkpoint(); err != nil {
			return err
		}
		quiet, stop := context.WithTimeout(out.budget, heartbeat)
		_, err := feed.Await(out.r.Context(), out.Watcher, quiet.Done())
		stop()
		if err != nil {
			return err
		}
	}
}
