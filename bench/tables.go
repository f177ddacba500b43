package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	manyTables, tablesBudget = 1000, 256
	// Each round gives every table one commit, of rowsPerRound rows of 200 bytes.
	tableRounds, rowsPerRound = 10, 100
	// These are Prometheus's default timeout, and the default schedule of the compactor.
	scrapeTime, servicePeriod = 10, 60
)

// tables takes changes for many tables through one replica, which also tends them and is scraped.
func (b *bench) tables() ([]figure, error) {
	r, stop, err := b.startAwkward(tablesBudget)
	defer stop()
	if err != nil {
		return nil, err
	}
	count := b.scaled(manyTables)
	for round := range tableRounds {
		body := r.body(round*rowsPerRound/2, rowsPerRound, 200)
		r.phase("ingest", func() error { return r.postToEach(count, body) })
		r.phase("a scrape", func() error { return r.scrape(count) })
		if round%5 == 4 {
			r.phase("compaction", func() error { return r.tend("compactor?force=true") })
			r.phase("cleaning", func() error { return r.tend("cleaner?force=true") })
		}
		log.Print(figure{Phases: r.phases[max(len(r.phases)-4, 0):]}.describePhases())
	}
	for i := 0; i < count; i += 50 {
		r.do(func() error { return r.expect(fmt.Sprint("cdc-query/rows?table=t", i), r.rows) })
	}
	if r.err != nil {
		return nil, r.err
	}
	var figures []figure
	for _, work := range []struct {
		name string
		goal *goal
	}{{"ingest", nil}, {"a scrape", &goal{AtMost: scrapeTime}}, {"compaction", &goal{AtMost: servicePeriod}}, {"cleaning", &goal{AtMost: servicePeriod}}} {
		var worst phase
		for _, p := range slices.DeleteFunc(slices.Clone(r.phases), func(p phase) bool { return p.Name != work.name }) {
			worst.Peak, worst.Seconds = max(worst.Peak, p.Peak), max(worst.Seconds, p.Seconds)
		}
		figures = append(figures,
			figure{Name: "peak memory in " + work.name, Value: worst.Peak, Unit: mebibytes, Goal: &goal{AtMost: tablesBudget}},
			figure{Name: fmt.Sprintf("%s of %s tables, at worst", work.name, number(count)), Value: worst.Seconds, Unit: seconds, Goal: work.goal})
	}
	return figures, nil
}

func (r *awkwardRun) postToEach(tables int, body []byte) error {
	var clients errgroup.Group
	clients.SetLimit(32)
	for i := range tables {
		clients.Go(func() error {
			return r.Call(new(any), http.MethodPost, fmt.Sprint("cdc-ingestor?publish=later&table=t", i), body)
		})
	}
	return clients.Wait()
}

// scrape fails unless every table has its series.
func (r *awkwardRun) scrape(tables int) error {
	answer, err := (&http.Client{Timeout: time.Minute}).Get(r.URL + "/metrics")
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if got := bytes.Count(text, []byte("\ncdclake_table_rows{")); err == nil && got != tables {
		err = fmt.Errorf("the scrape has the rows of %d tables, not %d", got, tables)
	}
	return err
}
