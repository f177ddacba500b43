package spool

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// ErrRefused marks a record that was not spooled because it could not be masked.
var ErrRefused = errors.New("the record was refused")

// mask applies the masks of the entry's table. A refusal also goes to the status, since the sender may not look at its answer.
func (s *Spool) mask(ctx context.Context, entry *Entry) error {
	if s.opts.Mask == nil {
		return nil
	}
	var cause error
	try := func() (masked ingest.Record, _ error) {
		masked, cause = s.opts.Mask(ctx, ingest.Request{Table: entry.Table, Input: entry.Input}, entry.Record)
		if cause != nil && !errors.Is(cause, lakefmt.ErrRetry) {
			return masked, backoff.Permanent(cause)
		}
		return masked, cause
	}
	masked, err := backoff.Retry(ctx, try, backoff.WithBackOff(doubling(20*time.Millisecond, time.Second)), backoff.WithMaxElapsedTime(0))
	if err != nil {
		err = lakefmt.Errorf(ErrRefused, "offset %d of %s, partition %d, was not spooled, and must be sent again: %w", entry.Offset, entry.Topic, entry.Partition, cause)
		s.opts.Drained(entry.Topic, &TableError{err, entry.Table})
		return err
	}
	entry.Record = masked
	return nil
}
