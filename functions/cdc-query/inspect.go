package cdcquery

import (
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/sql/lineage"
)

func serveFiles(c *call) error {
	out := newStream(c)
	if err := c.params.Err(); err != nil {
		return err
	}
	files, err := query.OpenFiles(c.r.Context(), c.Lake, c.params.String("table"), c.cursor())
	if err != nil {
		return err
	}
	out.begin(files, "file_groups", fmt.Sprintf(`"table":%q`, files.Name()))
	return out.end(out.read(), "")
}

// location is what another engine needs to find a table, apart from its keys.
type location struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	Endpoint string `json:"endpoint,omitempty"`
	Region   string `json:"region,omitempty"`
}

func serveLocation(c *call) error {
	return c.answer(func() (any, error) {
		folder, err := query.Location(c.r.Context(), c.Lake, c.params.String("table"))
		found := location{Table: c.params.String("table"), Location: folder}
		if strings.HasPrefix(folder, "s3://") {
			found.Endpoint, found.Region = c.Settings.S3.Endpoint, c.Settings.S3.Region
		}
		return found, err
	})
}

func serveLineage(c *call) error {
	return c.answer(func() (any, error) {
		tables, err := query.Tables(c.r.Context(), c.Lake)
		if err != nil {
			return nil, err
		}
		definitions, err := c.Catalog.Load(c.r.Context())
		if err != nil {
			return nil, err
		}
		return map[string]any{"nodes": lineage.Of(tables, definitions, access.From(c.r.Context()).Grant)}, nil
	})
}
