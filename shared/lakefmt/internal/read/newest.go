package read

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// NewestDeadLetters is DeadLetters backwards.
func (r Reader) NewestDeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	return stream.Of(func(emit func(lakefmt.DeadLetter) error) error {
		for _, file := range slices.Backward(r.State.Letters) {
			letters, err := r.history().Letters(ctx, file)
			if err == nil {
				slices.Reverse(letters)
				err = stream.Each(stream.Values(letters), emit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
