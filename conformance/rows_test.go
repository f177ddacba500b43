//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func (tb table) rows(t *testing.T, parameters string) []row {
	t.Helper()
	var page struct {
		Rows []row
		More bool
	}
	tb.query(t, &page, "/rows", parameters)
	if page.More {
		t.Fatal("the rows did not fit in one page")
	}
	return page.Rows
}

// expectRows holds cdc-query to the given rows, and the readers to cdc-query.
func (tb table) expectRows(t *testing.T, when string, want []row) {
	t.Helper()
	tb.expectOwnRows(t, when, "", want)
	tb.expectSameRows(t, when, testbed.Query{})
}

// expectOwnRows holds cdc-query alone to the given rows.
func (tb table) expectOwnRows(t *testing.T, when, parameters string, want []row) {
	t.Helper()
	if err := difference(sorted(tb.rows(t, parameters)), sorted(want)); err != nil {
		t.Errorf("%s, cdc-query: %v", when, err)
	}
}

// expectSameRows fails unless every reader answers a query as cdc-query does.
func (tb table) expectSameRows(t *testing.T, when string, q testbed.Query) {
	t.Helper()
	parameters := ""
	if q.AsOf != "" {
		parameters += "&as_of=" + q.AsOf
	}
	if q.Kind != "" {
		parameters += "&view=" + q.Kind
	}
	tb.expectRead(t, when, q, tb.rows(t, parameters))
}

// expectRead fails unless every reader answers a query with the given rows.
func (tb table) expectRead(t *testing.T, when string, q testbed.Query, want []row) {
	t.Helper()
	tb.judgeRead(t, when, q, func(got []string) error { return difference(got, sorted(want)) })
}

// judgeRead passes each reader's answer to a query, sorted, to judge.
func (tb table) judgeRead(t *testing.T, when string, q testbed.Query, judge func(got []string) error) {
	t.Helper()
	q.Path = tb.url + "/" + tb.name
	columns := tb.view(t).Schema()
	withEachReader(t, when, func(reader *testbed.Reader) error {
		found, err := reader.Read(q)
		if err != nil {
			return err
		}
		got := make([]row, len(found))
		for i := range found {
			if got[i], err = stored.row(columns, found[i]); err != nil {
				return err
			}
		}
		return judge(sorted(got))
	})
}

func withEachReader(t *testing.T, when string, test func(*testbed.Reader) error) {
	t.Helper()
	errs := make([]error, len(readers))
	var all sync.WaitGroup
	for i, reader := range readers {
		all.Go(func() { errs[i] = test(reader) })
	}
	all.Wait()
	for i, err := range errs {
		if err != nil {
			t.Errorf("%s, %s: %v", when, readers[i].Engine, err)
		}
	}
}

func texts[T fmt.Stringer](items []T) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return lines
}

func sorted[T fmt.Stringer](items []T) []string { return slices.Sorted(slices.Values(texts(items))) }

// difference shows where two lists first part.
func difference(got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	a, b := append(got[i:len(got):len(got)], "nothing")[0], append(want[i:len(want):len(want)], "nothing")[0]
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := max(0, same-200)
	return fmt.Errorf("%d items, want %d; at item %d, from byte %d:\n got %.400s\nwant %.400s", len(got), len(want), i, from, a[from:], b[from:])
}

func parseRows(t *testing.T, lines ...string) []row {
	t.Helper()
	rows := make([]row, len(lines))
	for i, line := range lines {
		var err error
		rows[i], err = decode[row](line)
		check(t, err)
	}
	return rows
}
