package connect

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/status"
)

// Local is the [Sink] that writes to the lake from this process.
type Local struct {
	Ingest *ingest.Service
	Status *status.Monitor
}

// Send implements [Sink].
func (l Local) Send(ctx context.Context, records []*kgo.Record) error {
	batch := make([]ingest.Record, len(records))
	for i, r := range records {
		batch[i] = ingest.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value}
		if len(r.Headers) > 0 {
			batch[i].Headers = make(map[string]string, len(r.Headers))
		}
		for _, header := range r.Headers {
			batch[i].Headers[header.Key] = string(header.Value)
		}
	}
	_, err := l.Ingest.Records(ctx, ingest.Request{}, batch)
	return err
}

// Note implements [Sink].
func (l Local) Note(_ context.Context, lags []status.Lag) error {
	l.Status.SetLags(lags...)
	return nil
}
