package registry

import (
	"context"
	"fmt"
	"net/url"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// maxReferences bounds the schemas that one may refer to, directly or not.
const maxReferences = 256

// document is a schema as the registry keeps it. Its references define the types that it only names.
type document struct {
	Schema     string `json:"schema"`
	References []struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references"`
}

// fetchWithReferences returns the texts of a schema and of all that it refers to. Each comes after those that it needs.
func (c *Client) fetchWithReferences(ctx context.Context, root string) (texts [][]byte, err error) {
	seen, size := map[string]bool{}, 0
	var visit func(path string) error
	visit = func(path string) error {
		if seen[path] {
			return nil
		}
		seen[path] = true
		if len(seen) > maxReferences || size > maxSchema {
			return lakefmt.Errorf(ErrNoSchema, "the registry's %s refers to more than %d schemas, or to more than %d MiB", root, maxReferences, maxSchema>>20)
		}
		d, err := c.fetch(ctx, path)
		if err != nil {
			return err
		}
		size += len(d.Schema)
		for _, r := range d.References {
			if err := visit(fmt.Sprintf("subjects/%s/versions/%d", url.PathEscape(r.Subject), r.Version)); err != nil {
				return err
			}
		}
		texts = append(texts, []byte(d.Schema))
		return nil
	}
	err = visit(root)
	return texts, err
}
