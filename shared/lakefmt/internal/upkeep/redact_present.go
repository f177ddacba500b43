package upkeep

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/redact"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// This file takes a redaction's values out of the table's present: its rows, its current slices, and Iceberg and Delta.

// change deletes or masks the present rows.
func (w *redacting) change(ctx context.Context) error {
	changeRows := w.deleteRows
	if w.rule.Masks() {
		changeRows = w.maskRows
	}
	if err := changeRows(ctx); err != nil {
		return err
	}
	if err := w.publisher.Through(ctx, w.Journal.Known().Version); err != nil {
		return err
	}
	changed := w.Journal.Known().LastWrite
	if err := w.refresh(ctx); err != nil {
		return err
	}
	w.Changed, w.Through = min(changed, w.at.PublishedThrough()), w.at.PublishedThrough()
	if err := w.dateKeys(ctx); err != nil {
		return err
	}
	return w.advance(ctx, lakefmt.Compacting, state.Revision{}, nil, fmt.Sprintf("%d present rows are changed", w.Rows))
}

func (w *redacting) deleteRows(ctx context.Context) error {
	for chunk := range slices.Chunk(w.rule.Keys, w.keysPerCommit()) {
		records := make([][]byte, len(chunk))
		for i, key := range chunk {
			records[i] = key.Record
		}
		if err := w.changeKeys(ctx, records); err != nil {
			return err
		}
	}
	return nil
}

// maskRows goes through the groups by ID. A rewrite's outputs have higher ones than its inputs, so no row escapes.
func (w *redacting) maskRows(ctx context.Context) error {
	if waiting := w.at.Waiting; waiting.Count > 0 && waiting.Since <= w.ID {
		return waitError("for the events that wait for the other half of a change of key")
	}
	for {
		at := slices.IndexFunc(w.at.Groups, func(g *state.Group) bool { return g.Retired == 0 && g.ID > w.Cursor.Group })
		if at < 0 {
			return nil
		}
		g := w.at.Groups[at]
		if err := w.maskGroup(ctx, g); err != nil {
			return err
		}
		w.Cursor.Group = g.ID
		if err := w.refresh(ctx); err != nil {
			return err
		}
		if err := w.pause(ctx); err != nil {
			return err
		}
	}
}

func (w *redacting) maskGroup(ctx context.Context, g *state.Group) error {
	var exposed [][]byte
	files := datafile.Current(w.Blobs, w.at)
	err := stream.Each(files.Scan(ctx, g.Current()), func(record *groupfile.Record) error {
		masked, err := w.rule.Record(record, files.Schema)
		if masked != record {
			exposed = append(exposed, bytes.Clone(record.Key))
		}
		if err == nil && len(exposed) >= w.keysPerCommit() {
			err, exposed = w.changeKeys(ctx, exposed), nil
		}
		return err
	})
	if err != nil || exposed == nil {
		return err
	}
	return w.changeKeys(ctx, exposed)
}

func (w *redacting) keysPerCommit() int {
	const perChange = 1 << 10
	return int(max(w.Limits.ImageBytes/2/(perChange+2*w.at.Bytes()/max(w.at.Rows(), 1)), 1))
}

func (w *redacting) changeKeys(ctx context.Context, records [][]byte) error {
	n, err := w.writer.Redact(ctx, w.ID, records)
	w.Rows += n
	return err
}

// dateKeys lists each key with the commit that erased it.
func (w *redacting) dateKeys(ctx context.Context) error {
	if w.rule.Masks() {
		return nil
	}
	sealer, plain := keys.NewSealer(w.at.Secret), map[string][]byte{}
	var sealed [][]byte
	for _, key := range w.rule.Keys {
		seal := sealer.Seal(key.Record)
		sealed, plain[string(seal)] = append(sealed, seal), key.Record
	}
	items, err := index.Find(ctx, w.Blobs, w.at.Runs, sealed)
	if err != nil {
		return err
	}
	dated := make([]redact.Key, len(items))
	for i, item := range items {
		if item.Touched == 0 {
			return lakefmt.Errorf(lakefmt.ErrCorrupt, "the index lacks an erased key: run cdclake verify")
		}
		dated[i] = redact.Key{Record: plain[string(item.Key)], Through: item.Changed}
	}
	w.List, err = w.Blobs.UploadJSON(ctx, w.at.Version, dated)
	return err
}

