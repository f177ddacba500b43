package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

const (
	// groupsPerManifest bounds what a change to one group rewrites.
	groupsPerManifest = 256
	// atOnce is how many manifests are written at once.
	atOnce = 4
)

// manifest is a record of a manifest list.
type manifest struct {
	Path          string      `avro:"manifest_path"`
	Size          int64       `avro:"manifest_length"`
	SpecID        int         `avro:"partition_spec_id"`
	Content       int         `avro:"content"`
	Sequence      int64       `avro:"sequence_number"`
	MinSequence   int64       `avro:"min_sequence_number"`
	SnapshotID    int64       `avro:"added_snapshot_id"`
	AddedFiles    int         `avro:"added_files_count"`
	ExistingFiles int         `avro:"existing_files_count"`
	DeletedFiles  int         `avro:"deleted_files_count"`
	AddedRows     int64       `avro:"added_rows_count"`
	ExistingRows  int64       `avro:"existing_rows_count"`
	DeletedRows   int64       `avro:"deleted_rows_count"`
	Partitions    *[]struct{} `avro:"partitions"`
}

// A shard is what one manifest lists: the data files, or the delete files, of the groups whose ID leaves a remainder.
type shard struct {
	content          int
	remainder, count uint64
}

var contentNames = [...]string{dataContent: "data", deletesContent: "deletes"}

func (s shard) suffix() string {
	return fmt.Sprintf("-%s-%dof%d.avro", contentNames[s.content], s.remainder, s.count)
}

func (s shard) holds(g *view.Group) bool { return g != nil && g.ID%s.count == s.remainder }

// shardCount is a power of two, so that it seldom changes. All manifests are rewritten when it does.
func shardCount(s *view.Snapshot) uint64 {
	count := 1
	for count*groupsPerManifest < len(s.Groups) {
		count *= 2
	}
	return uint64(count)
}

// A listing is one version's work on its manifests.
type listing struct {
	*view.Job
	differences []view.Difference
	// previous is the list of the version before, or nil if that cannot be built on.
	previous []manifest
	// resharded means that the previous manifests divide the groups in another way.
	resharded bool
}

// writeManifests writes the version's manifest list, and all that it needs and the previous version lacks.
func writeManifests(ctx context.Context, job *view.Job) error {
	l := &listing{Job: job, differences: job.Differences()}
	if job.Previous == nil || job.Previous.Location != job.Location {
		return l.write(ctx)
	}
	var err error
	l.resharded = shardCount(job.Previous) != shardCount(job.Snapshot)
	if l.previous, err = listFile.recall(ctx, job.Store, listKey(job.TableID, job.Previous.Number)); err == nil {
		err = l.write(ctx)
	}
	if errors.Is(err, lakefmt.ErrCorrupt) {
		// The snapshot has all that the lost file had.
		l.previous = nil
		return l.write(ctx)
	}
	return err
}

func (l *listing) write(ctx context.Context) error {
	count := shardCount(l.Snapshot)
	list := make([]manifest, 2*count)
	err := stream.Parallel(ctx, len(list), atOnce, func(ctx context.Context, i int) (err error) {
		list[i], err = l.manifest(ctx, shard{content: i / int(count), remainder: uint64(i) % count, count: count})
		return err
	})
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(m manifest) bool { return m.Path == "" })
	sequence := strconv.FormatInt(l.Sequence, 10)
	header := map[string]string{"format-version": "2", "snapshot-id": sequence, "sequence-number": sequence}
	_, err = listFile.create(ctx, l.Store, listKey(l.TableID, l.Number), header, list)
	return err
}

// manifest returns a shard's manifest, which it writes if the shard has changed. One that has no files gets a zero one.
func (l *listing) manifest(ctx context.Context, s shard) (manifest, error) {
	sources := slices.DeleteFunc(slices.Clone(l.previous), func(m manifest) bool {
		return m.Content != s.content || !l.resharded && !strings.HasSuffix(m.Path, s.suffix()) || m.AddedFiles+m.ExistingFiles == 0
	})
	gone, changed := l.changesIn(s)
	if len(sources) == 1 && !l.resharded && !changed {
		return sources[0], nil
	}
	before := map[string]entry{}
	for _, m := range sources {
		entries, err := manifestFile.recall(ctx, l.Store, keyOf(&l.Version, m.Path))
		if err != nil {
			return manifest{}, err
		}
		for _, e := range entries {
			if e.Status != deleted {
				before[e.subject()] = e
			}
		}
	}
	var departures []entry
	for _, subject := range gone {
		if e, ok := before[subject]; ok {
			e.Status, e.SnapshotID = deleted, &l.Sequence
			departures = append(departures, e)
			delete(before, subject)
		}
	}
	var (
		entries []entry
		err     error
	)
	if s.content == dataContent {
		entries = l.dataEntries(s, before)
	} else {
		entries, err = l.deletesEntries(ctx, s, before)
	}
	entries = append(entries, departures...)
	if err != nil || len(entries) == 0 {
		return manifest{}, err
	}
	return l.create(ctx, s, entries)
}

