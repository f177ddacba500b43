package connect

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Local is the [Sink] that writes to the lake from this process.
type Local struct {
	Ingest *ingest.Service
	Status *status.Monitor
	// PublishNow makes each commit visible to Hudi's readers before Send returns.
	PublishNow bool
}

// Send implements [Sink].
func (l Local) Send(ctx context.Context, records []*kgo.Record) (Receipt, error) {
	batch := make([]ingest.Record, len(records))
	for i, r := range records {
		batch[i] = ingest.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Time: timeOf(r), TopicID: topicIDOf(r)}
		if len(r.Headers) > 0 {
			batch[i].Headers = make(map[string]string, len(r.Headers))
		}
		for _, header := range r.Headers {
			batch[i].Headers[header.Key] = string(header.Value)
		}
	}
	answer, err := l.Ingest.Records(ctx, ingest.Request{PublishLater: !l.PublishNow}, batch)
	if slices.ContainsFunc(refusals, func(kind error) bool { return errors.Is(err, kind) }) {
		err = lakefmt.Errorf(ErrRefused, "%w", err)
	}
	return Receipt{Commits: len(answer.Commits), Immediate: answer.Immediate}, err
}

// refusals are the kinds of error that blame the batch, and not the store.
var refusals = []error{lakefmt.ErrTooLarge, lakefmt.ErrInvalid, lakefmt.ErrConflict, lakefmt.ErrStale, storage.ErrBadKey}

// ReportLag implements [Sink].
func (l Local) ReportLag(_ context.Context, lags []status.Lag) error {
	l.Status.SetLags(lags...)
	return nil
}
