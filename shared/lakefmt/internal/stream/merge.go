package stream

import (
	"iter"
	"slices"
)

// Merge interleaves sorted sequences. Equal items come in the order of their sequences.
func Merge[T any](inputs []iter.Seq2[T, error], compare func(a, b T) int) iter.Seq2[T, error] {
	if len(inputs) == 1 {
		return inputs[0]
	}
	return Of(func(emit func(T) error) error {
		heap := frontier[T]{compare: compare}
		for rank, input := range inputs {
			next, stop := iter.Pull2(input)
			defer stop()
			item, err, ok := next()
			if err != nil {
				return err
			}
			if ok {
				heap.heads = append(heap.heads, &head[T]{item, rank, next})
			}
		}
		slices.SortFunc(heap.heads, heap.order)
		for len(heap.heads) > 0 {
			if err := emit(heap.heads[0].item); err != nil {
				return err
			}
			if err := heap.advance(); err != nil {
				return err
			}
		}
		return nil
	})
}

type head[T any] struct {
	item T
	rank int
	next func() (T, error, bool)
}

// frontier is a binary heap of each input's next item.
type frontier[T any] struct {
	heads   []*head[T]
	compare func(a, b T) int
}

func (f *frontier[T]) order(a, b *head[T]) int {
	if c := f.compare(a.item, b.item); c != 0 {
		return c
	}
	return a.rank - b.rank
}

// advance replaces the least item with the next of its input.
func (f *frontier[T]) advance() error {
	item, err, ok := f.heads[0].next()
	if err != nil {
		return err
	}
	f.heads[0].item = item
	if !ok {
		last := len(f.heads) - 1
		f.heads[0], f.heads = f.heads[last], f.heads[:last]
	}
	for parent, child := 0, 1; child < len(f.heads); parent, child = child, 2*child+1 {
		if child+1 < len(f.heads) && f.order(f.heads[child+1], f.heads[child]) < 0 {
			child++
		}
		if f.order(f.heads[parent], f.heads[child]) < 0 {
			break
		}
		f.heads[parent], f.heads[child] = f.heads[child], f.heads[parent]
	}
	return nil
}