// lateHolds names the readers that have yet to take a redaction's commits.
func lateHolds(s *state.State, r *state.Redaction) (names []string) {
	for name, hold := range s.Holds {
		if r.Awaits(name, hold) && hold >= s.Bounds.Changes {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// compactTouched makes the cut, once no current slice holds the values and no reader needs them.
func (w *redacting) compactTouched(ctx context.Context) error {
	if late := lateHolds(w.at, &w.Redaction); late != nil {
		return waitError("until these have taken its changes: " + strings.Join(late, ", "))
	}
	touched, err := w.touchedGroups(ctx)
	if err != nil {
		return err
	}
	// A rewrite that replaces one of them meanwhile leaves the values behind as well.
	due := func(d debt) bool { return touched[d.Group.ID] && len(d.Logs) > 0 && d.Logs[0].Instant <= w.Through }
	if err := w.compact(ctx, w.at, due); err != nil {
		return err
	}
	if err := w.refresh(ctx); err != nil {
		return err
	}
	if w.at.Plan != nil || slices.ContainsFunc(debts(w.at, w.Now()), due) {
		return errOvertaken
	}
	w.Rewritten += len(touched)
	for _, action := range w.at.Finished() {
		if action.Action != state.ActionClean {
			w.Cut = max(w.Cut, action.Instant)
		}
	}
	restart, err := w.restartViews(ctx)
	if err != nil {
		return err
	}
	return w.advance(ctx, lakefmt.Revising, state.Revision{Restart: restart}, nil, fmt.Sprintf("%d file groups are compacted", len(touched)))
}

// touchedGroups needs to read only logs: whatever a base file holds, a log has deleted or masked since.
func (w *redacting) touchedGroups(ctx context.Context) (map[uint64]bool, error) {
	var (
		groups []uint64
		checks []redact.Check
	)
	for g := range w.at.Live() {
		logs := slices.DeleteFunc(slices.Clone(g.Current().Logs), func(log state.Log) bool { return log.Instant > w.Through })
		if len(logs) > 0 {
			groups, checks = append(groups, g.ID), append(checks, w.finder().Touched(g, logs))
		}
	}
	found, err := w.search(ctx, checks)
	touched := map[uint64]bool{}
	for i, id := range groups {
		if found[i] {
			touched[id] = true
		}
	}
	return touched, err
}

// restartViews takes a snapshot of the compacted table, and describes it in an object of its own.
// The objects that described its parts so far also have the bounds of the files that are to go.
func (w *redacting) restartViews(ctx context.Context) (*state.Restart, error) {
	if !w.at.Views.On() || len(w.at.Schemas) == 0 {
		return &state.Restart{}, nil
	}
	compacted := w.at.Version
	older := func(s *state.State, format lakefmt.Format) bool {
		return s.Newest(format) == nil || s.Newest(format).Basis < compacted
	}
	if err := w.publisher.Views.Publish(ctx, older); err != nil {
		return nil, err
	}
	if err := w.refresh(ctx); err != nil {
		return nil, err
	}
	views := &w.at.Views
	if newest := views.Snapshot(views.Sequence); newest == nil || newest.Basis < compacted {
		return nil, errOvertaken
	}
	restart := &state.Restart{Sequence: views.Sequence}
	content, length, err := snapshot.Reader{Blobs: w.Blobs, State: w.at}.Gather(ctx, views.PartsOf(views.Sequence))
	if err == nil {
		restart.Details, err = w.Blobs.Upload(ctx, w.at.Version, content)
	}
	restart.Details.Length = length
	return restart, err
}
