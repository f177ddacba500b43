package hudi

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A new key, partitioning or table type changes hoodie.properties, the partitions' markers and the timeline, which no store does at once.
// With only some of them changed, readers would see an empty table. So hoodie.properties is first replaced by a text
// that every reader refuses, and comes back last. Its first line names the rebuild, so a stalled publisher cannot undo a later step.

// switchedKey is the marker of such a publication.
func switchedKey(instant lakefmt.Instant) string { return blob.Private + "rebuilt/" + instant.String() }

// stamp sorts by instant, and then closed before open.
func stamp(instant lakefmt.Instant, phase string) []byte {
	return fmt.Appendf(nil, "#%s %s\n", instant, phase)
}

// raiseProperties reports whether another publisher has gone further.
func raiseProperties(ctx context.Context, job *publish.Job, body []byte) (passed bool, _ error) {
	err := job.Change(ctx, timeline.PropertiesKey, func(ctx context.Context, store storage.Store) error {
		return storage.Update(ctx, store, timeline.PropertiesKey, func(present []byte) []byte {
			passed = bytes.HasPrefix(present, []byte("#")) && bytes.Compare(present, body) > 0
			if passed || bytes.Equal(present, body) {
				return nil
			}
			return body
		})
	})
	return passed, err
}

func closeTable(ctx context.Context, job *publish.Job) (passed bool, _ error) {
	return raiseProperties(ctx, job, closedProperties(job.Instant))
}

func closedProperties(rebuilt lakefmt.Instant) []byte {
	return stamp(rebuilt, "closed, while cdclake publishes a rewrite of the table")
}

// Switch implements [publish.Format].
func (f Format) Switch(ctx context.Context, job *publish.Job, commit []byte) error {
	s := job.Reader.State
	stale, err := f.staleMarkers(ctx, job)
	if err != nil {
		return err
	}
	var partitions []string
	for _, output := range job.Outputs {
		partitions = append(partitions, output.Partition)
	}
	partitions = slices.Compact(slices.Sorted(slices.Values(partitions)))
	// If the table is not open again yet, the listing holds no marker of a later publication.
	passed, err := closeTable(ctx, job)
	if passed || err != nil {
		return err
	}
	err = stream.Parallel(ctx, len(stale)+len(partitions), blob.Requests, func(ctx context.Context, i int) error {
		if i < len(stale) {
			return job.Change(ctx, stale[i], func(ctx context.Context, store storage.Store) error { return store.Delete(ctx, stale[i]) })
		}
		key, body := timeline.PartitionMeta(partitions[i-len(stale)], job.Instant)
		_, err := job.Create(ctx, key, body)
		return err
	})
	if err == nil {
		_, err = job.Create(ctx, timelineKey(s, job.Publication), commit)
	}
	if err == nil {
		_, err = raiseProperties(ctx, job, Properties(job.Reader))
	}
	return err
}

// staleMarkers lists the markers of another partitioning. The state forgets a partition that has been emptied, but its marker stays.
func (f Format) staleMarkers(ctx context.Context, job *publish.Job) (stale []string, _ error) {
	objects, err := f.Store.List(ctx, storage.Listing{})
	if err != nil {
		return nil, fmt.Errorf("list the table's folder: %w", err)
	}
	for _, object := range objects {
		if isStaleMarker(job, object.Key) {
			stale = append(stale, object.Key)
		}
	}
	return stale, nil
}

func isStaleMarker(job *publish.Job, key string) bool {
	folder, _ := path.Split(key)
	partition := strings.TrimSuffix(folder, "/")
	marker, _ := timeline.PartitionMeta(partition, 0)
	if key != marker {
		return false
	}
	// A folder that is named after a clear value may well fit. Later publications have not begun, so only the outputs need markers.
	if job.Rebuilt.Masked && job.Rebuilt.Repartitioned {
		return !slices.ContainsFunc(job.Outputs, func(o state.Output) bool { return o.Partition == partition })
	}
	return !keys.IsPartition(job.Reader.State.Config.Partition, job.Reader.State.Schema(), partition)
}
