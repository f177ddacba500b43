//go:build e2e

// Package e2e runs the whole pipeline as real processes: PostgreSQL, MySQL, Debezium, Kafka,
// the connector, the functions and MinIO. Run it with make e2e.
package e2e

import (
	"context"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/testbed"
)

// pipeline is every part, running. Its steps wait for progress, never for time, so busy cores only slow it down.
type pipeline struct {
	world
	source       *source
	kafka, topic string
	admin        *kadm.Client
	debezium     *debezium
	functions    *deployment
	connector    *testbed.Process
	feed         *follower

	// running ends at the first failure of anything in the background.
	running context.Context
	fail    context.CancelCauseFunc
}

func TestPipeline(t *testing.T) {
	p := startPipeline(t)
	stopServices := p.background(p.feed.follow,
		func(ctx context.Context) error { return p.functions.schedule(ctx, "compactor") },
		func(ctx context.Context) error { return p.functions.schedule(ctx, "cleaner") })
	p.advance("the snapshot", len(p.source.initial))
	var workers []func(context.Context) error
	for seed := range uint64(4) {
		workers = append(workers, func(ctx context.Context) error { return p.source.work(ctx, seed) })
	}
	stopTraffic := p.background(workers...)
	p.advance("the first changes", 100)
	p.debezium.savePlace()
	p.catchUp("Debezium to resume")
	calmFrom := p.feed.seen()
	p.advance("calm traffic", 3000)
	calmTo := p.feed.seen()

	spark := must(testbed.StartReader(testbed.Spark120, t.TempDir(), p.functions.store))(p.world)
	defer spark.Stop()
	p.disturb()
	p.await("the status to show Kafka's lag", func() bool { return len(p.status().Lags) > 0 })
	stopTraffic()
	want := p.source.history()
	p.await("the feed to hold every change", func() bool { return p.feed.seen() >= want.count() && p.drained() })
	stopServices()

	p.compareFeeds(want)
	p.await("the ingestors to publish their last commits", p.published)
	p.compareRows(spark)
	p.checkUpkeep()
	p.await("the status to show no lag", func() bool { return len(p.status().Lags) == 0 })
	t.Logf("%d source changes and %d rows are right", want.count(), len(p.source.rows()))
	t.Log("database commit to feed, calm:      ", p.feed.latency(calmFrom, calmTo))
	t.Log("database commit to feed, with kills:", p.feed.latency(calmTo, p.feed.seen()))
}

// newPipeline has only Kafka running.
func newPipeline(t *testing.T, topic string) *pipeline {
	p := &pipeline{world: world{t, t.TempDir()}, topic: topic}
	p.running, p.fail = context.WithCancelCause(t.Context())
	p.kafka, p.admin = p.startKafka(topic)
	return p
}

func startPipeline(t *testing.T) *pipeline {
	p := newPipeline(t, ordersTopic)
	p.functions = p.deploy()
	postgres := p.startPostgres(shipped("compose/orders.sql"))
	p.source = p.openSource(postgres)
	p.debezium = p.startDebezium(p.kafka, must(testbed.PostgresConnector(postgres))(p.world))
	p.connector = p.functions.connect(p.kafka)
	p.feed = newFollower(p.functions)
	return p
}

// disturb adds a column and kills each part in turn. Debezium then sends rows of both shapes again.
func (p *pipeline) disturb() {
	p.source.addColumn()
	p.advance("the new column", 500)

	var victim *replica
	select {
	case victim = <-p.functions.ingesting:
	case <-time.After(patience):
		p.Fatal("no batch went to an ingestor")
	}
	time.Sleep(5 * time.Millisecond) // so that it dies inside the commit, or thereabouts
	victim.Kill()
	p.advance("one ingestor alone", 500)
	p.functions.launch(victim)

	p.connector.Kill()
	p.connector = p.functions.connect(p.kafka)
	p.catchUp("the connector's kill")

	p.debezium.Kill()
	p.debezium.restart()
	p.catchUp("Debezium's kill")
}

// background runs jobs until the function that it returns is called.
func (p *pipeline) background(jobs ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(p.running)
	var group sync.WaitGroup
	for _, job := range jobs {
		group.Go(func() {
			if err := job(ctx); err != nil {
				p.fail(err)
			}
		})
	}
	p.Cleanup(group.Wait)
	return func() {
		cancel()
		group.Wait()
		p.check(context.Cause(p.running))
	}
}

