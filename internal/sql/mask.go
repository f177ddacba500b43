//go:build sql

package sql

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// checkHashedKeys refuses a statement that adds a row by its clear key where the table has that key's hash.
// DuckDB saw two different keys, so it raised no conflict, and the commit would replace the row.
func (x *evaluation) checkHashedKeys(ctx context.Context, shape *lakefmt.Shape, events []lakefmt.Event) error {
	config := x.target.view.Config()
	if !config.HashesKey() {
		return nil
	}
	masker, err := x.target.view.Masker()
	if err != nil {
		return err
	}
	var keys [][]string
	for _, event := range events {
		values, err := shape.Split(event.Row, nil)
		if err != nil {
			return err
		}
		key, wasClear := make([]string, len(config.Key)), false
		for n, name := range config.Key {
			i := shape.Index(name)
			key[n] = string(shape.Columns[i].Type.AppendText(nil, values[i]))
			if config.Mask.Of(name) == lakefmt.MaskHash {
				hashed := string(masker.AppendText(nil, lakefmt.MaskHash, []byte(key[n])))
				key[n], wasClear = hashed, wasClear || hashed != key[n]
			}
		}
		if wasClear && event.Kind == lakefmt.Put {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	slices.SortFunc(keys, slices.Compare)
	clashes := 0
	for _, err := range x.target.view.Rows(ctx, lakefmt.RowQuery{AsOf: lakefmt.Latest, Keys: keys, Columns: config.Key}) {
		if err != nil {
			return err
		}
		clashes++
	}
	if clashes == 0 {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrConflict, "the key of %s is hashed, and the statement adds rows that it has already (%d): "+
		"SQL sees only the hashes, so match and change such a row by its hash", x.target.table, clashes)
}
