package query

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const scanKind = "rows"

// The views of a table's rows.
const (
	SnapshotView      = "snapshot"
	ReadOptimizedView = "read_optimized"
)

// ScanQuery asks for a table's rows. Only Table or Cursor must be given.
type ScanQuery struct {
	Table string `json:"-"`
	// AsOf is a bound, by default latest. View is SnapshotView by default.
	AsOf    string   `json:"as_of"`
	View    string   `json:"view"`
	Key     *string  `json:"key,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Partitions lists folders, each as column=value with slashes between levels.
	Partitions []string `json:"partitions,omitempty"`
	Cursor     string   `json:"-"`
}

// scanState is what a scan's cursor holds.
type scanState struct {
	ScanQuery
	Instant lakefmt.Instant  `json:"i"`
	Row     lakefmt.RowPlace `json:"r"`
}

// Scan reads a table's rows as of one commit.
type Scan struct {
	name string
	view *lake.View
	plan *render.Rows
	keys [][]string
	at   scanState
	more bool
}

// OpenScan checks a query and fixes its commit.
func OpenScan(ctx context.Context, l *lake.Lake, q ScanQuery) (*Scan, error) {
	s := &Scan{more: true}
	table, view, err := openAt(ctx, l, q.Cursor, scanKind, q.Table, &s.at, &s.at.Instant)
	if err != nil {
		return nil, err
	}
	s.name, s.view = table.Name(), view
	if q.Cursor != "" {
		err = s.resume(q)
	} else {
		err = s.begin(ctx, l, q)
	}
	if err != nil {
		return nil, err
	}
	if s.plan, err = render.NewRows(s.view.Schema(), s.at.Columns...); err != nil {
		return nil, fmt.Errorf("columns: %w", err)
	}
	if s.at.Key != nil {
		s.keys = make([][]string, 1)
		s.keys[0], err = ParseKey(*s.at.Key, s.view.Config().Key, s.view.Schema())
	}
	return s, err
}

func (s *Scan) begin(ctx context.Context, l *lake.Lake, q ScanQuery) error {
	q.AsOf, q.View = cmp.Or(q.AsOf, latest), cmp.Or(q.View, SnapshotView)
	if q.View != SnapshotView && q.View != ReadOptimizedView {
		return invalid("view is %.100q: use %s or %s", q.View, SnapshotView, ReadOptimizedView)
	}
	_, oldest := s.view.Earliest()
	bound, err := Bounds{l, s.name, s.view}.Parse(ctx, "as_of", q.AsOf, oldest)
	if err != nil {
		return err
	}
	s.at.ScanQuery = q
	s.at.Instant, err = s.view.Resolve(ctx, bound)
	return err
}

func (s *Scan) resume(q ScanQuery) error {
	if q.AsOf == s.at.Instant.String() {
		q.AsOf = ""
	}
	return cmp.Or(agree("as_of", q.AsOf, s.at.AsOf), agree("view", q.View, s.at.View), agree("key", q.Key, s.at.Key),
		agree("columns", q.Columns, s.at.Columns), agree("partition", q.Partitions, s.at.Partitions))
}

// Name is the table's name.
func (s *Scan) Name() string { return s.name }

// Instant is the commit as of which the rows are read.
func (s *Scan) Instant() lakefmt.Instant { return s.at.Instant }

// Plan writes the query's columns of a row.
func (s *Scan) Plan() *render.Rows { return s.plan }

// More reports whether rows have yet to be read.
func (s *Scan) More() bool { return s.more }

// Cursor resumes the scan as of the same commit.
func (s *Scan) Cursor() string { return encodeCursor(scanKind, s.name, s.view.ID(), &s.at) }

// ReadJSON implements [JSONReader].
func (s *Scan) ReadJSON(ctx context.Context, page *Page, _ string, emit func([]byte) error) error {
	var item []byte
	held := 0
	defer func() { account.From(ctx).Drop(int64(held)) }()
	return s.Read(ctx, page, func(row schema.Row) (err error) {
		if size := len(row) + len(row)/8; size > cap(item) {
			account.From(ctx).Count(int64(size - held))
			item, held = paging.Make(size), size
		}
		if item, err = s.plan.AppendJSON(item[:0], row); err != nil {
			return err
		}
		return emit(item)
	})
}

// Read passes on rows, as far as the page takes them.
func (s *Scan) Read(ctx context.Context, page *Page, emit func(schema.Row) error) (err error) {
	q := lakefmt.RowQuery{
		AsOf: s.at.Instant.Bound(), Resume: s.at.Row, ReadOptimized: s.at.View == ReadOptimizedView,
		Keys: s.keys, Partitions: s.at.Partitions, Columns: s.at.Columns, NoCopy: true,
	}
	q.Resume.Key = bytes.Clone(q.Resume.Key)
	_, s.more, err = fill(page, s.view.Rows(ctx, q), func(r *lakefmt.Record) error {
		copyPosition(&s.at.Row, r.Next)
		return emit(r.Row)
	})
	return err
}

// copyPosition copies a position whose key is valid only until the scan moves on.
func copyPosition(kept *lakefmt.RowPlace, position lakefmt.RowPlace) {
	position.Key = append(kept.Key[:0], position.Key...)
	*kept = position
}
