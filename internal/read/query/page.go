package query

import (
	"context"
	"iter"
)

// JSONReader is what all readers have in common.
type JSONReader interface {
	// ReadJSON passes on runs of JSON items, each on one line, as far as the page takes them.
	// The separator stands between the items of a run, whose bytes are valid only during the call.
	// Emit may be called from another goroutine. It may use the reader only if the page is read Singly.
	// After a schema.ErrMalformed, the cursor has moved past an item that was not passed on.
	ReadJSON(ctx context.Context, page *Page, separator string, emit func(items []byte) error) error
	Cursor() string
	More() bool
}

// Page bounds one answer. The zero value takes everything.
type Page struct {
	// Limit, if not zero, is the most items that the page takes.
	Limit int
	// Spent closes when the time budget is used up. A page still takes
	// one item after that, so that every answer makes progress.
	Spent <-chan struct{}
	// Singly makes ReadJSON pass each item on as it is read, so that it can have its own cursor.
	Singly bool

	count int
}

// Count is the number of items taken so far.
func (p *Page) Count() int { return p.count }

// Full reports whether the page takes no more.
func (p *Page) Full() bool {
	if p.count == 0 {
		return false
	}
	select {
	case <-p.Spent:
		return true
	default:
		return p.count == p.Limit
	}
}

// fill passes items to emit while the page takes them, and returns the first that it
// did not take. Looking one item ahead is what makes "more" exact.
func fill[T any](page *Page, items iter.Seq2[T, error], emit func(T) error) (next T, more bool, err error) {
	for item, err := range items {
		if err != nil {
			return next, true, err
		}
		if page.Full() {
			return item, true, nil
		}
		page.count++
		if err := emit(item); err != nil {
			return next, true, err
		}
	}
	return next, false, nil
}
