package app_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestWritersOfARenamedOrDroppedTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const settings = "LAKE_TABLES=tables: {old: {key: [id], topics: [shop]}}\n"
		ctx, operator := t.Context(), apptest.New(t, settings)
		warm := apptest.With(t, app.Options{Store: operator.Lake.Store()}, settings)
		must := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		record := func(id int) ingest.Record {
			return ingest.Record{Topic: "shop", Offset: int64(id), Value: fmt.Appendf(nil, `{"id":%d}`, id)}
		}
		send := func(table string, id int) (ingest.Answer, error) {
			return warm.Ingest.Records(ctx, ingest.Request{Table: table, Input: "rows", PublishLater: true}, []ingest.Record{record(id)})
		}
		expect := func(want ...string) {
			t.Helper()
			names, err := operator.Lake.Tables(ctx)
			for i := 0; err == nil && i < len(names); i++ {
				view, err := operator.View(ctx, names[i])
				must(nil, err)
				names[i] += fmt.Sprint(":", view.Status().Rows)
			}
			if err != nil || !slices.Equal(names, want) {
				t.Fatalf("the lake has %v, want %v: %v", names, want, err)
			}
		}
		must(send("", 1))
		must(nil, warm.Spool.Put(ctx, spool.Entry{Record: record(2), Table: "old", Input: "rows"}))
		must(operator.Lake.Rename(ctx, "old", "new", lakefmt.DepartOptions{NoWait: true}))
		if _, err := send("old", 3); !errors.Is(err, lakefmt.ErrRetry) {
			t.Fatalf("a warm writer got %v", err)
		}
		must(warm.Spool.Adopt(ctx))
		expect("new:2")

		must(operator.Lake.Rename(ctx, "old", "new", lakefmt.DepartOptions{}))
		must(operator.Lake.Rename(ctx, "new", "newest", lakefmt.DepartOptions{}))
		must(send("", 3))
		must(send("", 1))
		expect("newest:3")

		must(operator.Lake.Drop(ctx, "newest", lakefmt.DepartOptions{}))
		if left, err := operator.Lake.Store().List(ctx, storage.Listing{Shallow: true}); err != nil || len(left) != 1 || left[0].Key != ".cdclake/" {
			t.Fatalf("the drop has left %v: %v", left, err)
		}
		must(send("", 4))
		expect("old:1")
		must(nil, warm.Lake.Close(ctx))
	})
}
