package resolve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Equal rows are found by reading the table, once for a whole commit. An index of contents would
// go stale with every change of schema: the source's old rows then gain defaults and lose columns.

// search is for the old rows of the events that compare the same columns, and may take the same rows.
type search struct {
	columns []int
	// whole means that the events have all of their source's columns.
	whole bool
	// first stands for all the events.
	first *event
	// stored holds those whose row may be in the table's files.
	stored []*event
	// widths lists, rising, the numbers of columns that rows were compared by. An old row is not compared in those added since.
	widths []int
	// wanted counts the rows still to be read, and found holds those that are at hand. Both go by content.
	wanted map[content]*int
	found  map[content][]offered
}

// content is a hash of the values by which a row is compared.
type content [sha256.Size]byte

// offered is a key's row, for as long as it has no later change.
type offered struct {
	*keyState
	change int
}

// equalRows holds a commit's searches.
type equalRows struct {
	searches []*search
	// missing counts the rows that are still to be read.
	missing int
	values  []schema.Value
	spelled []byte
	compact bytes.Buffer
}

// admits reports whether a row is of the events' source table and, for a snapshot, may be from before it.
func (r *resolver) admits(s *search, row *index.State) bool {
	e := s.first
	if e.Position.Snapshot {
		return r.judge.MayPredate(row, &e.Event)
	}
	ofTable := row.Origin.Table == e.Origin.Table || row.Origin.Table == 0 || e.Origin.Table == 0
	// If a change took a row that waits for finish-snapshot, the equal one that it meant would stay for ever.
	return ofTable && !r.judge.IsGone(e.Origin.Table, row)
}

// mayTake is admits for an event that has been judged, when it is known whether its snapshot began a new log.
func (r *resolver) mayTake(e *event, row *index.State) bool {
	if e.Position.Snapshot {
		return r.judge.Predates(row, &e.Event)
	}
	return r.admits(e.keyless.search, row)
}

func (r *resolver) searchFor(e *event, known map[searchID]*search) *search {
	id := searchID{shape: e.keyless.oldShape, table: e.Origin.Table}
	if e.Position.Snapshot {
		id.snapshot = e.Position.Log
	}
	if known[id] == nil {
		columns := r.rows.Compared(id.shape)
		same := searchID{columns: fmt.Sprint(columns, id.shape.Whole), table: id.table, snapshot: id.snapshot}
		if known[same] == nil {
			known[same] = &search{columns: columns, whole: id.shape.Whole, first: e, wanted: map[content]*int{}, found: map[content][]offered{}}
			r.equal.searches = append(r.equal.searches, known[same])
		}
		known[id] = known[same]
	}
	return known[id]
}

// searchID names a search by a shape, or by its columns.
type searchID struct {
	shape    *lakefmt.Shape
	columns  string
	table    uint32
	snapshot uint64
}

// contentOf hashes a row's values in the first width of a search's columns.
func (r *resolver) contentOf(s *search, row schema.Row, width int) content {
	q := &r.equal
	q.values, _ = r.schema.Split(row, q.values) // The row was built or read by this schema.
	q.spelled = binary.AppendUvarint(q.spelled[:0], uint64(width))
	for _, i := range s.columns[:width] {
		v, column := q.values[i], &r.schema.Columns[i]
		// MySQL spaces JSON in a snapshot, and not in a change.
		q.compact.Reset()
		if v != nil && strings.HasSuffix(column.Semantic, ".Json") && json.Compact(&q.compact, v.Bytes()) == nil {
			q.spelled = schema.Row(q.spelled).AppendBytes(q.compact.Bytes())
		} else {
			q.spelled = schema.Row(q.spelled).AppendValue(schema.String, v)
		}
	}
	return sha256.Sum256(q.spelled)
}

// widthIn returns in how many of a search's columns a row is compared: those that it was inserted with, or has a value in.
func (r *resolver) widthIn(s *search, key []byte, row schema.Row) int {
	width := len(s.columns)
	if s.whole {
		width, _ = slices.BinarySearch(s.columns, widthOf(key))
	}
	if width < len(s.columns) {
		r.equal.values, _ = r.schema.Split(row, r.equal.values)
		for n := width; n < len(s.columns); n++ {
			if r.equal.values[s.columns[n]] != nil {
				width = n + 1
			}
		}
	}
	if at, known := slices.BinarySearch(s.widths, width); !known {
		s.widths = slices.Insert(s.widths, at, width)
		for _, e := range s.stored {
			old := r.contentOf(s, e.keyless.old, width)
			if s.wanted[old] == nil {
				s.wanted[old] = new(int)
			}
			*s.wanted[old]++
		}
	}
	return width
}

