package main

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// A local is an ingestor in this process, where its clock can be set and its work profiled.
type local struct {
	service *ingest.Service
	source  *workload.Source
}

// loadLocal returns an ingestor whose table of orders has been loaded.
func loadLocal(l *lake.Lake, rows int) (*local, error) {
	settings, err := tables.Load(workload.Tables(""))
	if err != nil {
		return nil, err
	}
	service, err := ingest.New(l, ingest.Options{Tables: settings})
	if err != nil {
		return nil, err
	}
	in := &local{service, workload.New(workload.Options{Rows: rows})}
	for batch := range in.source.Snapshot(loadBatch) {
		if err := in.commit(batch); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (in *local) commit(events []byte) error {
	body := ingest.Body{Reader: bytes.NewReader(events), Length: int64(len(events))}
	_, err := in.service.Body(context.Background(), ingest.Request{Table: "orders"}, body)
	return err
}
