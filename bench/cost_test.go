package main

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/bench/workload"
	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// These are the cost suites. Each measures after a first period, which leaves out the cost of starting.
// With no flags they run small, which checks that they work but gives no useful figures.

const smallTableRows = 10_000

func TestCostOfOneTable(t *testing.T) {
	simulate(t, workload.Tables(""), func(d *deployment) []figure {
		source, period := d.load("orders", tableRows), d.period(2*time.Hour)
		work := func() { repeat(period, time.Second, func() { d.commit("orders", source.Changes(smallBatch)) }) }
		work()
		before, err := storedBytes(d.store)
		d.check(err)
		all := d.measure(work)
		after, err := storedBytes(d.store)
		d.check(err)
		settle()
		d.verify("orders", source)

		const gib = 1 << 30
		commits, growth := period.Seconds(), after-before
		millions := commits * smallBatch / 1e6
		writes := all.only(item.isWrite)
		writer := writes.only(func(i item) bool { return i.process == ingestor.Function.Name })
		// The journal entries that decide publications stay in, since a key does not tell them from commits.
		published := []string{hudiData, hudiCDC, hudiTimeline, patchFiles, icebergFiles, deltaFiles}
		unpublished := writer.only(func(i item) bool { return !slices.Contains(published, i.object) })
		// This is a ceiling: it keeps all growth for as long as the feed, though old base files go sooner.
		kept := (before + growth*float64(lakefmt.DefaultConfig().Retain.Changes)/float64(period)) / gib * gibMonthPrice
		return append([]figure{
			{Name: fmt.Sprintf("PUT and LIST requests for a commit of %d changes, without the three formats' files", smallBatch), Value: unpublished.count() / commits, Goal: &goal{AtMost: 1.4}},
			{Name: "the same with those files", Value: writer.count() / commits},
			{Name: "the same with the table services too", Value: writes.count() / commits},
			{Name: "GET and HEAD requests for a commit, with the table services", Value: (all.count() - writes.count()) / commits},
			{Name: "stored for a million changes", Value: growth / millions / (1 << 20), Unit: mebibytes},
			{Name: "a month's storage, with a week of history", Value: kept, Unit: dollars},
			{Name: "a month's requests at one commit a second", Value: all.monthly(), Unit: dollars, Goal: &goal{AtMost: 55}},
		}, all.itemized()...)
	})
}

func TestCostOfFiftyTables(t *testing.T) {
	const changesPerSecond, tick = 200, 100 * time.Millisecond
	names, file := unpartitioned(50)
	simulate(t, file, func(d *deployment) []figure {
		var sources []*workload.Source
		for _, name := range names {
			sources = append(sources, d.load(name, smallTableRows))
		}
		producer, pick := d.connect(names), zipf(len(names))
		work := func() {
			repeat(d.period(time.Hour), tick, func() {
				records := make([]*kgo.Record, changesPerSecond*tick/time.Second)
				for i := range records {
					table := pick()
					records[i] = &kgo.Record{Topic: names[table], Value: bytes.TrimSpace(sources[table].Changes(1))}
				}
				d.check(producer.ProduceSync(d.Context(), records...).FirstErr())
			})
		}
		work()
		all := d.measure(work)
		settle()
		for i, name := range names {
			d.verify(name, sources[i])
			if groups := len(d.status(name).Groups); groups != 1 {
				d.Errorf("table %s has %d file groups", name, groups)
			}
		}
		return append([]figure{
			{Name: "a month's requests for 50 tables and 200 changes a second", Value: all.monthly(), Unit: dollars, Goal: &goal{AtMost: 250}},
		}, all.itemized()...)
	})
}

// zipf returns draws from 0 to n-1, where the chance of i is in proportion to 1/(i+1).
func zipf(n int) func() int {
	random, sums := rand.New(rand.NewPCG(1, 2)), []float64{1}
	for i := 1; i < n; i++ {
		sums = append(sums, sums[i-1]+1/float64(i+1))
	}
	return func() int {
		i, _ := slices.BinarySearch(sums, random.Float64()*sums[n-1])
		return i
	}
}

// connect starts a broker, and a connector with the default settings that posts to the ingestor. It returns a producer.
func (d *deployment) connect(topics []string) *kgo.Client {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(d.network.Listen), kfake.SeedTopics(1, topics...))
	d.check(err)
	d.Cleanup(func() { d.background.Wait(); cluster.Close() })
	gateway, err := connect.NewGateway(connect.GatewayConfig{URL: d.urls[ingestor.Function.Name], Function: ingestor.Function.Name})
	d.check(err)
	config := connect.Defaults()
	config.Kafka, config.Topics = connect.Kafka{Brokers: cluster.ListenAddrs(), Dial: d.network.DialContext}, topics
	config.Log, config.Metrics = d.log(), connect.NewMetrics(prometheus.NewRegistry())
	d.background.Go(func() {
		if err := connect.Run(d.Context(), config, gateway); err != nil {
			d.Error(err)
		}
	})
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(d.network.DialContext), kgo.ProducerLinger(0))
	d.check(err)
	d.Cleanup(producer.Close)
	return producer
}

func TestCostOfAnIdleTable(t *testing.T) {
	const scrapeInterval = time.Minute // Prometheus's default, which docs/monitoring.md keeps
	names, file := unpartitioned(20)
	simulate(t, file, func(d *deployment) []figure {
		for _, name := range names {
			source := d.load(name, smallTableRows)
			d.commit(name, source.Changes(smallBatch))
		}
		day := d.period(24 * time.Hour)
		scraping := func(functions ...string) bill {
			scrape := func() {
				for _, function := range functions {
					if metrics := d.call(function, "GET /metrics", nil); !bytes.Contains(metrics, []byte(`table="orders19"`)) {
						d.Fatalf("%s reports no tables:\n%s", function, metrics)
					}
				}
			}
			scrape()
			return d.measure(func() { repeat(day, scrapeInterval, scrape) })
		}
		time.Sleep(day)
		unscraped, one := scraping(), scraping(cdcquery.Function.Name)
		all := scraping(slices.Collect(maps.Keys(d.urls))...)
		tables := float64(len(names))
		return append([]figure{
			{Name: "a month's requests for an idle table, with no scrapes", Value: unscraped.monthly() / tables, Unit: dollars, Goal: &goal{AtMost: 0.15}},
			{Name: "the same with one replica scraped each minute", Value: one.monthly() / tables, Unit: dollars, Goal: &goal{AtMost: 0.15}},
			{Name: "the same with all four scraped", Value: all.monthly() / tables, Unit: dollars},
			{Name: "all 20 tables, with one replica scraped", Value: one.monthly(), Unit: dollars},
		}, one.itemized()...)
	})
}
