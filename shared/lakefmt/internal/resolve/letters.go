package resolve

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/aside"
)

// setAside makes a record a dead letter, or fails its request if the table or the operation demands it.
func (r *resolver) setAside(q *request, letter lakefmt.DeadLetter, acknowledged bool) error {
	// An overwrite would delete the old row of a record that it skipped.
	if !acknowledged && !q.NeverReject && (r.config.OnBadRecord == lakefmt.Reject || r.overwrites() || q.Exact) {
		return q.fail(lakefmt.Errorf(lakefmt.ErrInvalid, "%s: %s", letter.Place, letter.Reason))
	}
	if r.masks == nil {
		letter.ID = keys.LetterID(&letter) // Masking gives it one too.
	}
	r.letters = append(r.letters, letter)
	q.DeadLettered++
	return nil
}

func (r *resolver) letterKey(id string) *keyState { return r.keys.reserved(reservedLetter, []byte(id)) }

// settleLetters removes the mended dead letters, and adds those that the table does not have yet.
func (r *resolver) settleLetters(ctx context.Context) error {
	mended := r.requests[0].Mended
	for _, id := range mended {
		r.letterKey(id)
	}
	for _, letter := range r.letters {
		r.letterKey(letter.ID)
	}
	if err := r.loadKeys(ctx); err != nil {
		return err
	}
	letters := &aside.Letters{
		Files: r.state.Letters, Read: r.table.History(r.state).Letters,
		Indexed: func(id string) *index.State { return &r.letterKey(id).State },
	}
	if err := letters.Remove(ctx, mended); err != nil {
		return err
	}
	letters.Add(r.letters...)
	r.draft.Letters, r.draft.Ingest.Letters = letters.Kept, letters.Edit()
	return nil
}
