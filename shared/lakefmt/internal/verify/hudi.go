package verify

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// This file checks what only Hudi's readers use.

func archived(instant lakefmt.Instant) func(*state.State) bool {
	return func(head *state.State) bool { return instant <= head.Archived() }
}

func cdcIsGone(instant lakefmt.Instant) func(*state.State) bool {
	return func(head *state.State) bool { return instant <= max(head.Archived(), head.Redacted) }
}

// checkTimeline reads each active instant, and compares the sizes that it states with the files'.
func (c *checker) checkTimeline(ctx context.Context) {
	s := c.state
	pending := func(action string) bool {
		return slices.ContainsFunc(s.Pending, func(p *state.Publication) bool { return p.Action == action })
	}
	if s.Plan != nil && !pending(state.ActionPlan) {
		c.checkAvro(ctx, hudi.PlanFile(s, s.Plan.Instant))
	}
	for _, action := range s.Finished() {
		for _, file := range hudi.TimelineFiles(s, action) {
			if body := c.checkAvro(ctx, file); body != nil && file.Completed != 0 && file.Action != timeline.ActionClean {
				c.checkCommit(ctx, file.Key(), action, body)
			}
		}
	}
	if s.Manifest == 0 || pending(state.ActionArchive) {
		return
	}
	superseded := func(head *state.State) bool { return head.Manifest > s.Manifest }
	key, manifest := hudi.Manifest(s)
	c.expect(ctx, key, manifest, superseded)
	for _, archive := range s.History {
		file := timeline.HistoryFile(archive)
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

func (c *checker) checkCommit(ctx context.Context, key string, action *state.Action, body []byte) {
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
		if stat.CDC == "" || stat.CDC == hudi.EmptyCDC {
			continue
		}
		if size, ok := c.size(ctx, stat.CDC, cdcIsGone(action.Instant)); ok && size != stat.CDCSize {
			c.problem(stat.CDC, "it has %d bytes, and %s says %d", size, key, stat.CDCSize)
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
	published := c.state.PublishedThrough()
	switching := slices.ContainsFunc(c.state.Pending, func(p *state.Publication) bool { return p.Rebuilt.Switches() })
	if len(c.state.Schemas) == 0 || c.state.Schemas[0].Instant > published || switching {
		return
	}
	// A rebuild that has finished since the check began may have changed them all.
	defer func(earlier int) {
		if len(c.verdict.Problems) == earlier {
			return
		}
		head, err := c.Head(ctx)
		c.note(ctx, err)
		if err == nil && len(head.Rebuilt) > len(c.state.Rebuilt) {
			c.verdict.Problems = c.verdict.Problems[:earlier]
		}
	}(len(c.verdict.Problems))
	c.expect(ctx, timeline.PropertiesKey, hudi.Properties(c.files()), nil)
	c.expect(ctx, hudi.EmptyCDC, nil, nil)
	checked := map[string]bool{}
	for g := range c.state.Live() {
		if key, _ := timeline.PartitionMeta(g.Partition, 0); !checked[key] && g.Created <= published {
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
		for _, file := range hudi.TimelineFiles(s, action) {
			active[file.Key()] = true
		}
	}
	for _, key := range c.listed() {
		name := path.Base(key)
		if file, ok := timeline.ParseTimelineFile(key); ok {
			if !active[key] && file.Completed != 0 && s.Archived() < file.Requested && file.Completed <= s.Instant {
				c.problem(key, "the journal has no such instant: only cdclake may write this table")
			}
		} else if !strings.HasPrefix(key, ".hoodie/") && !c.views.Owns(key) && (strings.Contains(name, ".parquet") || strings.Contains(name, ".log.")) {
			if file, ok := groupfile.ParseDataFile(key); !ok || !s.Table.Owns(file) {
				c.problem(key, "it is not this table's file, yet Hudi's readers may read it: move it away")
			}
		}
	}
}

// checkChangeSets decodes every change set, and compares Hudi's cdc files, which have no checksum, with them.
func (c *checker) checkChangeSets(ctx context.Context) {
	s, h := c.state, c.History(c.state)
	// A cdc file can be checked only if all change sets of its range are kept.
	ranges := slices.DeleteFunc(slices.Clone(s.Finished()), func(a *state.Action) bool {
		return !a.CDC || cmp.Or(a.First, a.Instant) <= max(s.Bounds.Kept(), s.Redacted)
	})
	var file *groupfile.CDCWriter
	out := stream.NewBuffer(ctx)
	defer out.Close()
	finishThrough := func(instant lakefmt.Instant) {
		if file != nil && ranges[0].Instant <= instant {
			c.expectCDC(ctx, ranges[0].Instant, file, out)
			out.Close()
			file, ranges = nil, ranges[1:]
		}
	}
	err := stream.Each(h.Sets(ctx, h.Commits(ctx, lakefmt.Beginning, lakefmt.Latest), history.Selection{}), func(set history.Set) error {
		finishThrough(set.Instant - 1)
		if len(ranges) == 0 || set.Instant < cmp.Or(ranges[0].First, ranges[0].Instant) {
			return nil
		}
		if file == nil {
			file = c.files().Layout(set.Instant).NewCDCWriter(out, ranges[0].Instant)
		}
		for _, change := range set.Changes {
			file.Add(change.Op, change.Before, change.After)
		}
		return nil
	})
	c.note(ctx, err)
	if err == nil {
		finishThrough(lakefmt.Latest)
	}
}

func (c *checker) expectCDC(ctx context.Context, instant lakefmt.Instant, file *groupfile.CDCWriter, out *stream.Buffer) {
	var want uint32
	err := file.Finish()
	if err == nil {
		want, err = out.Checksum(0, 0)
	}
	c.note(ctx, err)
	key := hudi.CDCKey(instant)
	size, ok := c.size(ctx, key, cdcIsGone(instant))
	if err != nil || !ok {
		return
	}
	got, err := c.Blobs.Each(ctx, blob.Ref{Object: key, Length: size}, func([]byte) {})
	if c.found(ctx, key, err, cdcIsGone(instant)) && got != want {
		c.problem(key, "it differs from what the journal calls for")
	}
}
