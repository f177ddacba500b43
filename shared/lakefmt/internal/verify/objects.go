package verify

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func (c *checker) listed() []string { return slices.Sorted(maps.Keys(c.sizes)) }

// checkJournal checks every frame of the entries, the checkpoints and the uploads that are in use.
func (c *checker) checkJournal(ctx context.Context) {
	needed := c.state.Needs()
	for _, key := range slices.Sorted(maps.Keys(needed)) {
		if _, ok := c.sizes[key]; !ok {
			_, err := c.Blobs.Stat(ctx, key)
			c.note(ctx, blob.ReadFailure(key, err))
		}
	}
	for _, key := range c.listed() {
		_, isEntry := journal.ParseEntryKey(key)
		_, isCheckpoint := journal.ParseCheckpointKey(key)
		if _, isUpload := blob.ParseUpload(key); !isEntry && !isCheckpoint && (!isUpload || !needed[key]) {
			continue
		}
		rest, err := c.Blobs.Get(ctx, key)
		if errors.Is(err, storage.ErrNotFound) && !needed[key] {
			continue
		}
		c.note(ctx, blob.ReadFailure(key, err))
		for first := true; err == nil && (first || len(rest) > 0); first = false {
			_, rest, err = frame.Cut(rest)
			c.note(ctx, blob.Damaged(key, err))
		}
	}
}

func archived(instant lakefmt.Instant) func(*state.State) bool {
	return func(head *state.State) bool { return instant <= head.Archived() }
}

// checkTimeline reads each active instant, and compares the sizes that it states with the files'.
func (c *checker) checkTimeline(ctx context.Context) {
	s := c.state
	if s.Plan != nil {
		c.checkAvro(ctx, timeline.TimelineFile{Action: timeline.ActionCompaction, Requested: s.Plan.Instant})
	}
	for _, action := range s.Timeline {
		file := action.File()
		if file.Action == timeline.ActionCommit {
			c.checkAvro(ctx, timeline.TimelineFile{Action: timeline.ActionCompaction, Requested: file.Requested})
		}
		if body := c.checkAvro(ctx, file); body != nil && file.Action != timeline.ActionClean {
			c.checkCommit(ctx, action, body)
		}
	}
	if s.Manifest == 0 {
		return
	}
	superseded := func(head *state.State) bool { return head.Manifest > s.Manifest }
	key, manifest := timeline.Manifest(s.Manifest, s.History)
	c.expect(ctx, key, manifest, superseded)
	for _, file := range s.History {
		if body, ok := c.get(ctx, file.Key(), superseded); ok && frame.Checksum(0, body) != file.Checksum {
			c.problem(file.Key(), "it does not match the journal's checksum")
		}
	}
}

func (c *checker) checkAvro(ctx context.Context, file timeline.TimelineFile) []byte {
	body, ok := c.get(ctx, file.Key(), archived(file.Requested))
	if !ok {
		return nil
	}
	if err := timeline.CheckTimelineFile(body); err != nil {
		c.problem(file.Key(), "%v", err)
		return nil
	}
	return body
}

func (c *checker) checkCommit(ctx context.Context, action *state.Action, body []byte) {
	key := action.File().Key()
	commit, err := timeline.DecodeCommit(body)
	if err != nil {
		c.problem(key, "%v", err)
		return
	}
	if commit.Operation != action.Operation || len(commit.Stats) != action.Files {
		c.problem(key, "it has %s with %d files, and the journal has %s with %d", commit.Operation, len(commit.Stats), action.Operation, action.Files)
	}
	for _, stat := range commit.Stats {
		if size, ok := c.sizes[stat.File.Key()]; ok && size != stat.Size {
			c.problem(stat.File.Key(), "it has %d bytes, and %s says %d", size, key, stat.Size)
		}
		if stat.CDC == "" || stat.CDC == state.EmptyCDC {
			continue
		}
		if cdc, ok := c.get(ctx, stat.CDC, archived(action.Instant)); ok && int64(len(cdc)) != stat.CDCSize {
			c.problem(stat.CDC, "it has %d bytes, and %s says %d", len(cdc), key, stat.CDCSize)
		}
	}
}

