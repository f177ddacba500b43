package status_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// deadly ends its process at the first write of a base file.
type deadly struct {
	storage.Store
	die context.CancelFunc
}

func (d deadly) Create(ctx context.Context, key string, body []byte) error {
	if strings.HasSuffix(key, ".parquet") {
		d.die()
	}
	return d.Store.Create(ctx, key, body)
}

func TestACompactionThatKeepsDyingShowsAndHoldsUpNoOtherTask(t *testing.T) {
	w := newWorld(t)
	a := w.replica(keyed)
	apptest.Write(t, a, "things", `{"id":1,"n":0}`)
	for run, want := range []string{"true", "false compaction_stuck"} {
		apptest.Write(t, a, "things", fmt.Sprintf(`{"id":1,"n":%d}`, run+1))
		w.now = w.now.Add(20 * time.Minute)
		ctx, die := context.WithCancel(t.Context())
		opts := w.opts
		opts.Store = deadly{opts.Store, die}
		var tasks []string
		_, err := cron.Compactor.Run(ctx, apptest.With(t, opts), cron.Options{
			Table: "things", Force: true, Progress: func(_ string, step lakefmt.Step) { tasks = append(tasks, step.Task) },
		})
		if err == nil || !slices.Equal(tasks, []string{"pack", "merge-index"}) {
			t.Errorf("run %d did %v, and gave %v", run, tasks, err)
		}
		w.expect(want)
	}
	if _, err := cron.Compactor.Run(t.Context(), a, cron.Options{}); err != nil {
		t.Fatal(err)
	}
	w.expect("true")
}

func TestAFileGroupThatHasOutgrownItsSizeShows(t *testing.T) {
	w := newWorld(t)
	a := w.replica("LAKE_TABLES=defaults: {key: [id], compact: {group_size: 1MiB}}")
	for _, step := range []struct {
		bytes int
		want  string
	}{{1, "true"}, {1 << 20, "true"}, {3 << 20, "false group_oversized"}, {1, "true"}} {
		apptest.Write(t, a, "things", fmt.Sprintf(`{"id":1,"v":%[1]q} {"id":2,"v":%[1]q}`, strings.Repeat("x", step.bytes)))
		w.expect(step.want)
	}
}
