// Package aside keeps the records that are not in the table: dead letters, and events that wait.
package aside

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Letters is one commit's edit of a table's dead letters.
type Letters struct {
	// Files is the table's, and Read reads one.
	Files []state.SideFile
	Read  func(context.Context, state.SideFile) ([]lakefmt.DeadLetter, error)
	// Indexed returns what the index has for a letter's ID. Its Extra is not nil while the table has the letter.
	Indexed func(id string) *index.State

	// Kept is the content of the commit's new file.
	Kept []lakefmt.DeadLetter
	edit state.LetterEdit
	// removed holds the instants of the letters that Remove found.
	removed map[string]lakefmt.Instant
}

// Remove takes letters out. Files are immutable, so the rest of each file that held one moves to Kept.
func (l *Letters) Remove(ctx context.Context, ids []string) error {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	l.removed = map[string]lakefmt.Instant{}
	for i := 0; i < len(l.Files) && len(l.removed) < len(wanted); i++ {
		letters, err := l.Read(ctx, l.Files[i])
		if err != nil {
			return err
		}
		var rest []lakefmt.DeadLetter
		for _, letter := range letters {
			if !wanted[letter.ID] {
				rest = append(rest, letter)
				continue
			}
			indexed := l.Indexed(letter.ID)
			indexed.Touched, indexed.Extra = index.Now, nil
			l.removed[letter.ID] = letter.Instant
		}
		if len(rest) < len(letters) {
			l.edit.Remove, l.Kept = append(l.edit.Remove, l.Files[i].Object), append(l.Kept, rest...)
		}
	}
	return nil
}

// Add adds the letters that the table does not have yet. It comes after Remove, and reuses their slice, since a whole body can be bad.
func (l *Letters) Add(letters ...lakefmt.DeadLetter) {
	fresh := letters[:0]
	for _, letter := range letters {
		indexed := l.Indexed(letter.ID)
		if indexed.Extra != nil {
			continue
		}
		// One that fails again keeps its age, which orders it against later changes.
		if since, again := l.removed[letter.ID]; again {
			letter.Instant = since
		}
		indexed.Touched, indexed.Extra = index.Now, []byte{1}
		fresh = append(fresh, letter)
	}
	l.Kept = slices.Insert(fresh, 0, l.Kept...)
}

// Edit returns the entry's part, without its reference to Kept, or nil if nothing changes.
func (l *Letters) Edit() *state.LetterEdit {
	if len(l.Kept) == 0 && len(l.edit.Remove) == 0 {
		return nil
	}
	l.edit.Add.Count = len(l.Kept)
	return &l.edit
}
