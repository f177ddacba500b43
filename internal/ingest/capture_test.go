package ingest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/source/framing"
)

const ordersColumns = `
tables:
  postgres_public_orders:
    columns:
      order_total: decimal(12,2)
      updated_at: timestamp
    partition: ["day(updated_at) as order_date"]
`

type capture struct {
	name, table string
	key         []string
	// lost names the columns that the events cannot give, for reasons that the captures' README states.
	lost []string
}

var captures = []capture{
	{name: "orders", table: "postgres_public_orders", key: []string{"order_id"}},
	{name: "types", table: "lab_public_samples", lost: []string{"c_interval", "c_varbit"}},
	{name: "toast", table: "wiki_public_documents"},
	{name: "replay", table: "bank_public_ledger"},
	{name: "replay-2.4", table: "bank24_public_ledger"},
	{name: "replay-partitioned", table: "bank3_public_ledger"},
	{name: "replay-midtx", table: "meters_public_counters"},
	{name: "evolve", table: "catalog_public_items", key: []string{"region", "sku"}},
	{name: "mysql", table: "mygarden_garden_plants"},
	{name: "unwrapped", table: "desk_public_tickets"},
}

func readLines(t testing.TB, name string) [][]byte {
	file, err := os.Open("testdata/captures/" + name + ".jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader, err := framing.Open(file, "gzip")
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(bytes.Lines(text))
}

func (f *fixture) postInBatches(lines [][]byte, size int) (total ingest.Answer) {
	for batch := range slices.Chunk(lines, size) {
		total.Add(f.mustPost(ingest.Request{}, bytes.Join(batch, nil)))
	}
	return total
}

func TestCapturesGiveTheirRows(t *testing.T) {
	for _, c := range captures {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lines := readLines(t, c.name)
			changes := 0
			for _, size := range []int{len(lines), len(lines)/4 + 1, len(lines)/300 + 1} {
				f := newFixture(t, ordersColumns, ingest.Options{})
				f.postInBatches(lines, size)
				if got := f.tables(); !slices.Equal(got, []string{c.table}) {
					t.Fatalf("the tables are %v", got)
				}
				c.compare(t, fmt.Sprint("in batches of ", size), f.rows(c.table))
				f.upkeep(c.table)
				c.compare(t, "after compaction", f.rows(c.table))

				if count := bytes.Count(f.feed(c.table, render.Native, false), []byte("\n")); size == len(lines) {
					changes = count
				} else if count != changes {
					t.Errorf("batches of %d give %d changes, and one batch %d", size, count, changes)
				}
			}
		})
	}
}

func TestCapturesSentTwiceChangeNothing(t *testing.T) {
	for _, c := range captures {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lines := readLines(t, c.name)
			f := newFixture(t, ordersColumns, ingest.Options{})
			f.postInBatches(lines, 700)
			f.restart("")
			// The same records come from a consumer that crashed, and at new offsets from a connector that did.
			moved := make([][]byte, len(lines))
			for i, line := range lines {
				head, tail, _ := bytes.Cut(line, []byte(`"offset":`))
				offset, tail, _ := bytes.Cut(tail, []byte(","))
				moved[i] = fmt.Appendf(nil, `%s"offset":1%06s,%s`, head, offset, tail)
			}
			for i, again := range [][][]byte{lines, moved} {
				if answer := f.postInBatches(again, len(lines)/40+1); len(answer.Commits) > 0 {
					t.Errorf("repeat %d commits %+v", i+1, answer.Commits)
				}
			}
			c.compare(t, "sent again", f.rows(c.table))
			for _, n := range f.view(c.table).Status().Notices {
				if slices.Contains([]string{"events-dropped", "source-changed", "source-restored", "topic-remade"}, n.Code) {
					t.Errorf("one healthy log raises %s: %s", n.Code, n.Message)
				}
			}
		})
	}
}

func TestTheFeedRebuildsItsTable(t *testing.T) {
	for _, c := range captures {
		if strings.HasPrefix(c.name, "replay-") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, ordersColumns, ingest.Options{})
			f.postInBatches(readLines(t, c.name), 50)
			feed := f.feed(c.table, render.DebeziumSchemas, false)
			f.mustPost(ingest.Request{Table: "copy"}, feed)
			if again := f.mustPost(ingest.Request{Table: "copy"}, feed); len(again.Commits) > 0 {
				t.Errorf("the feed, sent again, commits %+v", again.Commits)
			}
			if got, want := f.rows("copy"), f.rows(c.table); !slices.Equal(got, want) {
				t.Errorf("the copy has %d rows, first %.900s; want %d, first %.900s", len(got), got, len(want), want)
			}
			for i, want := range f.view(c.table).Schema().Columns {
				if got := f.view("copy").Schema().Columns[i]; !got.Type.Equal(want.Type) {
					t.Errorf("column %s is %s in the copy, want %s", want.Name, got.Type, want.Type)
				}
			}
		})
	}
}

func decodeJSON[T any](t *testing.T, text string) (v T) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

func (c *capture) compare(t *testing.T, when string, rows []string) {
	t.Helper()
	keyOf := func(row map[string]any) string {
		key := []any{row["id"]}
		for _, name := range c.key {
			key = append(key, row[name])
		}
		return fmt.Sprintf("%q", key)
	}
	byKey := map[string]map[string]any{}
	for _, text := range rows {
		row := decodeJSON[map[string]any](t, text)
		byKey[keyOf(row)] = row
	}
	expected := readLines(t, c.name+".expected")
	if len(rows) != len(expected) {
		t.Fatalf("%s: %d rows, want %d", when, len(rows), len(expected))
	}
	for _, line := range expected {
		want := decodeJSON[map[string]any](t, string(line))
		got := byKey[keyOf(want)]
		for column := range want {
			if !slices.Contains(c.lost, column) && !same(got[column], want[column]) && !excused(t, column, got, want[column]) {
				t.Fatalf("%s: row %s has %s = %.200v, want %.200v", when, keyOf(want), column, got[column], want[column])
			}
		}
	}
}

func number(v any) *big.Rat {
	n, _ := new(big.Rat).SetString(fmt.Sprint(v))
	return n
}

// same compares numbers by value, and all else exactly.
func same(got, want any) bool {
	if list, ok := want.([]any); ok {
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, list, same)
	}
	_, gotNumber := got.(json.Number)
	_, wantNumber := want.(json.Number)
	return reflect.DeepEqual(got, want) || gotNumber && wantNumber && number(got).Cmp(number(want)) == 0
}

// excused allows the differences that the captures' README explains, and no more.
func excused(t *testing.T, column string, row map[string]any, want any) bool {
	switch got := row[column]; {
	case column == "colour":
		return got == nil && row["color"] == want
	case got == nil:
		list, _ := want.([]any)
		return strings.HasPrefix(column, "c_numeric") && want == "NaN" || column == "a_enum" && slices.Contains(list, nil) ||
			column == "tier" && want == json.Number("3")
	case want == nil:
	case column == "c_numeric_free" || column == "c_ubig":
		return number(got).Cmp(number(want)) == 0
	case column == "c_hstore" || column == "c_json":
		return reflect.DeepEqual(decodeJSON[any](t, got.(string)), decodeJSON[any](t, want.(string)))
	case column == "c_real" || column == "c_float":
		a, _ := strconv.ParseFloat(fmt.Sprint(got), 32)
		b, _ := strconv.ParseFloat(fmt.Sprint(want), 32)
		return a == b
	}
	return false
}
