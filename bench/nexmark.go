package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cdclake/cdclake/bench/nexmark"
	"github.com/cdclake/cdclake/internal/testbed"
)

const nexmarkEvents = 1_000_000

func nexmarkNames() (names []string) {
	for _, q := range nexmark.Queries() {
		names = append(names, q.Name)
	}
	return names
}

// nexmark keeps each query as a materialized view, alone in a new lake, while the events arrive.
func (b *bench) nexmark() ([]figure, error) {
	binary, err := testbed.Build(b.dir, "sql")
	if err != nil {
		return nil, err
	}
	size, generator := b.scaled(loadBatch), nexmark.New()
	batches := make([]nexmark.Batch, nexmarkEvents/loadBatch)
	for i := range batches {
		batches[i] = generator.Next(size)
	}
	took, _, err := b.auctions(binary, batches, nil)
	if err != nil {
		return nil, err
	}
	figures := []figure{rate(number(size*len(batches))+" events, with no view", size*len(batches), took)}
	incremental := figure{Name: "views that are kept incrementally"}
	for _, q := range nexmark.Queries() {
		if !slices.Contains(b.queries, q.Name) {
			continue
		}
		log.Printf("%s: %s", q.Name, q.Title)
		took, isIncremental, err := b.auctions(binary, batches, &q)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", q.Name, err)
		}
		upkeep := "recomputed"
		if isIncremental {
			upkeep = "incremental"
			incremental.Value++
		}
		figures = append(figures, rate(fmt.Sprintf("%s, %s (%s)", q.Name, q.Title, upkeep), size*len(batches), took))
	}
	if len(figures) > len(nexmark.Queries()) {
		incremental.Goal = &goal{AtLeast: 18}
	}
	return append(figures, incremental), nil
}

// auctions times the way of all batches into the tables and the view of q, if there is one, and then into every format.
// The view catches up after each batch.
func (b *bench) auctions(binary string, batches []nexmark.Batch, q *nexmark.Query) (took time.Duration, incremental bool, err error) {
	folder := filepath.Join(b.dir, "auctions")
	defer os.RemoveAll(folder)
	r := &replica{binary: binary, env: []string{"LAKE_URL=" + folder, "LAKE_TIME_BUDGET=10m"}, later: true}
	defer r.stop()
	if err := r.start(); err != nil {
		return 0, false, err
	}
	script := nexmark.Schema
	if q != nil {
		script += fmt.Sprintf("; CREATE MATERIALIZED VIEW %s AS %s; SHOW VIEWS", q.Name, q.SQL)
	}
	var views struct{ Rows []struct{ Upkeep string } }
	if err := r.Call(&views, http.MethodPost, "cdc-sql", []byte(script)); err != nil {
		return 0, false, err
	}
	took, err = timed(func() error {
		for _, batch := range batches {
			if err := r.deliver(batch); err != nil {
				return err
			}
		}
		if out, err := testbed.Command(r.env, r.binary, "publish").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	if err != nil || q == nil {
		return took, false, err
	}
	return took, views.Rows[0].Upkeep == "incremental", r.checkView(q.Name, q.SQL)
}

// deliver stores a batch, and runs the views until they have caught up.
func (r *replica) deliver(batch nexmark.Batch) error {
	for i, table := range nexmark.Tables {
		var answer struct {
			DeadLettered int `json:"dead_lettered"`
		}
		if err := r.Call(&answer, http.MethodPost, "cdc-ingestor?publish=later&table="+table, batch[i]); err != nil {
			return err
		}
		if answer.DeadLettered > 0 {
			return fmt.Errorf("%d rows of %s were set aside", answer.DeadLettered, table)
		}
	}
	return r.runViews()
}

// runViews returns once the lake's one view has caught up.
func (r *replica) runViews() error {
	for {
		var run struct {
			Rows []struct {
				CaughtUp bool `json:"caught_up"`
				Error    string
			}
		}
		if err := r.Call(&run, http.MethodPost, "cdc-sql", nil); err != nil || len(run.Rows) == 0 || run.Rows[0].CaughtUp {
			return err
		}
		if run.Rows[0].Error != "" {
			return errors.New(run.Rows[0].Error)
		}
	}
}

// checkView fails unless the view has rows, and exactly those that its SELECT gives from scratch.
func (r *replica) checkView(name, query string) error {
	var answer struct {
		Rows []struct{ Expected, Missing, Extra int }
	}
	err := r.Call(&answer, http.MethodPost, "cdc-sql", fmt.Appendf(nil, `WITH scratch AS MATERIALIZED (%s) SELECT
		(SELECT count(*) FROM scratch) AS expected,
		(SELECT count(*) FROM (FROM scratch EXCEPT ALL FROM %[2]s)) AS missing,
		(SELECT count(*) FROM (FROM %[2]s EXCEPT ALL FROM scratch)) AS extra`, query, name))
	if err != nil {
		return fmt.Errorf("compare the view with its SELECT: %w", err)
	}
	if rows := answer.Rows[0]; rows.Expected == 0 || rows.Missing+rows.Extra > 0 {
		return fmt.Errorf("the SELECT gives %d rows; the view lacks %d of them, and has %d others", rows.Expected, rows.Missing, rows.Extra)
	}
	return nil
}
