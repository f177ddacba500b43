package tables_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const everySetting = `
defaults:
  cdc: DATA_BEFORE
  retain: {changes: 2w, snapshots: 1.5d, timeline: 1d12h}
tables:
  orders: &orders
    topics: [shop.public.orders, "shard*.orders"]
    key: [region, id]
    precombine: updated_at
    type: Merge_On_Read
    cluster_by: [customer, product]
    partition: ["day(updated_at) as order_date", region]
    columns:
      total: decimal(12,2)
      seen_at: {type: timestamp, encoding: millis}
    schema: enforce
    on_bad_record: reject
    restore_gap: 2h
    max_wait: 90s
    compact: {max_logs: 1, max_log_share: 25%, max_log_age: 3m, group_size: 4MiB, quiet_for: 5s, max_index_runs: 6, pack_after: 7s, pack_commits: 8}
    clean: {expired_share: 0.9, max_delay: 10s, archive_batch: 11}
    publish: {every: 5m, formats: [delta, Hudi], delta_feed: true}
  rest:
    topics: "shard*, shard1.orders"
    retain.changes: 1h
`

const day = 24 * time.Hour

var orders = lakefmt.Config{
	Key: []string{"region", "id"}, Precombine: "updated_at", Type: lakefmt.MergeOnRead, ClusterBy: []string{"customer", "product"},
	Partition: []lakefmt.PartitionField{{Name: "order_date", Transform: lakefmt.Day, Source: "updated_at"}, {Name: "region"}},
	Columns:   map[string]lakefmt.Declaration{"total": {Type: "decimal(12,2)"}, "seen_at": {Type: "timestamp", Encoding: "millis"}},
	Logging:   lakefmt.DataBefore, Schema: lakefmt.Enforce, OnBadRecord: lakefmt.Reject, RestoreGap: 2 * time.Hour, MaxWait: 90 * time.Second,
	Retain: lakefmt.Retention{Changes: 14 * day, Snapshots: 36 * time.Hour, Timeline: 36 * time.Hour},
	Compact: lakefmt.CompactPolicy{
		MaxLogs: 1, MaxLogShare: 0.25, MaxLogAge: 3 * time.Minute, GroupSize: 4 << 20,
		QuietFor: 5 * time.Second, MaxIndexRuns: 6, PackAfter: 7 * time.Second, PackCommits: 8,
	},
	Clean:   lakefmt.CleanPolicy{ExpiredShare: 0.9, MaxDelay: 10 * time.Second, ArchiveBatch: 11},
	Publish: lakefmt.PublishPolicy{Every: new(5 * time.Minute), Formats: []lakefmt.Format{lakefmt.Hudi, lakefmt.Delta}, DeltaFeed: new(true)},
}

func load(t *testing.T, source string) *tables.Set {
	t.Helper()
	set, err := tables.Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func checkConfig(t *testing.T, got, want lakefmt.Config) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everySetting)
	for name, text := range map[string]string{
		"plain": everySetting, "utf-16": utf16,
		"windows":   "\ufeff" + strings.ReplaceAll(everySetting, "\n", "\r\n"),
		"documents": "---" + strings.Replace(everySetting, "tables:", "---\ntables:", 1) + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tables.yml")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			checkConfig(t, load(t, path).Config("orders", nil), orders)
		})
	}
}

// A field added to Config fails this test until the file can set it.
func TestEveryFieldHasASetting(t *testing.T) {
	var check func(path string, set, unset any)
	check = func(path string, set, unset any) {
		if group, ok := unset.(map[string]any); ok {
			for name := range group {
				check(path+"."+name, set.(map[string]any)[name], group[name])
			}
		} else if reflect.DeepEqual(set, unset) {
			t.Errorf("the file leaves %s at its default", path)
		}
	}
	asJSON := func(c lakefmt.Config) (fields any) {
		text, _ := json.Marshal(c)
		_ = json.Unmarshal(text, &fields)
		return fields
	}
	check("", asJSON(load(t, everySetting).Config("orders", nil)), asJSON(lakefmt.DefaultConfig()))
}

func TestRoutes(t *testing.T) {
	set := load(t, everySetting)
	for topic, want := range map[string]string{
		"shop.public.orders": "orders", "shopXpublic.orders": "", "shard2.orders": "orders", "shard1.orders": "rest", "shard2.items": "rest", "": "",
	} {
		if got := set.Route(topic); got != want {
			t.Errorf("%q goes to %q, want %q", topic, got, want)
		}
	}
	if only, err := set.Only("all", tables.Override{}); err != nil || only.Route("shop.public.orders") != "all" {
		t.Errorf("the shorthand's table does not take every topic: %v", err)
	}
}

