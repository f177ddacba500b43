package resolve

import (
	"fmt"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
)

// checkWriter keeps all but its upkeep from the rows of a materialized view.
func (r *resolver) checkWriter() error {
	if r.state.Marks[lakefmt.ViewMark] == "" {
		return nil
	}
	for _, q := range r.requests {
		changes := len(q.Events) > 0 || len(q.Bad) > 0 || q.Declare != nil || r.op != lakefmt.OpUpsert
		if changes && r.redaction() == nil && (q.Mark == nil || q.Mark.Name != lakefmt.ViewMark) {
			return q.fail(lakefmt.Errorf(lakefmt.ErrConflict,
				"table %s holds a materialized view, which only its upkeep may write to: change the tables that it reads", r.table.Name))
		}
	}
	return nil
}

// named reports an event whose writer has chosen its record key. From then on it is like one of a table with a key.
func (e *event) named() bool { return e.Details().Key != nil }

func (e *event) buildNamed(b *rows.Builder) error {
	key := e.Details().Key
	if len(key) == 0 || len(key) > keys.MaxKey || !utf8.Valid(key) {
		return fmt.Errorf("the record key has %d bytes, and must be UTF-8 of 1 to %d", len(key), keys.MaxKey)
	}
	e.recordKey, e.hash = key, index.Hash(key)
	if e.Action != lakefmt.Put {
		return nil
	}
	var built rows.Built
	err := b.BuildWhole(e.Shape, e.Row, &built)
	e.NewRow, e.partition = built.Row, built.Partition
	return err
}
