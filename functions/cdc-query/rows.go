package cdcquery

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/query"
)

func serveRows(c *call) error {
	p := c.params
	q := query.ScanQuery{
		Table: p.String("table"), AsOf: c.filled("as_of"), View: c.filled("view"), Key: optional(c, "key", p.String),
		Partitions: p.Strings("partition"), Cursor: c.cursor(),
	}
	if columns := c.filled("columns"); columns != "" {
		q.Columns = strings.Split(columns, ",")
	}
	out := newStream(c)
	file, err := encode.Choose(p.OneOf("format", encode.Choices("json")...), p.Bool("raw"))
	if err := cmp.Or(p.Err(), err); err != nil {
		return err
	}
	scan, err := query.OpenScan(c.r.Context(), c.Lake, q)
	if err != nil {
		return err
	}
	if file != nil {
		return exportRows(c, scan, file, out.page.Limit)
	}
	out.begin(scan, "rows", fmt.Sprintf(`"table":%q,"instant":"%s"`, scan.Name(), scan.Instant()))
	return out.end(out.read(), "")
}
