package cdcquery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/lineage"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// dataFiles lists table t's base files or its logs.
func (r *rig) dataFiles(logs bool) []storage.Object {
	return slices.DeleteFunc(must(r.store.List(r.Context(), storage.Listing{Folder: "t/"})), func(o storage.Object) bool {
		isData := strings.HasSuffix(o.Key, ".parquet") && !logs || strings.Contains(o.Key, ".log.") && logs
		return !isData || strings.Contains(o.Key, "/.hoodie/") || strings.HasSuffix(o.Key, ".cdc")
	})
}

// replace gives an object other content, or with none deletes it. It returns the old content.
func (r *rig) replace(key string, content []byte) []byte {
	old, _ := r.store.Get(r.Context(), key)
	err := r.store.Delete(r.Context(), key)
	if err == nil && content != nil {
		err = r.store.Create(r.Context(), key, content)
	}
	if err != nil {
		r.Fatal(err)
	}
	return old
}

// damageJournal spoils table t's newest entry.
func (r *rig) damageJournal() {
	entries := must(r.store.List(r.Context(), storage.Listing{Folder: "t/.hoodie/cdclake/journal/"}))
	r.replace(entries[len(entries)-1].Key, []byte("not an entry"))
}

func (r *rig) warnings() (codes []string) {
	type report struct {
		Tables []struct{ Warnings []struct{ Code string } }
	}
	for _, w := range decode[report](r.ok(r.get("/status"))).Tables[0].Warnings {
		codes = append(codes, w.Code)
	}
	return codes
}

type filesPage struct {
	Groups []lakefmt.GroupFiles `json:"file_groups"`
	Cursor string
	More   bool
}

func TestFilesHaveTheirStoredSizes(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id], partition: [v]}}}")
	r.commit("1=a", "2=b", "3=c")
	r.commit(`{"id":1,"v":"a","more":1}`)
	stored := map[string]int64{}
	for _, o := range append(r.dataFiles(false), r.dataFiles(true)...) {
		stored[o.Key] = o.Size
	}
	listed := map[string]int64{}
	for p := (filesPage{More: true}); p.More; {
		p = decode[filesPage](r.ok(r.get("/files?table=t&limit=2&cursor=" + p.Cursor)))
		for _, group := range p.Groups {
			for _, file := range group.Files {
				listed["t/"+file.Path] += *file.Bytes
			}
		}
	}
	r.equal("the files", listed, stored)
	r.equal("their number", len(listed), 4)
}

func TestTheStatusFindsAMissingFile(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	base := r.dataFiles(false)[0].Key
	content := r.replace(base, nil)
	r.equal("the warnings", r.replica().warnings(), []string{"damaged"})
	file := decode[filesPage](r.ok(r.get("/files?table=t"))).Groups[0].Files[0]
	r.equal("the file", []any{file.Missing, file.Bytes == nil}, []any{true, true})
	r.replace(base, content)
	r.equal("the warnings once it is restored", r.warnings(), []string{})
}

func TestTheStatusShowsAFailedRead(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	base := r.dataFiles(false)[0].Key
	content := r.replace(base, []byte("not Parquet"))
	r.advance(time.Second)
	reader := r.replica()
	reader.refuses("/rows?table=t", 500, "damaged")
	r.equal("the warnings", reader.warnings(), []string{"damaged"})
	r.advance(time.Second)
	r.replace(base, content)
	r.equal("the warnings once it is restored", reader.warnings(), []string{})
}

func TestATableThatCannotBeReadHasNoFigures(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	r.commit("1=b")
	r.damageJournal()
	r = r.replica()
	r.equal("the warnings", r.warnings(), []string{"unreadable"})
	for _, route := range []string{"/status", "/tables"} {
		r.equal("the rows in "+route, decode[struct{ Tables []object }](r.ok(r.get(route))).Tables[0]["rows"], nil)
	}
}

func TestNewestFirstIsOldestFirstBackwards(t *testing.T) {
	r := newRig(t)
	for i := range 6 {
		r.commit(fmt.Sprintf("%d=a", i), fmt.Sprintf(`{"v":"no key %d"}`, i), fmt.Sprintf(`{"v":"nor here %d"}`, i))
		r.advance(time.Duration(i*i) * time.Minute)
	}
	r.post("compactor?table=t&force=true", "")
	for _, route := range []string{"/timeline", "/dead-letters"} {
		whole := r.page(route + "?table=t")
		want := slices.Concat(whole.Instants, whole.DeadLetters)
		slices.Reverse(want)
		p := r.page(route + "?table=t&order=newest&limit=1")
		r.refuses(route+"?order=oldest&cursor="+p.Cursor, 400, "order differs")
		got := slices.Concat(p.Instants, p.DeadLetters)
		for p.More {
			p = r.page(route + "?limit=2&cursor=" + p.Cursor)
			got = slices.Concat(got, p.Instants, p.DeadLetters)
		}
		r.equal(route, got, want)
		r.equal("at least six items of "+route, len(got) >= 6, true)
	}
}

func TestLineage(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={defaults: {key: [id]}}", "LAKE_WRITE_TOKEN=writer",
		"LAKE_ACCESS={one: {token: a-token-for-one-table, read: [t, v, own]}}")
	r.token = "writer"
	state := (&catalog.Materialized{Name: "kept", ID: "AAAAAAAA"}).StateTable("g1")
	for _, table := range []string{"t", "other", "totals", "kept", state} {
		r.post("cdc-ingestor?input=rows&table="+table, rowsBody("1=a"))
	}
	err := catalog.Update(r.Context(), r.store, func(c *catalog.Catalog) error {
		c.Views = []catalog.View{{Name: "v", Tables: []string{"t", "gone"}}, {Name: "own", Tables: []string{"t"}, SQL: "SELECT id FROM t"}}
		c.Materialized = []catalog.Materialized{{Name: "kept", Inputs: []string{"t", "other"}, Views: []string{"v"}, State: []string{state}}}
		c.Streams = []catalog.Stream{{Name: "sum", Target: "totals", Tables: []string{"other", "totals"}}}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	graph := func() (edges []string) {
		for _, node := range decode[struct{ Nodes []lineage.Node }](r.ok(r.get("/lineage"))).Nodes {
			edges = append(edges, fmt.Sprint(node.Kind, " ", node.Name, node.Inputs))
		}
		return edges
	}
	r.equal("the graph", graph(), []string{
		"stream sum[table:other]", "materialized_view kept[table:other view:v]", "table other[]", "table t[]", "table totals[stream:sum]",
		"view own[table:t]", "view v[table:t]",
	})

	r.token = "a-token-for-one-table"
	r.equal("the graph for one table", graph(), []string{"table t[]", "view own[table:t]"})
	r.equal("whether it has SQL", strings.Contains(r.ok(r.get("/lineage")), "SELECT"), false)
}
