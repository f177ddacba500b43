package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/cdclake/cdclake/internal/testbed"
)

var shapes = []shape{
	{"toast", "1,000 updates in one request, of a row with an unchanged value of 100 KB", func(r *awkwardRun, times int) {
		r.fill(1, 100_000)
		r.do(func() error { return r.postHalving(r.touches(1000 * times)) })
	}},
	{"deletes", "6,000 deletes by key, of rows of 100 KB", func(r *awkwardRun, times int) {
		r.fill(6000*times, 100_000)
		r.do(func() error { return r.postHalving(eventsOf(6000*times, r.remove)) })
	}},
	{"spooled", "205 spooled updates of a row with an unchanged value of 1 MB, and a restart", func(r *awkwardRun, times int) {
		r.fill(1, 1_000_000)
		r.phase("spooling", func() error { r.spool(r.touches(205 * times)); return r.err })
		r.restart()
		r.do(r.awaitSpool)
	}},
	{"backfill", "100,000 small rows, and then a column of 4 KB filled in", func(r *awkwardRun, times int) {
		r.fill(100_000*times, 0)
		r.fill(100_000*times, 4000)
	}},
	{"body", "the largest body, of rows of 10 KB, and the same rows again", func(r *awkwardRun, times int) { r.largestBodies(times, 10_000) }},
	{"records", "the largest body, of the most records, and the same rows again", func(r *awkwardRun, times int) { r.largestBodies(times, 900) }},
	{"large", "the largest body, of rows of a 32nd of the budget, and the same rows again", func(r *awkwardRun, times int) {
		r.largestBodies(times, r.budget/32-200)
	}},
	{"huge", "the largest body, of the largest records, and the same rows again", func(r *awkwardRun, times int) { r.largestBodies(times, 32<<20-200) }},
	{"values", "a record of the most JSON values, one of escaped text and one of bytes, each of the largest size, and the same rows again", largestValues},
	{"letters", "the largest body of bad records, the largest bad record, and their list", badRecords},
	{"bodies", "twelve bodies of 4 MB at once", func(r *awkwardRun, times int) {
		r.postAtOnce(eventsOf(12*times, func(i int) []byte { return r.body(i*4000, 4000, 900) }))
	}},
	{"windows", "twelve zstd bodies at once, which name a window of 128 MiB", wideWindows},
	{"readers", "40 readers of the rows and 40 of the feed, who stall in a table of 30 MB", stalledReaders},
	{"quiet", "a client that announces the largest body, sends 9 bytes and goes quiet", quietClients},
	{"truncate", "a truncate that leaves one of 100,000 rows of 1 KB", func(r *awkwardRun, times int) {
		r.fill(100_000*times, 1000)
		r.lsn++
		truncate := fmt.Appendf(nil, `{"op":"t","source":{"connector":"postgresql","lsn":%d}}`, r.lsn)
		r.do(func() error { return r.post(r.put(0, nil)) })
		r.do(func() error { return r.post(truncate) })
		r.rows, r.changes = 1, r.changes+r.rows-1
	}},
}

// touches returns updates of row 0 that leave out its text as unchanged.
func (r *awkwardRun) touches(count int) [][]byte {
	return eventsOf(count, func(int) []byte { return r.put(0, []byte(unchanged)) })
}

// largestBodies sends bodies at the stated limits, each twice, so that the second changes every row. One past the limit must be refused.
func (r *awkwardRun) largestBodies(times, rowSize int) {
	const envelope, perRecord = 120, 4 << 10
	count := min(r.budget/4/(rowSize+envelope), r.budget/perRecord)
	for i := range 2 * times {
		r.do(func() error { return r.post(r.body(i/2*count, count, rowSize)) })
	}
	r.do(func() error {
		var packed bytes.Buffer
		w, _ := zstd.NewWriter(&packed) // Only a bad option fails.
		_, _ = w.Write(bytes.Repeat([]byte("{}\n"), r.budget/4/3+1))
		_ = w.Close()
		err := r.post(packed.Bytes())
		if err == nil {
			return errors.New("a body past the limit is accepted")
		}
		if refusal, ok := errors.AsType[*testbed.StatusError](err); !ok || refusal.Status != http.StatusRequestEntityTooLarge {
			return fmt.Errorf("a body past the limit is answered with: %w", err)
		}
		return nil
	})
}