func (c *checker) expect(ctx context.Context, key string, want []byte, gone func(*state.State) bool) {
	if body, ok := c.get(ctx, key, gone); ok && !bytes.Equal(body, want) {
		c.problem(key, "it differs from what the journal calls for")
	}
}

// checkFixtures looks for the small files without which Hudi's readers miss a table or a partition.
func (c *checker) checkFixtures(ctx context.Context) {
	if len(c.state.Schemas) == 0 {
		return
	}
	c.expect(ctx, timeline.PropertiesKey, c.Properties(c.state), nil)
	c.expect(ctx, state.EmptyCDC, nil, nil)
	checked := map[string]bool{}
	for g := range c.state.Live() {
		if key, _ := timeline.PartitionMeta(g.Partition, 0); !checked[key] {
			checked[key] = true
			if body, ok := c.get(ctx, key, nil); ok && !timeline.IsPartitionMeta(g.Partition, body) {
				c.problem(key, "it is damaged, so Spark may not see the partition")
			}
		}
	}
}

// checkStrangers names the files that Hudi's readers would count and the journal does not know.
func (c *checker) checkStrangers(context.Context) {
	s, active := c.state, map[string]bool{}
	for _, action := range s.Timeline {
		active[action.File().Key()] = true
	}
	for _, key := range c.listed() {
		name := path.Base(key)
		if file, ok := timeline.ParseTimelineFile(key); ok {
			if !active[key] && file.Completed != 0 && s.Archived() < file.Requested && file.Completed <= s.Instant {
				c.problem(key, "the journal has no such instant: only cdclake may write this table")
			}
		} else if !strings.HasPrefix(key, ".hoodie/") && (strings.Contains(name, ".parquet") || strings.Contains(name, ".log.")) {
			if file, ok := groupfile.ParseDataFile(key); !ok || !s.Table.Owns(file) {
				c.problem(key, "it is not this table's file, yet Hudi's readers may read it: move it away")
			}
		}
	}
}

// checkFiles reads every base file with its logs, old slices too.
func (c *checker) checkFiles(ctx context.Context) {
	files := datafile.Current(c.Blobs, c.state)
	read := func(slice state.Slice) {
		c.note(ctx, stream.Each(files.Scan(ctx, slice), func(*groupfile.Record) error { return nil }))
	}
	for _, g := range c.state.Groups {
		if g.KeepsBulkBase() {
			read(state.Slice{Group: g, Base: state.Base{Instant: g.Created}})
		}
		for i := range g.Bases {
			end := lakefmt.Latest
			if i+1 < len(g.Bases) {
				end = g.Bases[i+1].Instant - 1
			}
			slice, _ := g.SliceAt(end)
			read(slice)
		}
		for _, log := range g.Logs {
			c.note(ctx, c.checkLog(ctx, c.state.LogFile(g, log.Instant)))
		}
	}
}

// checkLog covers the schema in a log's header, which only Hudi's readers use.
func (c *checker) checkLog(ctx context.Context, file state.File) error {
	body, err := datafile.Current(c.Blobs, c.state).Bytes(ctx, file)
	if err != nil {
		return err
	}
	records, err := groupfile.DecodeLog(nil, file.DataFile, body)
	if err == nil && !bytes.Equal(body, c.Layout(c.state, file.Instant).EncodeLog(file.DataFile, records)) {
		err = errors.New("its header does not hold the table's schema")
	}
	return blob.Damaged(file.Place(), err)
}

func (c *checker) checkParcels(ctx context.Context) {
	for _, parcel := range c.state.Letters {
		letters, err := c.Letters(ctx, parcel)
		if c.note(ctx, err); err == nil && len(letters) != parcel.Count {
			c.problem(parcel.Object, "it has %d dead letters, and the journal says %d", len(letters), parcel.Count)
		}
	}
}
