package lake

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Masker applies a table's masks for whoever keeps or compares its records outside it. Write needs none. It is not safe for concurrent use.
type Masker = mask.Set

// WithheldReason is that of a dead letter which keeps no bytes, because its record could not be masked.
const WithheldReason = mask.Withheld

// MaskRecordsWith tells the lake how to mask the Raw, Format and Reason of a dead letter, in place. The function reports false for
// a record that it cannot read. Of such a record, and of all if there is no function, a table with masks keeps no bytes.
func (l *Lake) MaskRecordsWith(f func(context.Context, *Masker, *lakefmt.DeadLetter) (bool, error)) {
	l.replica.Masking.Records.Store(new(mask.RecordMasker(f)))
}

// RequireMasks makes every batch with records add the masks that f gives its table, as if its Config had them.
func (l *Lake) RequireMasks(f func(table string, config *lakefmt.Config) lakefmt.Masks) {
	l.replica.Masking.Wanted.Store(&f)
}

// Masker returns the masks that a Write would apply now, or nil if there are none. The table need not exist.
// settings gives that Write's Config from the stored one, which may be nil.
func (t *Table) Masker(ctx context.Context, settings func(stored *lakefmt.Config) lakefmt.Config) (*Masker, error) {
	head, err := t.table.Journal.Refresh(ctx)
	if err != nil {
		return nil, t.table.Explain(ctx, err)
	}
	return t.maskerAt(head, settings)
}

// KnownMasker is Masker by what the replica has last seen of the table. It makes no request.
func (t *Table) KnownMasker(settings func(stored *lakefmt.Config) lakefmt.Config) (*Masker, error) {
	return t.maskerAt(t.table.Journal.Known(), settings)
}

func (t *Table) maskerAt(head *state.State, settings func(*lakefmt.Config) lakefmt.Config) (*Masker, error) {
	if head.Config == nil {
		return mask.New(head, new(settings(nil)), t.table.Masks())
	}
	config := settings(head.Config.Clone())
	config.Mask = head.Config.Mask.Tightened(config.Mask)
	return mask.New(head, &config, t.table.Masks())
}

// Masker returns the view's masks, or nil if it has none.
func (v *View) Masker() (*Masker, error) {
	return mask.New(v.head, v.head.Config, v.reader.Table.Masks())
}
