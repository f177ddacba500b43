// Package stream has the few ways in which the engine combines sequences that can fail.
// In all of them an error is the last item, and an item is valid until the next.
package stream

import (
	"context"
	"errors"
	"iter"

	"golang.org/x/sync/errgroup"
)

// MinPerGoroutine is the fewest rows or keys whose work is worth a goroutine.
const MinPerGoroutine = 2000

// errStopped unwinds a producer whose consumer has left.
var errStopped = errors.New("the consumer stopped")

// Of turns a producer into a sequence. The producer must return the first error that emit gives.
func Of[T any](produce func(emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := produce(func(item T) error {
			if !yield(item, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			var none T
			yield(none, err)
		}
	}
}

// Each visits the items until the sequence or visit fails.
func Each[T any](items iter.Seq2[T, error], visit func(T) error) error {
	for item, err := range items {
		if err == nil {
			err = visit(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Parallel calls do for 0 to n-1, at most limit at once, and returns the first error.
func Parallel(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}

// Together runs tasks at once, and returns the first error.
func Together(ctx context.Context, tasks ...func(context.Context) error) error {
	return Parallel(ctx, len(tasks), max(len(tasks), 1), func(ctx context.Context, i int) error { return tasks[i](ctx) })
}
