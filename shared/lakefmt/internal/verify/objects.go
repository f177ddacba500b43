package verify

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

func (c *checker) listed() []string { return slices.Sorted(maps.Keys(c.sizes)) }

// checkJournal checks every frame of the entries, the checkpoints and the uploads that are in use.
func (c *checker) checkJournal(ctx context.Context) {
	needed := c.state.Needs()
	if c.state.Format > 1 {
		needed[journal.IdentityKey(c.state.Table)] = true
	}
	// What a pending publication reads and writes may come and go during the check. It is read as rows instead.
	for _, p := range c.state.Pending {
		for _, key := range p.Uploads() {
			delete(needed, key)
		}
	}
	// A staged file that is damaged is made anew when it is needed.
	for _, output := range c.state.Rewrite.Staged() {
		delete(needed, output.Staged.Object)
	}
	for _, key := range c.state.Rebuild.Uploads() {
		delete(needed, key)
	}
	for file := range c.state.Files() {
		// A stand-in is an upload, but has no frames.
		if c.state.PendingAt(file.Instant) != nil || file.StandIn != "" {
			delete(needed, file.StoredKey())
		}
	}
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
		err := stream.Each(c.Blobs.Payloads(ctx, blob.Ref{Object: key, Length: max(c.sizes[key], 1)}), func([]byte) error { return nil })
		if _, missing := blob.Missing(err); !missing || needed[key] {
			c.note(ctx, err)
		}
	}
}

// checkFiles reads every base file with its logs, old slices too.
func (c *checker) checkFiles(ctx context.Context) {
	files := c.files()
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
			if c.state.PendingAt(log.Instant) == nil {
				c.note(ctx, c.checkLog(ctx, c.state.LogFile(g, log.Instant)))
			}
		}
	}
}

// checkLog covers the schema in a log's header, which only other engines use.
func (c *checker) checkLog(ctx context.Context, file state.File) error {
	share, size := account.From(ctx), 2*c.sizes[file.StoredKey()]
	if err := share.Hold(ctx, size); err != nil {
		return err
	}
	defer share.Drop(size)
	body, err := c.files().Bytes(ctx, file)
	if err != nil {
		return err
	}
	_, err = groupfile.DecodeLog(nil, file.DataFile, body)
	if err == nil && !c.files().Layout(file.Instant).StatesSchema(file.DataFile, body) {
		err = errors.New("its header does not hold the table's schema")
	}
	return blob.Damaged(file.StoredKey(), err)
}

func (c *checker) checkLetters(ctx context.Context) {
	for _, file := range c.state.Letters {
		letters, err := c.History(c.state).Letters(ctx, file)
		c.note(ctx, err)
		if err == nil && len(letters) != file.Count {
			c.problem(file.Object, "it has %d dead letters, and the journal says %d", len(letters), file.Count)
		}
	}
}
