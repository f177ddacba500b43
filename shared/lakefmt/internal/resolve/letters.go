package resolve

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// setAside makes a record a dead letter, or fails its request if the table or the operation demands it.
func (r *resolver) setAside(q *request, letter lakefmt.DeadLetter, acknowledged bool) error {
	// An overwrite would delete the old row of a record that it skipped.
	if !acknowledged && !q.NeverReject && (r.config.OnBadRecord == lakefmt.Reject || r.overwrites() || q.Exact) {
		return q.fail(lakefmt.Errorf(lakefmt.ErrInvalid, "%s: %s", letter.Place, letter.Reason))
	}
	letter.ID = keys.LetterID(&letter)
	r.letters = append(r.letters, letter)
	q.DeadLettered++
	return nil
}

func (r *resolver) letterSlot(id string) *slot { return r.slots.reserved(reservedLetter, []byte(id)) }

// settleLetters removes the mended dead letters, and adds those that the table does not have yet.
func (r *resolver) settleLetters(ctx context.Context) error {
	mended := r.requests[0].Mended
	for _, id := range mended {
		r.letterSlot(id)
	}
	for _, letter := range r.letters {
		r.letterSlot(letter.ID)
	}
	if err := r.loadKeys(ctx); err != nil {
		return err
	}
	edit := &state.LetterEdit{}
	removed, err := r.removeLetters(ctx, edit, mended)
	if err != nil {
		return err
	}
	for _, letter := range r.letters {
		if s := r.letterSlot(letter.ID); s.Extra == nil {
			// One that fails again keeps its age, which orders it against later changes.
			if since, again := removed[letter.ID]; again {
				letter.Instant = since
			}
			s.Touched, s.Extra, r.draft.Letters = index.Now, []byte{1}, append(r.draft.Letters, letter)
		}
	}
	if edit.Add.Count = len(r.draft.Letters); edit.Add.Count > 0 || len(edit.Remove) > 0 {
		r.draft.Ingest.Letters = edit
	}
	return nil
}

// removeLetters moves what remains of the parcels that hold ids to the draft, and returns the removed letters' instants.
func (r *resolver) removeLetters(ctx context.Context, edit *state.LetterEdit, ids []string) (map[string]lakefmt.Instant, error) {
	wanted, removed := map[string]bool{}, map[string]lakefmt.Instant{}
	for _, id := range ids {
		wanted[id] = true
	}
	for i := 0; i < len(r.state.Letters) && len(removed) < len(wanted); i++ {
		letters, err := r.table.History(r.state).Letters(ctx, r.state.Letters[i])
		if err != nil {
			return nil, err
		}
		count := len(letters)
		letters = slices.DeleteFunc(letters, func(letter lakefmt.DeadLetter) bool {
			if wanted[letter.ID] {
				s := r.letterSlot(letter.ID)
				s.Touched, s.Extra, removed[letter.ID] = index.Now, nil, letter.Instant
			}
			return wanted[letter.ID]
		})
		if len(letters) < count {
			edit.Remove, r.draft.Letters = append(edit.Remove, r.state.Letters[i].Object), append(r.draft.Letters, letters...)
		}
	}
	return removed, nil
}
