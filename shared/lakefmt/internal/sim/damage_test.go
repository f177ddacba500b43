package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// The kinds of damage. A nil result is a missing object.
var damages = map[string]func([]byte) []byte{
	"missing":   func([]byte) []byte { return nil },
	"cut short": func(b []byte) []byte { return b[:len(b)/2] },
	"flipped":   func(b []byte) []byte { return flip(b, len(b)/2) },
	// In a log, this byte belongs to the last record.
	"flipped near the end": func(b []byte) []byte { return flip(b, len(b)-20) },
}

func flip(b []byte, at int) []byte {
	if b = bytes.Clone(b); len(b) > 0 {
		b[max(at, 0)] ^= 1
	}
	return b
}

// TestDamageNeverGivesWrongRows damages each object in turn, of a table that has every kind of them.
func TestDamageNeverGivesWrongRows(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			s.put(1, 2, 3, 4)
			s.commit(s.operation(lakefmt.OpBulkInsert, 5, 6))
			s.put(1, -2, 6)
			s.commit(s.operation(lakefmt.OpDeletePartition))
			s.settle()
			setAside := s.draft(2, 4, 7, 9)
			setAside.events[3].toast, setAside.events[3].v = true, ""
			s.commit(setAside)
			s.force((*lake.Table).Compact)
			s.put(4, -7, 2)
			s.put(2)
			for _, object := range s.objects() {
				body, err := s.folder.Get(s.r.ctx, object.Key)
				s.check(err)
				for name, damage := range damages {
					if damaged := damage(body); damaged == nil || !bytes.Equal(damaged, body) {
						s.replace(object.Key, damaged)
						if err := s.checkDamage(object.Key); err != nil {
							t.Errorf("%s %s: %v", object.Key, name, err)
						}
					}
				}
				s.replace(object.Key, append([]byte{}, body...))
			}
		})
	})
}

func (w *world) replace(key string, body []byte) {
	w.check(w.folder.Delete(context.Background(), key))
	if body != nil {
		w.check(w.folder.Create(context.Background(), key, body))
	}
}

// checkDamage wants right answers or an ErrCorrupt. Verify must name the object, unless it is of no use to anybody.
func (w *world) checkDamage(key string) error {
	ctx := context.Background()
	view, err := w.coldTable().View(ctx)
	if err == nil && view.Status().Unpublished > 0 {
		// Without its timeline file the last commit is merely unpublished, and the next writer publishes it again.
		return w.ledger.checkRows(ctx, view, lakefmt.RowQuery{AsOf: lakefmt.Latest})
	}
	if err == nil {
		err = w.readEverything(ctx, view)
	}
	if err != nil && !errors.Is(err, lakefmt.ErrCorrupt) {
		return err
	}
	// Hudi's readers use the cdc files and all that is not private, but for the date in a partition's marker.
	used := err != nil || !isPrivate(key) || strings.HasSuffix(key, ".cdc")
	if body, _ := w.folder.Get(ctx, key); !used || timeline.IsPartitionMeta(path.Dir(key), body) {
		return nil
	}
	verdict, err := w.coldTable().Verify(ctx)
	if !slices.ContainsFunc(verdict.Problems, func(p lakefmt.Problem) bool { return p.Object == key || strings.Contains(p.Message, key) }) {
		return errors.Join(fmt.Errorf("verify does not name it: %+v", verdict.Problems), err)
	}
	return nil
}

func (w *world) readEverything(ctx context.Context, view *lake.View) error {
	byKey := lakefmt.RowQuery{AsOf: lakefmt.Latest}
	for id := range 30 {
		byKey.Keys = append(byKey.Keys, []string{strconv.Itoa(id)})
	}
	errs := []error{w.ledger.checkRows(ctx, view, byKey), w.ledger.checkAll(ctx, view, 4)}
	for _, err := range view.DeadLetters(ctx) {
		errs = append(errs, err)
	}
	// One query's right complaint must not hide another's wrong answer.
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, lakefmt.ErrCorrupt) }); i >= 0 {
		return errs[i]
	}
	return errors.Join(errs...)
}
