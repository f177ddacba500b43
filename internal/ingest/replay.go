package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Replayed is the result of ingesting a table's dead letters again.
type Replayed struct {
	Answer
	// Unmended lists those that still cannot be decoded, and so stay as they were.
	Unmended []Unmended `json:"unmended"`
}

// Unmended is a dead letter that is still bad.
type Unmended struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Replay ingests dead letters again under the present settings: those with the IDs, or all if there are
// none. The commit that applies a letter also removes it, and it never overwrites a newer change.
func (s *Service) Replay(ctx context.Context, table string, ids []string) (Replayed, error) {
	replayed := Replayed{Answer: newAnswer(), Unmended: []Unmended{}}
	err := s.eachLetterBatch(ctx, table, ids, func(_ *lake.Table, letters []lakefmt.DeadLetter) error {
		return s.replayInHalves(ctx, table, letters, &replayed)
	})
	return replayed, err
}

// replayInHalves cuts between letters, so that each is still removed by the commit that applies it.
func (s *Service) replayInHalves(ctx context.Context, table string, letters []lakefmt.DeadLetter, total *Replayed) error {
	err := s.replayBatch(ctx, table, letters, total)
	half := len(letters) / 2
	if half == 0 || !errors.Is(err, lakefmt.ErrTooLarge) {
		return err
	}
	if err := s.replayInHalves(ctx, table, letters[:half], total); err != nil {
		return err
	}
	return s.replayInHalves(ctx, table, letters[half:], total)
}

func (s *Service) replayBatch(ctx context.Context, table string, letters []lakefmt.DeadLetter, total *Replayed) error {
	in := input{count: len(letters), sequential: true, read: func(d *decoder, i int) { d.replay(&letters[i]) }}
	ctx, leave := s.lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	for i := range letters {
		in.largest = max(in.largest, len(letters[i].Raw))
		account.From(ctx).Count(int64(len(letters[i].Raw)))
	}
	j, err := s.decode(ctx, Request{Table: table, Acknowledged: true}, in)
	if err != nil {
		return err
	}
	defer j.free()
	answer, err := j.commit(ctx, in)
	if err != nil {
		return err
	}
	total.Add(answer)
	total.DeadLettered += len(j.unmended)
	total.Unmended = append(total.Unmended, j.unmended...)
	return nil
}

func (d *decoder) replay(letter *lakefmt.DeadLetter) {
	d.letter = letter
	if f, record := parseFormat(letter); f.as == asValue {
		d.record(record, f, letter.Place)
	} else {
		d.text(letter.Raw, f, letter.Place)
	}
}

// Discard removes dead letters for good: those with the IDs, or all if there are none. It counts them.
func (s *Service) Discard(ctx context.Context, table string, ids []string) (count int, err error) {
	err = s.eachLetterBatch(ctx, table, ids, func(handle *lake.Table, letters []lakefmt.DeadLetter) error {
		batch := lakefmt.Batch{Audit: &lakefmt.Audit{Operation: "discard-dead-letters", Detail: fmt.Sprintf("letters removed: %d", len(letters))}}
		for i := range letters {
			batch.Mended = append(batch.Mended, letters[i].ID)
		}
		count += len(letters)
		_, err := handle.Write(ctx, &batch)
		return err
	})
	return count, err
}

// eachLetterBatch visits the chosen dead letters, oldest first, in batches that fit in memory.
func (s *Service) eachLetterBatch(ctx context.Context, table string, ids []string, visit func(*lake.Table, []lakefmt.DeadLetter) error) error {
	handle, err := s.lake.Table(table)
	if err != nil {
		return err
	}
	view, err := handle.View(ctx)
	if err != nil {
		return err
	}
	var (
		letters []lakefmt.DeadLetter
		size    int64
		unseen  = slices.Clone(ids)
	)
	for letter, err := range view.DeadLetters(ctx) {
		if err != nil {
			return err
		}
		if len(ids) > 0 && !slices.Contains(ids, letter.ID) {
			continue
		}
		unseen = slices.DeleteFunc(unseen, func(id string) bool { return id == letter.ID })
		letters = append(letters, letter)
		size += int64(len(letter.Raw))
		if size >= s.body.Bytes/8 || len(letters) == s.maxRecords {
			if err := visit(handle, letters); err != nil {
				return err
			}
			letters, size = nil, 0
		}
	}
	if len(unseen) > 0 {
		return invalid("table %s has no dead letter %.80q: list them with cdclake dead-letters %s", table, unseen[0], table)
	}
	if len(letters) == 0 {
		return nil
	}
	return visit(handle, letters)
}
