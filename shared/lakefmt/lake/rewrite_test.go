package lake_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

var sales = &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "shop string", "price string", "sold date"), Whole: true}

type sale struct {
	id    int
	shop  string
	price string
	day   int64
}

// shop is a table of sales, partitioned by shop, beside a model of its rows.
type shop struct {
	*fixture
	writer *lake.Table
	model  map[int]sale
	sent   []lakefmt.Event
	rng    *rand.Rand
}

func newShop(f *fixture, rows int) *shop {
	f.config.Partition, f.config.Compact.GroupSize = []lakefmt.PartitionField{{Name: "shop"}}, 60
	f.options.Tuning = tuning.Limits{BulkRows: 1, ShardKeys: 16}
	s := &shop{fixture: f, model: map[int]sale{}, rng: rand.New(rand.NewPCG(1, 2))}
	s.writer = s.replica()
	var events []lakefmt.Event
	for id := range rows {
		events = append(events, s.event(lakefmt.Put, s.draw(id)))
	}
	s.write(s.writer, events...)
	return s
}

// updating gives a test's store the Update of the one beneath.
type updating struct {
	storage.Store
	storage.Updater
}

func (s *shop) replica() *lake.Table { return s.replicaOn(s.store) }

func (s *shop) replicaOn(store storage.Store) *lake.Table {
	table, err := lake.Open(updating{store, s.store.Store.(storage.Updater)}, s.options).Table("notes")
	s.must(err)
	return table
}

func (s *shop) draw(id int) sale {
	return sale{id, string(rune('a' + s.rng.IntN(3))), fmt.Sprintf("%d.50", s.rng.IntN(99)), s.rng.Int64N(90)}
}

func (s *shop) event(kind lakefmt.EventKind, row sale) lakefmt.Event {
	s.model[row.id] = row
	if kind == lakefmt.Delete {
		delete(s.model, row.id)
	}
	s.sent = append(s.sent, lakefmt.Event{
		Kind: kind, Shape: sales, Position: lakefmt.Position{Log: uint64(len(s.sent) + 1)},
		Row: schema.Row{}.AppendInt(int64(row.id)).AppendString(row.shop).AppendString(row.price).AppendInt(row.day),
	})
	return s.sent[len(s.sent)-1]
}

func (s *shop) send(later bool, events ...lakefmt.Event) lakefmt.Result {
	s.Helper()
	result, err := s.writer.Write(s.Context(), &lakefmt.Batch{Events: events, PublishLater: later})
	if err != nil || result.DeadLettered > 0 {
		s.Errorf("a write gave %+v, %v", result, err)
	}
	return result
}

// churn changes some rows, as a source would whose key is both id and shop.
func (s *shop) churn() {
	var events []lakefmt.Event
	for range 4 {
		next := s.draw(s.rng.IntN(80))
		old, exists := s.model[next.id]
		if exists && old.shop != next.shop {
			events = append(events, s.event(lakefmt.Delete, old))
		}
		if !exists || old.shop == next.shop || s.rng.IntN(2) == 0 {
			events = append(events, s.event(lakefmt.Put, next))
		}
	}
	s.send(s.rng.IntN(2) == 0, events...)
}

func (s *shop) want(model map[int]sale) (rows []string) {
	derived := len(s.view().Schema().Columns) > len(sales.Columns)
	for _, row := range model {
		sold := time.Unix(row.day*86400, 0).UTC()
		text := fmt.Sprintf("%d:%s:%s:%s", row.id, row.shop, row.price, sold.Format(time.DateOnly))
		if derived {
			text += sold.Format(":2006-01")
		}
		rows = append(rows, text)
	}
	slices.Sort(rows)
	return rows
}

func (s *shop) form(edit func(*lake.Rewrite)) lake.Rewrite {
	r := lake.Rewrite{Config: s.config.Clone(), Types: map[string]lake.Retype{}}
	edit(&r)
	return r
}

var forms = map[string]func(*lake.Rewrite){
	"type": func(r *lake.Rewrite) {
		r.Types["price"] = lake.Retype{Type: schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 2}}
	},
	"partition": func(r *lake.Rewrite) {
		r.Config.Partition = []lakefmt.PartitionField{{Name: "month", Transform: lakefmt.Month, Source: "sold"}}
	},
	"key": func(r *lake.Rewrite) { r.Config.Key = []string{"id", "shop"} },
}

func (s *shop) expectForm(r lake.Rewrite) {
	s.Helper()
	s.expectRows(s.want(s.model)...)
	view := s.view()
	if got := view.Config(); !slices.Equal(got.Key, r.Config.Key) || !slices.Equal(got.Partition, r.Config.Partition) {
		s.Errorf("the table has key %v and partition %v", got.Key, got.Partition)
	}
	if price := view.Schema().Columns[2].Type; (price.Kind == schema.Decimal) != (len(r.Types) > 0) {
		s.Errorf("price is %s", price)
	}
	if result := s.send(false, s.sent...); result.Replays != len(s.sent) {
		s.Errorf("a resend of %d events gave %+v", len(s.sent), result)
	}
}