// largestValues sends the values whose decoding takes the most memory.
func largestValues(r *awkwardRun, times int) {
	const size, items = 32<<20 - 200, 1_000_000
	for i := range 2 * times {
		text := r.doc(size)
		values := []struct {
			column string
			value  []byte
		}{
			{"list", fmt.Appendf(nil, `["%s"]`, bytes.Join(slices.Collect(slices.Chunk(text[:items*30], 30)), []byte(`","`)))},
			{"doc", fmt.Appendf(nil, `"%s"`, bytes.ReplaceAll(text, []byte("ab"), []byte(`\n`)))},
			{"blob", fmt.Appendf(nil, `"%s"`, text[:size/4*4])},
		}
		for id, v := range values {
			r.do(func() error { return r.post(r.putJSON(i/2*len(values)+id, v.column, v.value)) })
		}
	}
}

// badRecords sends events whose key is null.
func badRecords(r *awkwardRun, times int) {
	r.fill(1, 0)
	letters := 0
	for range times {
		for size, count := range map[int]int{900: r.budget / (4 << 10), 32<<20 - 200: 1} {
			letters += count
			body := bytes.Join(eventsOf(count, func(int) []byte {
				return bytes.Replace(r.put(0, r.doc(size)), []byte(`"id":0`), []byte(`"id":null`), 1)
			}), nil)
			r.do(func() error { return r.post(body) })
		}
	}
	r.changes = 1
	r.phase("dead letters", func() error { return r.expect("cdc-query/dead-letters?table=t", letters) })
}

// wideWindows sends bodies that come to a fifth of the budget each.
func wideWindows(r *awkwardRun, times int) {
	text := bytes.Repeat([]byte("the same words again "), 500)
	count := r.budget / 5 / len(text)
	r.postAtOnce(eventsOf(12*times, func(i int) []byte {
		var packed bytes.Buffer
		w, _ := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest)) // Only a bad option fails.
		for id := range count {
			_, _ = w.Write(r.put(i*count+id, text))
		}
		_ = w.Close()
		const descriptor, exponent = 5, 27 - 10
		packed.Bytes()[descriptor] = exponent << 3
		return packed.Bytes()
	}))
}

// stall opens connections that send a request and then do nothing, while other work goes on.
func (r *awkwardRun) stall(count int, request string, meanwhile func() error) error {
	for range count {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := conn.Write([]byte(request)); err != nil {
			return err
		}
	}
	return meanwhile()
}

func stalledReaders(r *awkwardRun, times int) {
	r.phase("load", func() error { r.fill(30_000, 1000); return r.err })
	for name, route := range map[string]string{"stalled rows": "/rows", "stalled feed": ""} {
		request := fmt.Sprintf("GET /function/cdc-query%s?table=t HTTP/1.1\r\nHost: localhost\r\n\r\n", route)
		r.phase(name, func() error {
			return r.stall(40*times, request, func() error { time.Sleep(10 * time.Second); return r.post(r.body(0, 1000, 1000)) })
		})
	}
}

func quietClients(r *awkwardRun, times int) {
	request := fmt.Sprintf("POST /function/cdc-ingestor?table=t HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n{\"op\":\"c\"", r.budget/4)
	r.do(func() error {
		return r.stall(times, request, func() error {
			time.Sleep(100 * time.Millisecond)
			r.phase("another writer", func() error { return r.post(r.body(0, 4000, 900)) })
			return r.err
		})
	})
}