func TestStoredSettings(t *testing.T) {
	checkConfig(t, load(t, "").Config("orders", &orders), orders)

	want := orders
	want.Schema = lakefmt.Evolve
	checkConfig(t, load(t, "defaults: {schema: evolve}").Config("orders", &orders), want)

	want = lakefmt.DefaultConfig()
	want.Key, want.Partition, want.Columns, want.Precombine = orders.Key, orders.Partition, orders.Columns, "rev"
	want.Publish, want.Type = orders.Publish, orders.Type
	set, err := load(t, "tables: {orders: {}}").With("orders", tables.Override{Precombine: "rev"})
	if err != nil {
		t.Fatal(err)
	}
	checkConfig(t, set.Config("orders", &orders), want)
}

func TestATypeIsKeptUnlessTheTablesOwnEntryNamesAnother(t *testing.T) {
	const copying = lakefmt.CopyOnWrite
	for _, c := range []struct {
		file         string
		stored, want lakefmt.TableType
	}{
		{"tables: {t: {key: [id]}}", copying, copying},
		{"defaults: {type: merge_on_read}", copying, copying},
		{"defaults: {type: copy_on_write}\ntables: {t: {key: [id]}}", "", ""},
		{"tables: {t: {type: copy_on_write}}", "", copying},
	} {
		stored := lakefmt.DefaultConfig()
		stored.Key, stored.Type = []string{"id"}, c.stored
		if got := load(t, c.file).Config("t", &stored).Type; got != c.want {
			t.Errorf("%q gives a table of type %q the type %q", c.file, c.stored, got)
		}
	}
	if got := load(t, "defaults: {type: copy_on_write}").Config("t", nil).Type; got != copying {
		t.Errorf("a new table has the type %q", got)
	}
}

func TestAnIntervalOfZeroIsAChange(t *testing.T) {
	config := load(t, "defaults: {publish: {every: 0}}").Config("orders", &orders)
	want := []tables.Difference{{Setting: "publish.every", From: "5m", To: "0s"}}
	if got := tables.Compare(&orders, &config); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

var mistakes = map[string]string{
	"defaults: {publish: later}":                             "publish is a group",
	"defaults: {publish: {every: 60}}":                       `publish.every: "60" is not a duration`,
	"defaults: {publish: {every: -1s}}":                      "publish.every must be",
	"tables: {t: {publish: {formats: delta}}}":               "add hudi",
	"defaults: {publish: {formats: [hudy]}}":                 `unknown format "hudy"`,
	"defaults: {publish: {formats: []}}":                     "cannot be turned off",
	"defaults: {publish: {formats: hudi, delta_feed: true}}": "add delta",
	"defaults: {publish: {delta_feed: maybe}}":               "neither true nor false",
	"tabels: {}":                                                   `line 1: unknown setting "tabels" (did you mean "tables"?)`,
	"tables:\n  t:\n    partiton: [a]":                             `line 3: unknown setting "partiton" (did you mean "partition"?)`,
	"defaults: {retain: {change: 1d}}":                             `unknown setting "retain.change" (did you mean "changes"?)`,
	"defaults: {retain: 7d}":                                       "retain is a group",
	"defaults: {retain: {changes: 7}}":                             `retain.changes: "7" is not a duration`,
	"defaults: {retain: {changes: -1h}}":                           "setting retain must be",
	"defaults: {topics: [a]}":                                      "belongs to one table",
	"tables: {t: {cdc: all}}":                                      "table t: setting cdc must be",
	"tables: {t: {key: [a, a]}}":                                   "setting key must be",
	"tables: {t: {key: [a], key: [b]}}":                            `"key" already defined`,
	"tables: {../t: {}}":                                           `table name "../t"`,
	"tables: [t]":                                                  "name: value",
	"tables: {t: {partition: [week(a)]}}":                          `partition "week(a)"`,
	"tables: {t: {columns: {a: money}}}":                           `columns.a: unknown type "money"`,
	"tables: {t: {columns: {a: decimal(9,2)}}}":                    "needs quotes",
	"tables: {t: {columns: {a: {type: timestamp, encoding: ms}}}}": "use micros, millis",
	"tables: {a: {topics: [x]}, b: {topics: [x]}}":                 "goes to both a and b",
	"tables:\n\tt: {}":                                             "indent with spaces",
	"defaults: &a {<<: *a}":                                        "contains itself",
	"no/such/tables-file.yml":                                      "read the tables file",
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range mistakes {
		if _, err := tables.Load(text); !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(everySetting)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := tables.Load("#: text, never a path\n" + text)
		if err != nil {
			return
		}
		for _, name := range set.Names() {
			config := set.Config(name, &orders)
			if _, err := json.Marshal(config); err != nil || config.Validate() != nil {
				t.Errorf("table %s cannot store %+v", name, config)
			}
		}
	})
}