func TestARewriteRunsBesideAWriterAndKeepsItsPositions(t *testing.T) {
	for name, edit := range forms {
		for _, mode := range []string{"data_before_after", "op_key_only", "copy_on_write"} {
			t.Run(name+" "+mode, func(t *testing.T) {
				bubble(t, func(f *fixture) {
					if mode == "copy_on_write" {
						f.config.Type = lakefmt.CopyOnWrite
					} else {
						f.config.Logging = lakefmt.LoggingMode(mode)
					}
					rewriteBesideWriter(newShop(f, 60), name, edit)
				})
			})
		}
	}
}

func rewriteBesideWriter(s *shop, name string, edit func(*lake.Rewrite)) {
	s.churn()
	r, before, rowsBefore, done := s.form(edit), s.view().Instant(), maps.Clone(s.model), make(chan error, 1)
	go func() {
		_, err := s.replica().Rewrite(lakefmt.WithActor(s.Context(), "ann"), r, lakefmt.RunOptions{})
		done <- err
	}()
	writes := 0
	for ; len(done) == 0; writes++ {
		s.churn()
	}
	s.must(<-done)
	s.churn()
	s.expectForm(r)
	view := s.view()
	if audit := view.Audit(); writes < 3 || len(audit) != 1 || audit[0].Who != "ann" {
		s.Errorf("%d writes went on meanwhile, and the audit is %+v", writes, audit)
	}
	var rows []string
	for record, err := range view.Rows(s.Context(), lakefmt.RowQuery{AsOf: before}) {
		s.must(err)
		rows = append(rows, s.text(view, record.Row))
	}
	slices.Sort(rows)
	if !slices.Equal(rows, s.want(rowsBefore)) {
		s.Errorf("the rows from before are %q", rows)
	}
	for change, err := range view.Changes(s.Context(), lakefmt.ChangeQuery{After: before, Through: lakefmt.Latest}) {
		if name == "key" && errors.Is(err, lakefmt.ErrConflict) {
			return
		}
		s.must(err)
		rows = append(slices.DeleteFunc(rows, func(row string) bool { return row == s.text(view, change.Before) }), s.text(view, change.After))
	}
	rows = slices.DeleteFunc(rows, func(row string) bool { return row == "" })
	slices.Sort(rows)
	if name == "key" || !slices.Equal(rows, s.want(s.model)) {
		s.Errorf("the feed from before leads to %q", rows)
	}
}

func TestTheCompactorFinishesARewriteWhereverItsAuthorDies(t *testing.T) {
	for name, edit := range forms {
		for writes, died := 2, true; died; writes += 7 {
			bubble(t, func(f *fixture) {
				s := newShop(f, 12)
				r, left := s.form(edit), make(chan bool, writes)
				author := s.replicaOn(hooked{f.store, func(verb, _ string) error {
					if verb == "create" {
						select {
						case left <- true:
						default:
							return storage.ErrUnavailable
						}
					}
					return nil
				}})
				_, err := author.Rewrite(f.Context(), r, lakefmt.RunOptions{})
				died = err != nil
				if died && len(s.view().Status().Notices)+len(s.view().Audit()) == 0 {
					return // It had not begun.
				}
				s.expectRows(s.want(s.model)...)
				s.churn()
				time.Sleep(time.Hour)
				for more := true; more; {
					report, err := s.replica().Compact(f.Context(), lakefmt.RunOptions{Budget: time.Second})
					f.must(err)
					more = report.More
				}
				s.expectForm(r)
			})
			if t.Failed() {
				t.Fatalf("for a new %s, whose author died after %d writes", name, writes)
			}
		}
	}
}

func TestARowThatDoesNotFitStopsARewrite(t *testing.T) {
	for _, c := range []struct {
		form func(*lake.Rewrite)
		want string
	}{
		{forms["type"], `the row with key "3" cannot be rewritten, since the value "n/a" of column "price" does not convert exactly to decimal(9,2)`},
		{func(r *lake.Rewrite) { r.Config.Key = []string{"price"} }, `the row with key "3" and the row with key "4" would both have the key "n/a"`},
		{func(r *lake.Rewrite) { r.Config.Key = []string{"note"} }, `cannot be rewritten, since key column "note" is null`},
	} {
		bubble(t, func(f *fixture) {
			s := newShop(f, 0)
			s.write(s.writer, s.event(lakefmt.Put, sale{3, "a", "n/a", 1}), s.event(lakefmt.Put, sale{4, "b", "n/a", 1}))
			_, err := s.writer.Write(f.Context(), &lakefmt.Batch{Declare: &lakefmt.Shape{Schema: notes.Schema}})
			f.must(err)
			rows := s.rows()
			for _, dryRun := range []bool{true, false} {
				_, err := s.replica().Rewrite(f.Context(), s.form(c.form), lakefmt.RunOptions{DryRun: dryRun})
				if !errors.Is(err, lakefmt.ErrConflict) || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
				s.expectRows(rows...)
				if view := s.view(); len(view.Schemas()) != 2 || len(view.Audit())+len(view.Status().Notices) > 0 {
					t.Errorf("the table has changed: %+v", view.Status())
				}
			}
		})
	}
}