const patience = 4 * time.Minute

func (p *pipeline) await(what string, done func() bool) {
	p.Helper()
	began := time.Now()
	for polls := time.Tick(50 * time.Millisecond); !done(); <-polls {
		p.check(context.Cause(p.running))
		if time.Since(began) > patience {
			p.Fatalf("still waiting for %s, with %d changes in the feed", what, p.feed.seen())
		}
	}
	p.Logf("%4.1fs for %s", time.Since(began).Seconds(), what)
}

// advance waits for some more changes to come out of the feed.
func (p *pipeline) advance(what string, changes int) {
	p.Helper()
	goal := p.feed.seen() + changes
	p.await(what, func() bool { return p.feed.seen() >= goal })
}

// catchUp waits until the feed is past all that the database holds now.
func (p *pipeline) catchUp(what string) {
	p.Helper()
	p.advance(what, p.source.history().count()-p.feed.seen()+500)
}

// drained reports whether the connector has committed the end of each of the three partitions.
func (p *pipeline) drained() bool {
	ends := must(p.admin.ListEndOffsets(p.Context(), p.topic))(p.world)[p.topic]
	commits := must(p.admin.FetchOffsets(p.Context(), "cdclake"))(p.world)[p.topic]
	for id := range int32(3) {
		if ends[id].Offset <= 0 || commits[id].At != ends[id].Offset {
			return false
		}
	}
	return true
}

// published reports whether Hudi's readers see every commit.
func (p *pipeline) published() bool {
	table := p.status().Tables[0]
	return table.Publishing[0].Behind == 0 && table.Unpublished == 0
}

func (p *pipeline) status() (report status.Report) {
	p.check(p.functions.call(&report, http.MethodGet, "cdc-query/status"))
	return report
}

// compareFeeds checks the feed as it was followed, and as it reads now that the services have been over it.
func (p *pipeline) compareFeeds(want history) {
	again := newFollower(p.functions)
	for must(again.page(0))(p.world) {
	}
	for name, got := range map[string]history{"followed": p.feed.history, "read again": again.history} {
		if got.count() != want.count() {
			p.Errorf("the feed, %s, has %d changes; the database made %d", name, got.count(), want.count())
		}
		for _, id := range slices.Sorted(maps.Keys(want)) {
			if !slices.Equal(got[id], want[id]) {
				p.Errorf("the feed, %s, for order %s:\n got %v\nwant %v", name, id, got[id], want[id])
				break
			}
		}
	}
}

func (p *pipeline) compareRows(spark *testbed.Reader) {
	var ours struct{ Rows []map[string]any }
	p.check(p.functions.call(&ours, http.MethodGet, "cdc-query/rows?table=orders"))
	want := p.source.rows()
	for reader, rows := range map[string][]map[string]any{
		"cdc-query": ours.Rows,
		"Spark":     must(spark.Read(testbed.Query{Path: p.functions.store.URL("cdc/orders")}))(p.world),
	} {
		missing := maps.Clone(want)
		for _, row := range rows {
			got := asOrder(row)
			if got != missing[got.id] {
				p.Errorf("%s reads %v, want %v", reader, got, missing[got.id])
			}
			delete(missing, got.id)
		}
		if len(missing) > 0 {
			p.Errorf("%s lacks %v", reader, missing)
		}
	}
}

// checkUpkeep makes sure that the run was as hard as it was meant to be, and left a sound table.
func (p *pipeline) checkUpkeep() {
	p.run(testbed.Command(p.functions.store.Env("cdc"), filepath.Join(p.dir, "cdclake"), "verify", "orders"))
	table := p.status().Tables[0]
	if table.LastCompaction == 0 || table.LastClean == 0 || table.Totals.Replays == 0 {
		p.Errorf("want a compaction, a clean and some replays in the status: %+v", table.Status)
	}
	if table.DeadLetters > 0 || table.Waiting > 0 {
		p.Errorf("%d dead letters and %d waiting events", table.DeadLetters, table.Waiting)
	}
	p.Logf("%d commits, and %d replays dropped in them", table.Version, table.Totals.Replays)
}
