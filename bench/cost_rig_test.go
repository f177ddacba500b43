package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/cdclake/cdclake/bench/workload"
	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

var (
	costScale   = flag.Float64("cost.scale", 0.005, "multiplies the rows and the length of the cost simulations")
	costFigures = flag.String("cost.figures", "", "a file for the figures of a cost simulation")
)

// A deployment is one replica of each function, with the services on their schedules.
// Its store, its network and its clock are simulated.
type deployment struct {
	*testing.T
	bench
	meter
	store   storage.Store
	network kfake.VirtualNetwork
	// urls holds each function's address.
	urls map[string]string
	// background is waited for at the end.
	background sync.WaitGroup
}

// simulate deploys the functions with a tables file, and reports the figures that run returns.
func simulate(t *testing.T, tables string, run func(*deployment) []figure) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.December, 1, 0, 0, 0, 0, time.UTC))) // just after the workload's snapshot
		d := &deployment{T: t, bench: bench{scale: *costScale}, store: memory.New(nil), urls: map[string]string{}}
		d.swap()
		usual := http.DefaultTransport
		http.DefaultTransport = &http.Transport{DialContext: d.network.DialContext, MaxIdleConnsPerHost: followers}
		t.Cleanup(func() {
			d.background.Wait()
			http.DefaultClient.CloseIdleConnections()
			http.DefaultTransport = usual
		})
		for i, f := range []server.Function{ingestor.Function, cdcquery.Function, compactor.Function, cleaner.Function} {
			d.deploy(f, fmt.Sprint("127.0.0.1:", 8080+i), tables)
		}
		time.Sleep(1234 * time.Millisecond) // so that no period begins or ends just as the services are called
		figures := run(d)
		result{Machine: machine(), Scale: d.scale, Figures: figures}.print(t.Output(), t.Name())
		if *costFigures != "" {
			text, err := json.Marshal(figures)
			d.check(err)
			d.check(os.WriteFile(*costFigures, text, 0o666))
		}
	})
}

func (d *deployment) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// log fails the run at any warning, since a part that fails would make the bill look small.
func (d *deployment) log() *slog.Logger {
	return slog.New(slog.NewTextHandler(warnings{d.T}, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

type warnings struct{ *testing.T }

func (w warnings) Write(line []byte) (int, error) {
	hungUp := bytes.Contains(line, []byte("code=canceled")) // as a follower does when it is done
	if w.Context().Err() == nil && !hungUp {
		w.Errorf("%s", line)
	}
	return len(line), nil
}

func (d *deployment) deploy(f server.Function, address, tables string) {
	a := apptest.With(d.T, app.Options{Store: metered{d.store, &d.meter, f.Name}, Log: d.log(), Background: true}, "LAKE_TABLES="+tables, "LAKE_DISK_CACHE=0")
	replica, err := server.Gateway(a, f)
	d.check(err)
	listener, err := d.network.Listen("tcp", address)
	d.check(err)
	d.urls[f.Name] = "http://" + address
	d.background.Go(func() { replica.RunSchedules(d.Context()) })
	d.background.Go(func() {
		err := replica.Serve(d.Context(), listener)
		if err = errors.Join(err, a.Close()); err != nil {
			d.Error(err)
		}
	})
}

// period scales a length of time to whole minutes.
func (d *deployment) period(full time.Duration) time.Duration {
	return max(time.Duration(float64(full)*d.scale).Truncate(time.Minute), time.Minute)
}

// repeat does something at an interval, for a time.
func repeat(period, interval time.Duration, do func()) {
	for range period / interval {
		do()
		time.Sleep(interval)
	}
}

// open makes a request of a function's replica. Any answer but a 200 is an error.
func (d *deployment) open(ctx context.Context, function, request string, body []byte, accept string) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, method, d.urls[function]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // the status is the error
		return nil, fmt.Errorf("%s: %s: %s", request, response.Status, text)
	}
	return response.Body, nil
}

func (d *deployment) call(function, request string, body []byte) []byte {
	d.Helper()
	answer, err := d.open(d.Context(), function, request, body, "*/*")
	d.check(err)
	defer answer.Close()
	text, err := io.ReadAll(answer)
	d.check(err)
	return text
}

func (d *deployment) commit(table string, events []byte) {
	d.Helper()
	d.call(ingestor.Function.Name, "POST /function/cdc-ingestor?publish=later&table="+table, events)
}

func (d *deployment) load(table string, rows int) *workload.Source {
	source := workload.New(workload.Options{Rows: d.scaled(rows)})
	for batch := range source.Snapshot(loadBatch) {
		d.commit(table, batch)
	}
	return source
}

// status reads a table without adding to the bill.
func (d *deployment) status(name string) lakefmt.Status {
	table, err := lake.Open(d.store, lake.Options{}).Table(name)
	d.check(err)
	view, err := table.View(d.Context())
	d.check(err)
	return view.Status()
}

// settle waits for as long as a change may take to reach the readers of every format.
func settle() { time.Sleep(30*time.Second + lakefmt.DefaultPublishEvery + time.Second) }

// verify fails the run unless a table has as many rows as its source, all published.
func (d *deployment) verify(table string, source *workload.Source) {
	status := d.status(table)
	if want := source.Digest().Rows; status.Rows != want || status.DeadLetters > 0 {
		d.Errorf("table %s has %d rows and %d dead letters, want %d and none", table, status.Rows, status.DeadLetters, want)
	}
	if len(status.Publishing) != 3 {
		d.Errorf("table %s lacks a format: %+v", table, status.Publishing)
	}
	for _, format := range status.Publishing {
		if format.Behind > 0 {
			d.Errorf("table %s is not published: %+v", table, format)
		}
	}
}

// unpartitioned returns the names of some tables of orders, each fed by the topic of its name, and their tables file.
func unpartitioned(n int) (names []string, file string) {
	file = `defaults:
  key: [order_id]
  columns: {order_total: {type: "decimal(12,2)", encoding: string}, created_at: timestamp, updated_at: timestamp}
tables:
`
	for i := range n {
		names = append(names, fmt.Sprint("orders", i))
		file += fmt.Sprintf("  %s: {topics: [%[1]s]}\n", names[i])
	}
	return names, file
}