// findEqualRows reads the stored rows that the events may take. It reads the newest groups first, and stops once it has all.
func (r *resolver) findEqualRows(ctx context.Context) error {
	if !r.config.Keyless {
		return nil
	}
	known, partitions := map[searchID]*search{}, map[string]bool{}
	for e := range r.all {
		if k := e.keyless; k != nil && k.old != nil {
			k.search = r.searchFor(e, known)
			if !e.Position.Snapshot || r.judge.MayRepeat(&e.Event) {
				k.search.stored, partitions[k.oldPartition.Path] = append(k.search.stored, e), true
				r.equal.missing, r.draft.exclusive = r.equal.missing+1, true
			}
		}
	}
	for _, g := range slices.Backward(slices.Collect(r.state.Live())) {
		if r.equal.missing > 0 && g.Rows > 0 && partitions[g.Partition] && !slices.Contains(r.draft.dropped, g.ID) {
			if err := r.searchGroup(ctx, g); err != nil {
				return err
			}
		}
	}
	return r.loadKeys(ctx)
}

// searchGroup asks the index only about the rows whose content is wanted.
func (r *resolver) searchGroup(ctx context.Context, g *state.Group) error {
	evolved := r.schema.Converter()
	candidates := stream.Of(func(emit func(*groupfile.Record) error) error {
		return stream.Each(r.scan(ctx, g), func(record *groupfile.Record) error {
			row, err := evolved.Convert(record.Row)
			if err != nil || !slices.ContainsFunc(r.equal.searches, func(s *search) bool { return r.wants(s, record.Key, row) != nil }) {
				return err
			}
			return emit(record)
		})
	})
	err := r.withStates(ctx, candidates, func(record *groupfile.Record, k *index.State) error {
		row, err := evolved.Convert(record.Row)
		if err != nil {
			return err
		}
		return r.keepIfWanted(record, row, k)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// wants returns the count of the rows that a search still needs with a row's content, or nil if that is zero.
func (r *resolver) wants(s *search, key []byte, row schema.Row) *int {
	if len(s.stored) == 0 {
		return nil
	}
	if count := s.wanted[r.contentOf(s, row, r.widthIn(s, key, row))]; count != nil && *count > 0 {
		return count
	}
	return nil
}

// keepIfWanted gives a stored row to the first search that admits it and still needs it. row is in the commit's schema.
func (r *resolver) keepIfWanted(record *groupfile.Record, row schema.Row, k *index.State) error {
	q := &r.equal
	for _, s := range q.searches {
		count := r.wants(s, record.Key, row)
		if count == nil || !r.admits(s, k) {
			continue
		}
		*count--
		// The search goes on past a row that is equal only in its older columns, since another may be equal in all.
		if r.widthIn(s, record.Key, row) == len(s.columns) {
			q.missing--
		}
		r.addRow(record)
		if err := r.budget.load(len(row)); err != nil || q.missing > 0 {
			return err
		}
		return errEnough
	}
	return nil
}

// offerStored makes the rows that were read available to the events.
func (r *resolver) offerStored(context.Context) error {
	for i := 0; i < len(r.keys.all) && len(r.equal.searches) > 0; i++ {
		r.offer(r.keys.all[i])
	}
	return nil
}

// offer makes a key's row available to later events.
func (r *resolver) offer(k *keyState) {
	for _, s := range r.equal.searches {
		if k.group != nil && k.Row != nil && r.admits(s, &k.State) {
			row := r.contentOf(s, k.Row, r.widthIn(s, k.Key, k.Row))
			s.found[row] = append(s.found[row], offered{k, k.LastChange})
		}
	}
}

// takeEqual returns the key of a row that equals an event's old one, in as many columns as can be, or nil.
func (r *resolver) takeEqual(e *event) *keyState {
	s := e.keyless.search
	if s == nil {
		return nil
	}
	for _, width := range slices.Backward(s.widths) {
		old := r.contentOf(s, e.keyless.old, width)
		for len(s.found[old]) > 0 {
			row := s.found[old][0]
			s.found[old] = s.found[old][1:]
			if row.group != nil && row.LastChange == row.change && r.mayTake(e, &row.State) {
				return row.keyState
			}
		}
	}
	return nil
}
