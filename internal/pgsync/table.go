package pgsync

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// table is a table of the lake, and the source's table of the name that it follows.
type table struct {
	ledger
	name, path string
	config     *lakefmt.Config
	// foreign means that the lake's table of that name is not this source's, and must not be written.
	foreign bool
	// seen is the catalog's latest layout, or nil if the table has gone. The stream gets there at seenAt.
	seen   *postgres.Table
	seenAt postgres.LSN
	// doubt says why the next look at the catalog must start a copy.
	doubt string
	// failure says why the table has stopped, until retry.
	failure string
	retry   time.Time
	pause   time.Duration

	queue queue
	unfit unfit
	// copier has the ledger while it runs.
	copier *copier
	// waiting means that the copy cannot begin until older transactions end.
	waiting bool
}

func (t *table) follows() bool { return t.Layout != nil && !t.Stopped && !t.foreign && t.failure == "" }

// settings returns those that the table should have. Its key is the source's, and the copy mends any change of type.
func (s *session) settings(t *table) *lakefmt.Config {
	config := s.Tables.Config(t.name, t.config)
	config.Source, config.Precombine = cut.Label(s.Name, t.path), ""
	if t.Layout == nil {
		config.Key, config.Keyless = t.seen.KeyNames(), len(t.seen.Key) == 0
	} else {
		config.Key, config.Keyless = t.config.Key, t.config.Keyless
	}
	if t.config != nil {
		config.Mask = t.config.Mask.Tightened(config.Mask)
	}
	if config.Schema == lakefmt.Evolve {
		config.Schema = lakefmt.Supersede
	}
	return &config
}

// tend brings a table in line with the catalog.
func (s *session) tend(ctx context.Context, t *table) error {
	if t.failure != "" && time.Now().Before(t.retry) {
		return nil
	}
	config, why := s.settings(t), t.doubt
	switch {
	case t.Layout == nil:
		why = "it is new"
	case t.Stopped:
		why = "it had stopped"
	case !slices.Equal(asText(config, t.seen), t.Choices.AsText):
		why = "the setting columns has changed"
	case why == "" && !sameLayout(t.Layout, t.seen):
		var err error
		if why, err = s.whyCopy(ctx, &t.progress, t.seen); err != nil {
			return err
		}
	}
	if why != "" {
		return s.startCopy(ctx, t, config, why)
	}
	return s.adopt(ctx, t, config)
}

// idleTime is how long a table goes unchanged before its pin is removed.
const idleTime = 10 * time.Minute

// adopt stores new settings, and a layout that needs no copy once the table has all the changes from before it.
func (s *session) adopt(ctx context.Context, t *table, config *lakefmt.Config) error {
	if t.copier != nil {
		return nil
	}
	var batch lakefmt.Batch
	next := t.progress
	if !sameLayout(t.Layout, t.seen) && s.position >= t.seenAt && (len(t.queue.origin) == 0 || t.queue.origin[0].Commit >= t.seenAt) {
		decoder, err := s.db.NewDecoder(ctx, t.seen.Columns, t.Choices)
		if err != nil {
			return err
		}
		next.Layout, batch.Declare = t.seen, decoder.Shape
		for _, column := range t.Layout.Columns {
			if t.seen.Column(column.Number) == nil {
				next.Dropped = append(slices.Clip(next.Dropped), column.Name)
			}
		}
	}
	if !reflect.DeepEqual(config, t.config) {
		batch.Config = config
	}
	if batch.Declare == nil && batch.Config == nil && (!t.Pinned || t.instant != t.cutAt || time.Since(t.instant.Time()) < idleTime) {
		return nil
	}
	if err := t.commit(ctx, &batch, next); err != nil {
		return err
	}
	t.config = config
	return nil
}

// startCopy begins a table's copy from its first key, in the catalog's latest layout.
func (s *session) startCopy(ctx context.Context, t *table, config *lakefmt.Config, why string) error {
	if err := s.leaveWave(ctx, t); err != nil {
		return err
	}
	if err := checkRenames(config.Mask, t.Layout, t.seen); err != nil {
		return err
	}
	choices, err := choose(config, &t.progress, t.seen)
	if err != nil {
		return err
	}
	decoder, err := s.db.NewDecoder(ctx, t.seen.Columns, choices)
	if err != nil {
		return err
	}
	next := progress{Epoch: s.source.Epoch, At: t.At, Held: t.Held, Layout: t.seen, Choices: choices, Copy: &copying{}}
	if _, next.Copy.Horizon, err = s.db.Fence(ctx); err != nil {
		return err
	}
	batch := &lakefmt.Batch{}
	if t.Layout == nil {
		batch.Declare = decoder.Shape
	} else {
		next.Copy.Sweep = &sweeping{}
	}
	if !reflect.DeepEqual(config, t.config) {
		batch.Config = config
	}
	if err := t.commit(ctx, batch, next); err != nil {
		return err
	}
	t.config, t.doubt, t.failure = config, "", ""
	s.unbind(t)
	s.Log.Info("copying", "table", t.name, "reason", why, "rows", t.seen.Estimate)
	return nil
}

// isOwnFault reports an error that stops one table and need stop no other.
func isOwnFault(err error) bool {
	if errors.Is(err, lakefmt.ErrMaskKey) {
		return false // A stopped table skips its changes, which the slot can keep until the key is given.
	}
	return errors.Is(err, lakefmt.ErrConflict) || errors.Is(err, lakefmt.ErrInvalid) || errors.Is(err, lakefmt.ErrTooLarge) ||
		errors.Is(err, lakefmt.ErrCorrupt) || postgres.IsRefusal(err)
}

// contain stops a table for an error of its own, and returns any other.
func (s *session) contain(ctx context.Context, t *table, err error) error {
	if !isOwnFault(err) {
		return err
	}
	const firstPause, longestPause = time.Minute, time.Hour
	t.pause = min(max(2*t.pause, firstPause), longestPause)
	t.retry = time.Now().Add(t.pause)
	return s.stop(ctx, t, fmt.Sprintf("%v. Mend that. If its key or a type has changed, give the new one in the tables file, and run: "+
		"cdclake apply %s --rewrite. If it has lost its key, drop the lake's table, with its history, to have it copied anew", err, t.name))
}

// stop makes a table skip its changes and leave the cuts, until it is copied again.
func (s *session) stop(ctx context.Context, t *table, why string) error {
	if err := s.leaveWave(ctx, t); err != nil {
		return err
	}
	if t.failure != why && t.seen != nil {
		s.Log.Error("a table has stopped", "table", t.name, "error", why)
	}
	t.failure, t.queue, t.cutAt = why, queue{}, lakefmt.Latest
	if t.Layout == nil || t.Stopped || t.foreign {
		return nil
	}
	next := t.progress
	next.Stopped, next.Copy = true, nil
	return t.commit(ctx, &lakefmt.Batch{}, next)
}
