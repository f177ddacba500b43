package query

import "iter"

// Page bounds one answer. The zero value takes everything.
type Page struct {
	// Limit, if not zero, is the most items that the page takes.
	Limit int
	// Spent closes when the time budget is used up. A page still takes
	// one item after that, so that every answer makes progress.
	Spent <-chan struct{}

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
