package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/cdclake/cdclake/bench/workload"
)

// arrow times the way from a table's name to all its new changes in Arrow's memory, which is how delta-rs gives them.
// Each round reads commits that nothing has read before. The first round only warms up.
func (b *bench) arrow() comparison {
	const rounds = 3
	rows, large := b.scaled(tableRows), b.scaled(largeBatch)
	figures := []figure{{Name: fmt.Sprintf("reading %s changes as Arrow", number(large*largeCommits)), Unit: seconds, Goal: faster(2, deltaRS)}}
	peers := slices.DeleteFunc(slices.Clone(b.peers), func(name string) bool { return name != deltaRS })
	return comparison{figures, peers, func(s system) ([]float64, error) {
		if r, ok := s.(*replica); ok && r.binary == b.baseline {
			return []float64{0}, nil // The release has no Arrow.
		} else if ok {
			s = arrowReplica{r}
		}
		t := newTrial(s, "orders", workload.Options{Rows: rows})
		t.loadAll(b.scaled(loadBatch))
		reads := make([]time.Duration, 1+rounds)
		for i := range reads {
			_, reads[i] = t.commitAndRead(largeCommits, large, func() {})
		}
		return []float64{median(reads[1:]).Seconds()}, t.finish()
	}}
}

// An arrowReplica reads changes as an Arrow stream.
type arrowReplica struct{ *replica }

// changes keeps every batch until the last has come, and then counts as delta_rs.py does.
func (r arrowReplica) changes(table, after string) (count int, took time.Duration, err error) {
	took, err = timed(func() error {
		batches, err := r.batches("cdc-query?format=arrow&table=" + table + "&from=" + after)
		for _, batch := range batches {
			types := batch.Column(batch.Schema().FieldIndices("_change_type")[0]).(*array.String)
			for i := range types.Len() {
				if types.Value(i) != "update_preimage" {
					count++
				}
			}
		}
		return err
	})
	return count, took, err
}

func (r arrowReplica) batches(route string) (batches []arrow.RecordBatch, _ error) {
	answer, err := r.Open(http.MethodGet, route, nil)
	if err != nil {
		return nil, err
	}
	stream, err := ipc.NewReader(answer)
	if err != nil {
		return nil, errors.Join(err, answer.Close())
	}
	for stream.Next() {
		stream.RecordBatch().Retain()
		batches = append(batches, stream.RecordBatch())
	}
	return batches, errors.Join(stream.Err(), answer.Close())
}
