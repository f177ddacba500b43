package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// letters is text that compresses by about a third.
var letters = sync.OnceValue(func() []byte {
	text := make([]byte, 64<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // It never fails.
	for i, b := range text {
		text[i] = 'a' + b%26
	}
	return text
})

const unchanged = "__debezium_unavailable_value"

// doc returns a text of a size, which differs from one event to the next.
func (r *awkwardRun) doc(size int) []byte {
	start := r.lsn * (size + 1009) % (len(letters()) - size)
	return letters()[start : start+size]
}

// put returns a PostgreSQL event that writes a row. The caller sends it.
func (r *awkwardRun) put(id int, doc []byte) []byte {
	return r.putJSON(id, "doc", fmt.Appendf(nil, `"%s"`, doc))
}

// putJSON is put for any value in any column.
func (r *awkwardRun) putJSON(id int, column string, value []byte) []byte {
	r.lsn, r.changes, r.rows = r.lsn+1, r.changes+1, max(r.rows, id+1)
	return fmt.Appendf(nil, `{"op":"u","after":{"id":%d,"n":%d,%q:%s},"source":{"connector":"postgresql","lsn":%[2]d}}`+"\n", id, r.lsn, column, value)
}

// remove returns an event that deletes a row by its key.
func (r *awkwardRun) remove(id int) []byte {
	r.lsn, r.changes, r.rows = r.lsn+1, r.changes+1, r.rows-1
	return fmt.Appendf(nil, `{"op":"d","before":{"id":%d},"source":{"connector":"postgresql","lsn":%d}}`+"\n", id, r.lsn)
}

func eventsOf(count int, event func(i int) []byte) [][]byte {
	events := make([][]byte, count)
	for i := range events {
		events[i] = event(i)
	}
	return events
}

// body returns the events that write rows from an id on, each with a text of a size.
func (r *awkwardRun) body(from, count, size int) []byte {
	return bytes.Join(eventsOf(count, func(i int) []byte { return r.put(from+i, r.doc(size)) }), nil)
}

// post sends a body that must be taken whole.
func (r *awkwardRun) post(body []byte, header ...string) error {
	return r.Call(new(any), http.MethodPost, "cdc-ingestor?table=t", body, header...)
}

// postHalving sends events as a connector does, which halves a batch that is too large.
func (r *awkwardRun) postHalving(events [][]byte) error {
	err := r.post(bytes.Join(events, nil))
	if refusal, ok := errors.AsType[*testbed.StatusError](err); !ok || refusal.Status != http.StatusRequestEntityTooLarge || len(events) == 1 {
		return err
	}
	if err := r.postHalving(events[:len(events)/2]); err != nil {
		return err
	}
	return r.postHalving(events[len(events)/2:])
}

// postAtOnce sends each body from a client of its own.
func (r *awkwardRun) postAtOnce(bodies [][]byte) {
	r.do(func() error {
		var clients sync.WaitGroup
		failures := make([]error, len(bodies))
		for i, body := range bodies {
			clients.Go(func() { failures[i] = r.post(body) })
		}
		clients.Wait()
		return errors.Join(failures...)
	})
}

// fill writes rows 0 to count, in bodies of up to 4 MB.
func (r *awkwardRun) fill(count, size int) {
	each := min(max(4_000_000/(size+100), 1), 10_000)
	for from := 0; from < count; from += each {
		r.do(func() error { return r.post(r.body(from, min(each, count-from), size)) })
	}
}

// spool sends each event as a single Kafka record.
func (r *awkwardRun) spool(events [][]byte) {
	for offset, event := range events {
		r.do(func() error {
			return r.post(event, "X-Topic", "t", "X-Kafka-Partition", "0", "X-Kafka-Offset", strconv.Itoa(offset))
		})
	}
}

func (r *awkwardRun) awaitSpool() error {
	for ; ; time.Sleep(200 * time.Millisecond) {
		var status struct {
			Spool struct{ Depth int }
			Lags  []struct{ Error string }
		}
		if err := r.Call(&status, http.MethodGet, "cdc-query/status", nil); err != nil || status.Spool.Depth == 0 {
			return err
		}
		for _, lag := range status.Lags {
			if lag.Error != "" {
				return fmt.Errorf("the spool is stuck: %s", lag.Error)
			}
		}
	}
}
