package query

import (
	"context"
	"encoding/json"

	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// plain is the common part of the readers whose items are ordinary structs.
type plain struct {
	name string
	view *lake.View
	more bool
}

func (p *plain) open(ctx context.Context, l *lake.Lake, kind, name, cursor string, state any) error {
	table, view, err := openAt(ctx, l, cursor, kind, name, state, nil)
	if err == nil {
		p.name, p.view = table.Name(), view
	}
	return err
}

// Name is the table's name.
func (p *plain) Name() string { return p.name }

// More reports whether the last Read left items unread.
func (p *plain) More() bool { return p.more }

func marshalTo[T any](emit func([]byte) error) func(T) error {
	return func(item T) error {
		text, err := json.Marshal(item)
		if err != nil {
			return err
		}
		return emit(text)
	}
}
