package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
)

// A replica is one `cdclake serve`, reached over HTTP.
type replica struct {
	*testbed.Server
	binary string
	env    []string
	// later sends each batch with publish=later.
	later bool
}

// replica has default settings but for env. Like the peers, it runs no table service unasked.
func (b *bench) replica(env ...string) *replica {
	return &replica{binary: b.binary, env: append([]string{"LAKE_TABLES=" + workload.Tables("")}, env...)}
}

func (r *replica) start() (err error) {
	r.Server, err = testbed.Serve(r.binary, r.env, "--no-cron")
	return err
}

func (r *replica) stop() {
	if r.Server != nil {
		r.Kill()
	}
}

func (r *replica) load(table string, snapshot []byte) (time.Duration, error) {
	return r.commit(table, snapshot)
}

func (r *replica) commit(table string, changes []byte) (time.Duration, error) {
	route := "cdc-ingestor?table=" + table
	if r.later {
		route += "&publish=later"
	}
	return timed(func() error { return r.Call(new(any), http.MethodPost, route, changes) })
}

// publish runs `cdclake publish`, so its time includes the start of a process with nothing in its caches.
func (r *replica) publish(table string) (time.Duration, error) {
	if !r.later {
		return 0, nil
	}
	start := time.Now()
	out, err := testbed.Command(r.env, r.binary, "publish", table).CombinedOutput()
	took := time.Since(start)
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	status, err := r.status(table)
	if err == nil && (len(status.Publishing) == 0 || status.Publishing[0].Behind > 0) {
		err = fmt.Errorf("the status does not show that all is published: %+v", status.Publishing)
	}
	return took, err
}

func (r *replica) position(table string) (string, error) {
	var page struct{ Instant string }
	err := r.Call(&page, http.MethodGet, "cdc-query/rows?limit=1&table="+table, nil)
	return page.Instant, err
}

func (r *replica) changes(table, after string) (count int, took time.Duration, err error) {
	took, err = timed(func() error {
		return r.stream("cdc-query?table="+table, "&from="+after, func([]byte) error { count++; return nil })
	})
	return count, took, err
}

// stream passes each item of an NDJSON answer to use, through as many pages as it takes.
func (r *replica) stream(route, parameters string, use func([]byte) error) error {
	answer, err := r.Open(http.MethodGet, route+parameters, nil, "Accept", "application/x-ndjson")
	if err != nil {
		return err
	}
	defer answer.Close()
	lines := bufio.NewScanner(answer)
	lines.Buffer(make([]byte, 1<<20), 128<<20)
	// ScanLines alone would search a very long line from its start after each read.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	for lines.Scan() && !bytes.HasPrefix(lines.Bytes(), []byte(`{"e`)) { // It ends with "end" or "error".
		if err := use(lines.Bytes()); err != nil {
			return err
		}
	}
	var last struct {
		End *struct {
			Cursor string
			More   bool
		}
	}
	if json.Unmarshal(lines.Bytes(), &last) != nil || last.End == nil {
		return errors.Join(fmt.Errorf("%s broke off at %q", route, lines.Bytes()), lines.Err())
	}
	if last.End.More {
		return r.stream(route, "&cursor="+last.End.Cursor, use)
	}
	return nil
}

// compact calls the compactor until it has left no log.
func (r *replica) compact(table string) (total time.Duration, err error) {
	for range 1000 {
		took, err := timed(func() error { return r.Call(new(any), http.MethodPost, "compactor?force=true&table="+table, nil) })
		if err != nil {
			return 0, err
		}
		total += took
		if logs, err := r.logs(table); err != nil || logs == 0 {
			return total, err
		}
	}
	return 0, fmt.Errorf("logs are left after %v of compaction", total)
}

type tableStatus struct {
	Groups     []struct{ Logs int } `json:"file_groups"`
	Publishing []struct{ Behind int }
}

func (r *replica) status(table string) (tableStatus, error) {
	var status struct{ Tables []tableStatus }
	if err := r.Call(&status, http.MethodGet, "cdc-query/status?table="+table, nil); err != nil {
		return tableStatus{}, err
	}
	if len(status.Tables) != 1 || len(status.Tables[0].Groups) == 0 {
		return tableStatus{}, fmt.Errorf("the status shows no file groups of %s", table)
	}
	return status.Tables[0], nil
}

func (r *replica) logs(table string) (logs int, err error) {
	status, err := r.status(table)
	for _, group := range status.Groups {
		logs += group.Logs
	}
	return logs, err
}

func (r *replica) digest(table string) (digest workload.Digest, err error) {
	err = r.stream("cdc-query/rows?table="+table, "", func(line []byte) error {
		var row struct {
			OrderID                      json.RawMessage `json:"order_id"`
			CustomerID                   int64           `json:"customer_id"`
			ProductID                    int64           `json:"product_id"`
			Total                        string          `json:"order_total"`
			CreatedAt                    micros          `json:"created_at"`
			UpdatedAt                    micros          `json:"updated_at"`
			Quantity                     int64
			Currency, Status, City, Note string
			Gift                         bool
		}
		err := json.Unmarshal(line, &row)
		digest.Add(workload.Row{
			OrderID: strings.Trim(string(row.OrderID), `"`), CustomerID: row.CustomerID, ProductID: row.ProductID, Quantity: row.Quantity,
			Total: row.Total, Currency: row.Currency, Status: row.Status, City: row.City, Note: row.Note, Gift: row.Gift,
			CreatedAt: int64(row.CreatedAt), UpdatedAt: int64(row.UpdatedAt),
		})
		return err
	})
	return digest, err
}

type micros int64

func (m *micros) UnmarshalText(text []byte) error {
	t, err := time.Parse("2006-01-02T15:04:05", string(text))
	*m = micros(t.UnixMicro())
	return err
}
