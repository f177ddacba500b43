package history

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Letters reads one of the state's files of dead letters.
func (r Reader) Letters(ctx context.Context, file state.SideFile) (letters []lakefmt.DeadLetter, err error) {
	err = r.Blobs.OpenJSON(ctx, file.Ref, (*state.LetterFile)(&letters))
	for i := range letters {
		if letters[i].Instant == 0 {
			letters[i].Instant = file.Since
		}
	}
	return letters, err
}
