package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// erasure is one call of Erase. The ledger had before changes when it began, and after when it returned.
type erasure struct {
	key           string
	before, after int
	err           error
}

// simulateErasures is simulate with erasers in place of readers. The model knows no erasure, so the ledger is
// the judge: history must lack just the erased keys' changes, and no object may have a value that only those had.
// With masks, the column v is also blanked halfway, history included.
func (s *scenario) simulateErasures(masks bool) {
	s.source.logs, s.format1Share, s.quota, s.ambush = s.logs, 0, nil, false
	// The feed must reach back as far as the rows do, to show what an erasure with no answer did.
	s.garble, s.config.Retain.Changes = markValues, max(s.config.Retain.Changes, s.config.Retain.Snapshots)
	s.schedule(pick(s.rng, 3, 6, 9))
	s.addFaults()
	s.castWriters()
	s.castServices()
	var erasures []*erasure
	s.cast("eraser", 0.5, func(*actor) {
		e, r := &erasure{key: strconv.Itoa(s.rng.IntN(s.source.keys)), before: s.ledger.total}, s.replica()
		erasures = append(erasures, e)
		_, e.err = r.table.Erase(r.ctx, lakefmt.Erasure{Keys: [][]string{{e.key}}})
		e.after = s.ledger.total
		s.tolerate(describe(e.err, "erase"))
	})
	if masks {
		s.cast("masker", 0.3, func(*actor) { s.tolerate(describe(blankHistory(s.replica()), "mask")) })
	}
	s.cast("redactor", 0.5, func(*actor) { s.serve((*lake.Table).Redact) })
	s.run()
	s.fault = func(*call) fault { return noFault }
	s.killAll()
	if masks && s.ledger.total > 0 {
		s.alone(func(r *replica) { s.check(blankHistory(r)) })
	}
	s.finishErasures()
	if s.ledger.total > 0 && !s.failed() {
		s.check(s.judgeErasures(erasures, masks))
	}
	s.killAll()
}

// markValues ends each value of v with a mark, so that a search for one cannot find the start of another.
func markValues(b *lakefmt.Batch) {
	for i := range b.Events {
		e := &b.Events[i]
		if e.Shape == nil {
			continue
		}
		values, _ := e.Shape.Split(e.Row, nil) // The simulation made the row.
		e.Row = nil
		for at, v := range values {
			if t := &e.Shape.Columns[at].Type; at == toastColumn && v != nil {
				e.Row = e.Row.AppendString("<" + string(t.AppendText(nil, v)) + ">")
			} else {
				e.Row = e.Row.AppendValue(t.Kind, v)
			}
		}
	}
}

var markedValue = regexp.MustCompile(`<v\d+>`)

func blankHistory(r *replica) error {
	config, _, err := r.table.Describe(r.ctx)
	if err != nil {
		return err
	}
	config.Mask = lakefmt.Masks{"v": lakefmt.MaskBlank}
	if _, err = r.table.Configure(r.ctx, config, false); err == nil {
		_, err = r.table.MaskHistory(r.ctx)
	}
	return err
}

// blank takes v, which is the last column of a row's text, out of every change.
func (l *ledger) blank() {
	for _, commit := range l.commits {
		for i := range commit.changes {
			for _, image := range []*hudiread.Row{&commit.changes[i].before, &commit.changes[i].after} {
				rest, _, _ := strings.Cut(string(*image), " v=")
				*image = hudiread.Row(rest)
			}
		}
	}
}

// finishErasures is the compactor, called until no erasure is left.
func (s *scenario) finishErasures() {
	s.spawn("last compactor", func(a *actor) {
		for range 12 {
			r := s.newReplica()
			view, err := r.table.View(r.ctx)
			if errors.Is(err, lakefmt.ErrNoTable) {
				return
			}
			s.check(err)
			if err != nil || !slices.ContainsFunc(view.Receipts(), func(r lakefmt.Receipt) bool { return r.Stage != lakefmt.Finished }) {
				return
			}
			s.check(s.upkeep(r, (*lake.Table).Compact, lakefmt.RunOptions{}))
			if !a.waitUntil(time.Now().Add(5 * lease)) {
				return
			}
		}
		s.check(errors.New("an erasure does not finish"))
	})
	s.run()
}

func (s *scenario) judgeErasures(erasures []*erasure, masks bool) error {
	ctx, table := context.Background(), s.coldTable()
	view, err := table.View(ctx)
	if err != nil {
		return err
	}
	if masks {
		s.ledger.blank()
	}
	gone, err := s.erasedChanges(ctx, view, erasures)
	if err != nil {
		return err
	}
	secrets := s.ledger.forget(gone)
	isSecret := func(value string) bool { return masks || secrets[value] }
	return errors.Join(s.searchFolder(ctx, isSecret), s.ledger.checkAll(ctx, view, len(s.ledger.commits)), s.verify(ctx, table))
}

// erasedChanges returns those that an erasure had to take, and those that it might and did.
func (s *scenario) erasedChanges(ctx context.Context, view *lake.View, erasures []*erasure) (map[lakefmt.FeedPlace]bool, error) {
	earliest, _ := view.Earliest()
	feed, err := readChanges(ctx, view, lakefmt.ChangeQuery{After: earliest, Through: lakefmt.Latest}, noLimit)
	gone, all := map[lakefmt.FeedPlace]bool{}, s.ledger.changes(0, lakefmt.Latest)
	for _, e := range erasures {
		for i, c := range all {
			must, may := e.err == nil && i < e.before, e.err != nil || i < e.after
			if c.key == e.key && (must || may && c.place.Instant > earliest && !slices.Contains(feed, c)) {
				s.count("erase: a change is gone")
				for _, earlier := range all[:i+1] {
					gone[earlier.place] = gone[earlier.place] || earlier.key == e.key
				}
			}
		}
	}
	return gone, err
}

// forget takes changes out of the ledger, and returns the values that no other has.
func (l *ledger) forget(gone map[lakefmt.FeedPlace]bool) map[string]bool {
	secrets, table := map[string]bool{}, rows{}
	for _, kept := range []bool{false, true} {
		for _, c := range l.changes(0, lakefmt.Latest) {
			for _, value := range markedValue.FindAllString(string(c.before+c.after), -1) {
				if gone[c.place] != kept {
					secrets[value] = !kept
				}
			}
		}
	}
	for i := range l.commits {
		c := &l.commits[i]
		c.changes = slices.DeleteFunc(c.changes, func(c change) bool { return gone[c.place] })
		for _, change := range c.changes {
			table[change.key] = change.after
			if change.after == "" {
				delete(table, change.key)
			}
		}
		c.rows = maps.Clone(table)
	}
	return secrets
}

func (s *scenario) searchFolder(ctx context.Context, isSecret func(string) bool) error {
	objects, err := s.folder.List(ctx, storage.Listing{})
	for i := 0; err == nil && i < len(objects); i++ {
		var body []byte
		if body, err = s.folder.Get(ctx, objects[i].Key); err == nil {
			body, err = hudiread.Plain(body)
		}
		for _, value := range markedValue.FindAll(body, -1) {
			if isSecret(string(value)) {
				return fmt.Errorf("%s still holds %s", objects[i].Key, value)
			}
			s.count("erase: another row's value is found")
		}
		err = describe(err, "%s", objects[i].Key)
	}
	return err
}