// changesIn returns the subjects of the entries that leave a shard, and whether any leave or join it.
func (l *listing) changesIn(s shard) (gone []string, changed bool) {
	for _, d := range l.differences {
		if !s.holds(d.Old) && !s.holds(d.New) {
			continue
		}
		old, now := d.Sides()
		note := func(same bool, subject *view.File, had bool) {
			changed = changed || !same
			if !same && had {
				gone = append(gone, pathOf(&l.Version, subject.Key))
			}
		}
		if s.content == deletesContent {
			note(old.Mask.Same(now.Mask), old.Base, old.Mask != nil)
			continue
		}
		note(old.Base.Same(now.Base), old.Base, old.Base != nil)
		note(old.Patch.Same(now.Patch), old.Patch, old.Patch != nil)
	}
	return gone, changed
}

// dataEntries returns the live entries of a shard of data files. All get their statistics anew, to cover columns that were added since.
func (l *listing) dataEntries(s shard, before map[string]entry) (entries []entry) {
	for _, g := range l.Groups {
		if !s.holds(g) {
			continue
		}
		for _, f := range g.Files() {
			e := dataEntry(&l.Version, f)
			if old, kept := before[e.subject()]; kept {
				e.SnapshotID = old.SnapshotID
			} else {
				e.Status, e.SnapshotID = added, &l.Sequence
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// deletesEntries returns the live entries of a shard of delete files. It writes the files that before lacks.
func (l *listing) deletesEntries(ctx context.Context, s shard, before map[string]entry) (entries []entry, _ error) {
	var unwritten []*view.Group
	for _, g := range l.Groups {
		if !s.holds(g) || g.Mask == nil {
			continue
		}
		if e, kept := before[pathOf(&l.Version, g.Base.Key)]; kept {
			e.Status = existing
			entries = append(entries, e)
		} else {
			unwritten = append(unwritten, g)
		}
	}
	weight := func(g *view.Group) int64 { return g.Mask.Weight() }
	write := func(ctx context.Context, g *view.Group) (entry, error) { return writeDeletes(ctx, l.Job, g) }
	for e, err := range stream.Ahead(ctx, stream.Values(unwritten), weight, write) {
		if err != nil {
			return nil, err
		}
		e.Status, e.SnapshotID = added, &l.Sequence
		entries = append(entries, e)
	}
	return entries, nil
}

func (l *listing) create(ctx context.Context, s shard, entries []entry) (m manifest, err error) {
	key := manifestKey(l.Job, s)
	m = describe(entries, l.Sequence)
	m.Path, m.Content = pathOf(&l.Version, key), s.content
	m.Size, err = manifestFile.create(ctx, l.Store, key, map[string]string{
		"format-version": "2", "content": contentNames[s.content], "partition-spec": "[]", "partition-spec-id": "0",
		"schema": jsonText(newSchema(&l.Version)), "schema-id": strconv.Itoa(l.SchemaID),
	}, entries)
	return m, err
}

// describe counts the entries of a manifest that was written for a snapshot.
func describe(entries []entry, sequence int64) manifest {
	m := manifest{Sequence: sequence, MinSequence: sequence, SnapshotID: sequence}
	for _, e := range entries {
		switch e.Status {
		case deleted:
			m.DeletedFiles, m.DeletedRows = m.DeletedFiles+1, m.DeletedRows+e.File.Rows
			continue
		case added:
			m.AddedFiles, m.AddedRows = m.AddedFiles+1, m.AddedRows+e.File.Rows
		default:
			m.ExistingFiles, m.ExistingRows = m.ExistingFiles+1, m.ExistingRows+e.File.Rows
		}
		if e.Sequence != nil {
			m.MinSequence = min(m.MinSequence, *e.Sequence)
		}
	}
	return m
}
