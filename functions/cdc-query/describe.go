package cdcquery

import (
	"fmt"
	"net/http"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/query"
)

func serveTimeline(c *call) error {
	q := query.TimelineQuery{Table: c.params.String("table"), From: c.filled("from"), Order: c.order(), Cursor: c.cursor()}
	out := newStream(c)
	if err := c.params.Err(); err != nil {
		return err
	}
	timeline, err := query.OpenTimeline(c.r.Context(), c.Lake, q)
	if err != nil {
		return err
	}
	out.begin(timeline, "instants", fmt.Sprintf(`"table":%q`, timeline.Name()))
	return out.end(out.read(), "")
}

func serveDeadLetters(c *call) error {
	out, order := newStream(c), c.order()
	if err := c.params.Err(); err != nil {
		return err
	}
	letters, err := query.OpenDeadLetters(c.r.Context(), c.Lake, c.params.String("table"), order, c.cursor())
	if err != nil {
		return err
	}
	out.begin(letters, "dead_letters", fmt.Sprintf(`"table":%q`, letters.Name()))
	return out.end(out.read(), "")
}

// order is empty if it is not given, so that a cursor's may stand.
func (c *call) order() string {
	if !c.params.Has("order") {
		return ""
	}
	return c.params.OneOf("order", query.OldestFirst, query.NewestFirst)
}

func serveTables(c *call) error {
	return c.answer(func() (any, error) {
		tables, err := query.Tables(c.r.Context(), c.Lake)
		return map[string]any{"tables": tables}, err
	})
}

func serveSchema(c *call) error {
	return c.answer(func() (any, error) { return query.Describe(c.r.Context(), c.Lake, c.params.String("table")) })
}

func serveStatus(c *call) error {
	table := c.filled("table")
	return c.answer(func() (any, error) { return c.Status.Report(c.r.Context(), table) })
}

// answer sends one value, if the parameters are sound.
func (c *call) answer(get func() (any, error)) error {
	if err := c.params.Err(); err != nil {
		return err
	}
	value, err := get()
	if err != nil {
		return err
	}
	return httpapi.WriteJSON(c.w, http.StatusOK, value)
}