func TestAValueThatOnlyHistoryHoldsDoesNotStopARewrite(t *testing.T) {
	bubble(t, func(f *fixture) {
		s := newShop(f, 0)
		s.write(s.writer, s.event(lakefmt.Put, sale{3, "a", "n/a", 1}), s.event(lakefmt.Put, sale{3, "a", "7", 1}))
		_, err := s.replica().Rewrite(f.Context(), s.form(forms["type"]), lakefmt.RunOptions{})
		f.must(err)
		// The writer has not heard of the new type, which stays all the same.
		if result := s.write(s.writer, s.event(lakefmt.Put, sale{4, "a", "1.5", 1}), s.event(lakefmt.Put, sale{5, "a", "?", 1})); result.DeadLettered != 1 {
			t.Errorf("got %+v, want one dead letter", result)
		}
		var feed []string
		view := s.view()
		for change, err := range view.Changes(f.Context(), lakefmt.ChangeQuery{}) {
			f.must(err)
			feed = append(feed, s.text(view, change.After))
		}
		if want := []string{"3:a::1970-01-02", "3:a:7.00:1970-01-02", "4:a:1.50:1970-01-02"}; !slices.Equal(feed, want) {
			t.Errorf("the feed is %q, want %q", feed, want)
		}
	})
}

func TestOldRowsAreFoundByTheirNewPartition(t *testing.T) {
	bubble(t, func(f *fixture) {
		s := newShop(f, 20)
		before, want := s.view().Instant(), maps.Clone(s.model)
		maps.DeleteFunc(want, func(_ int, row sale) bool { return row.day >= 31 })
		_, err := s.replica().Rewrite(f.Context(), s.form(forms["partition"]), lakefmt.RunOptions{})
		f.must(err)
		// This writer still has the old settings.
		s.write(s.writer, s.event(lakefmt.Put, sale{99, "a", "1.50", 1}))
		var rows []string
		view := s.view()
		for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{AsOf: before, Partitions: []string{"month=1970-01"}, Columns: []string{"month"}}) {
			f.must(err)
			rows = append(rows, s.text(view, record.Row))
		}
		slices.Sort(rows)
		if !slices.Equal(rows, s.want(want)) || len(rows) == 0 {
			t.Errorf("January had %q", rows)
		}
	})
}

func TestAMaskOfTheKeyEndsHistoryAndStillTellsReplays(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.MaskKey = "a secret that is long enough for a test"
		s := newShop(f, 6)
		before := s.view().Instant()
		s.send(false, s.event(lakefmt.Delete, s.model[5]))
		r := s.form(func(r *lake.Rewrite) {
			r.Config.Mask = lakefmt.Masks{"id": lakefmt.MaskHash, "shop": lakefmt.MaskHash}
		})
		_, err := s.replica().Rewrite(f.Context(), r, lakefmt.RunOptions{})
		f.must(err)
		if result := s.send(false, s.sent...); result.Replays != len(s.sent) {
			t.Errorf("a resend gave %+v", result)
		}
		if result := s.send(false, s.event(lakefmt.Put, s.draw(0))); result.Updated != 1 {
			t.Errorf("a change of a stored row gave %+v", result)
		}
		for _, row := range s.rows() {
			if values := strings.Split(row, ":"); !lakefmt.LooksHashed([]byte(values[0])) || !lakefmt.LooksHashed([]byte(values[1])) {
				t.Errorf("row %s is not masked", row)
			}
		}
		for _, err := range s.view().Rows(f.Context(), lakefmt.RowQuery{AsOf: before}) {
			if _, cleaned := errors.AsType[*lakefmt.CleanedError](err); !cleaned {
				t.Fatalf("the clear rows can be read: %v", err)
			}
		}
		for range 3 {
			_, err := s.replica().Clean(f.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
			time.Sleep(3 * time.Minute)
		}
		objects, err := f.store.List(f.Context(), storage.Listing{})
		f.must(err)
		for _, object := range objects {
			if strings.Contains(object.Key, "shop=a/") || strings.Contains(object.Key, "shop=b/") {
				t.Errorf("%s is left", object.Key)
			}
		}
		if rows := s.rows(); len(rows) != 5 {
			t.Errorf("the rows are %q", rows)
		}
	})
}
