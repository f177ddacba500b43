package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

const deadLettersKind = "dead-letters"

// DeadLetters reads the records that a table has set aside.
type DeadLetters struct {
	plain
	// at names the last one that was read.
	at struct {
		Instant lakefmt.Instant `json:"i"`
		ID      string          `json:"id"`
		Order   string          `json:"o,omitempty"`
	}
}

// OpenDeadLetters needs the table's name or a cursor. The order is OldestFirst, which is the default, or NewestFirst.
func OpenDeadLetters(ctx context.Context, l *lake.Lake, table, order, cursor string) (*DeadLetters, error) {
	d := new(DeadLetters)
	if err := d.open(ctx, l, deadLettersKind, table, cursor, &d.at); err != nil {
		return nil, err
	}
	return d, settleOrder(&d.at.Order, order, cursor)
}

func (d *DeadLetters) all(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	if d.at.Order == NewestFirst {
		return d.view.NewestDeadLetters(ctx)
	}
	return d.view.DeadLetters(ctx)
}

// Cursor leads on to the dead letters that have not been read. Oldest first, that includes newer ones.
func (d *DeadLetters) Cursor() string {
	return encodeCursor(deadLettersKind, d.name, d.view.ID(), &d.at)
}

// Read passes on dead letters, as far as the page takes them. If the one that the cursor
// names has been replayed since, the others of its commit come again, so that none is missed.
func (d *DeadLetters) Read(ctx context.Context, page *Page, emit func(lakefmt.DeadLetter) error) error {
	read, err := d.countRead(ctx)
	if err != nil {
		return err
	}
	unread := func(yield func(lakefmt.DeadLetter, error) bool) {
		for letter, err := range d.all(ctx) {
			read--
			if (read < 0 || err != nil) && !yield(letter, err) {
				return
			}
		}
	}
	_, d.more, err = fill(page, unread, func(letter lakefmt.DeadLetter) error {
		d.at.Instant, d.at.ID = letter.Instant, letter.ID
		return emit(letter)
	})
	return err
}

// ReadJSON implements [JSONReader].
func (d *DeadLetters) ReadJSON(ctx context.Context, page *Page, _ string, emit func([]byte) error) error {
	return d.Read(ctx, page, func(letter lakefmt.DeadLetter) error {
		text, err := MarshalLetter(&letter, &letter.Raw)
		if err != nil {
			return err
		}
		return emit(text)
	})
}

// MarshalLetter is json.Marshal for a value that holds a dead letter, whose record may be too large for that to copy. It clears the record.
func MarshalLetter(v any, record *[]byte) ([]byte, error) {
	raw := *record
	if len(raw) == 0 {
		return json.Marshal(v)
	}
	*record = []byte{}
	text, err := json.Marshal(v)
	// No string can hold this, since its quotes would be escaped.
	const opening = `"raw":"`
	before, after, _ := bytes.Cut(text, []byte(opening))
	whole := paging.Make(len(text) + base64.StdEncoding.EncodedLen(len(raw)))[:0]
	whole = append(append(whole, before...), opening...)
	return append(base64.StdEncoding.AppendEncode(whole, raw), after...), err
}

// countRead counts the view's dead letters that lie before the cursor.
func (d *DeadLetters) countRead(ctx context.Context) (int, error) {
	if d.at.Instant == 0 {
		return 0, nil
	}
	passed, seen := 0, 0
	for letter, err := range d.all(ctx) {
		seen++
		ahead := cmp.Compare(letter.Instant, d.at.Instant)
		if d.at.Order == NewestFirst {
			ahead = -ahead
		}
		switch {
		case err != nil, ahead > 0:
			return passed, err
		case ahead < 0:
			passed = seen
		case letter.ID == d.at.ID:
			return seen, nil
		}
	}
	return passed, nil
}
