package upkeep

import "context"

// forget cleans the history from before a new key, in which a redaction could not find its rows.
func (w *redacting) forget(ctx context.Context) error {
	b, forgotten := w.at.Bounds, w.at.Forgotten()
	b.Changes, b.Snapshots, b.Layout = max(b.Changes, forgotten), max(b.Snapshots, forgotten), max(b.Layout, forgotten)
	if b == w.at.Bounds {
		return nil
	}
	if instant, err := w.clean(ctx, w.at, b, w.Now()); instant != 0 || err != nil {
		return err
	}
	return errOvertaken
}
