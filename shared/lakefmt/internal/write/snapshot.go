package write

import (
	"bytes"
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// FinishSnapshots removes the rows that each source's repeated snapshot did not have, unless there is a reason to keep them.
func (w *Writer) FinishSnapshots(ctx context.Context, s *state.State, opts lakefmt.FinishOptions) (reports []lakefmt.RepeatedSnapshot, _ error) {
	for i := range s.Sources {
		source := &s.Sources[i]
		if !source.Snapshot.Repeated {
			continue
		}
		report, err := resolve.Survey(ctx, w.table, s, source)
		if err == nil && !opts.DryRun && len(report.Obstacles) == 0 && (len(report.Doubts) == 0 || opts.Force) {
			report.Removed, err = w.removeLacking(ctx, s, source)
			report.Finished = err == nil
		}
		reports = append(reports, report)
		if err != nil {
			return reports, err
		}
	}
	return reports, nil
}

// removeLacking holds one commit's keys at a time.
func (w *Writer) removeLacking(ctx context.Context, s *state.State, source *state.Source) (removed int64, _ error) {
	// perKey is about what a delete takes in memory, beside its row.
	const perKey = 1 << 10
	var keys [][]byte
	size, rowBytes := int64(0), s.Bytes()/max(s.Rows(), 1)
	flush := func() error {
		n, err := w.remove(ctx, resolve.Removal{Source: source, Keys: keys})
		removed, keys, size = removed+n, nil, 0
		return err
	}
	err := stream.Each(resolve.SourceRows(ctx, w.table, s, source), func(row resolve.SourceRow) error {
		if row.Lacking {
			keys, size = append(keys, bytes.Clone(row.Key)), size+perKey+int64(len(row.Key))+rowBytes
		}
		if size < w.table.Limits.ImageBytes/2 {
			return nil
		}
		return flush()
	})
	if err == nil && len(keys) > 0 {
		err = flush()
	}
	if err == nil {
		_, err = w.remove(ctx, resolve.Removal{Source: source})
	}
	return removed, err
}

// remove commits in as many parts as the rows demand, and counts those that changed.
func (w *Writer) remove(ctx context.Context, m resolve.Removal) (int64, error) {
	outcome, err := w.enqueue(ctx, m.Request(), true)
	if half, rest := len(m.Keys)/2, m; half > 0 && errors.Is(err, lakefmt.ErrTooLarge) {
		m.Keys, rest.Keys = m.Keys[:half], m.Keys[half:]
		first, err := w.remove(ctx, m)
		if err != nil {
			return first, err
		}
		second, err := w.remove(ctx, rest)
		return first + second, err
	}
	return outcome.Deleted + outcome.Updated, err
}
