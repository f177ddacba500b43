package publish

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// A writer of format 1 could commit a row whose partition is too long for the store's keys. That
// publication can never finish, and blocks all after it. Whoever meets the refusal mends the table with
// one entry, which moves the partition's groups to a short path, drops them, and keeps their rows as dead letters.
//
// The store's refusal proves that nobody has published those groups or ever will, so moving them is safe.
// A crash before the entry leaves an upload for the cleaner, and one after it leaves ordinary pending publications.

// refusedKey is a store's refusal of an object's name.
type refusedKey struct {
	key   string
	cause error
}

func (e *refusedKey) Error() string { return fmt.Sprintf("write %.200s: %v", e.key, e.cause) }
func (e *refusedKey) Unwrap() error { return e.cause }

// errRelocated means that a publication was prepared with paths that have changed since.
var errRelocated = errors.New("file groups have been relocated")

// overlong lists the groups that are not known to be published, and whose keys the store may refuse.
func (p *Publisher) overlong(s *state.State) (groups []*state.Group) {
	limit, published := p.table.MaxPartition(), s.PublishedThrough()
	for _, g := range s.Groups {
		if g.Created > published && len(g.Partition) > max(limit, 0) {
			groups = append(groups, g)
		}
	}
	return groups
}

// checkNotRelocated comes before a marker, which names partitions. Another replica may have mended the table meanwhile.
func (p *Publisher) checkNotRelocated(ctx context.Context, prepared *state.State) error {
	if len(p.overlong(prepared)) == 0 {
		return nil
	}
	head, err := p.table.Head(ctx)
	if err == nil && head.Relocated != prepared.Relocated {
		return errRelocated
	}
	return err
}

// writeMending is write, which it repeats after each relocation.
func (p *Publisher) writeMending(ctx context.Context, head *state.State, decided []*state.Publication, own *Content) error {
	if err := keys.CheckTransforms(head.Config); err != nil {
		return err
	}
	for {
		err := p.write(ctx, head, decided, own)
		if refusal, ok := errors.AsType[*refusedKey](err); ok {
			if err := p.mend(ctx, path.Dir(refusal.key)); err != nil {
				return err
			}
		} else if !errors.Is(err, errRelocated) {
			return err
		}
		mended := p.table.Journal.Known()
		if mended.Relocated == head.Relocated {
			return err
		}
		if len(mended.PendingThrough(decided[0].Version)) == 0 {
			return errFinished
		}
		head, own = mended, nil
	}
}

// mend relocates the groups of a partition whose key was refused, and those of any longer one. It does nothing if there are none.
func (p *Publisher) mend(ctx context.Context, refused string) error {
	_, err := p.table.Append(ctx, func(head *state.State) (state.Body, error) {
		groups := slices.DeleteFunc(p.overlong(head), func(g *state.Group) bool { return len(g.Partition) < len(refused) })
		if !slices.ContainsFunc(groups, func(g *state.Group) bool { return g.Partition == refused }) {
			return nil, nil
		}
		return p.relocation(ctx, head, groups)
	})
	return err
}

func (p *Publisher) relocation(ctx context.Context, head *state.State, groups []*state.Group) (*state.Ingest, error) {
	entry := &state.Ingest{Relocate: &state.Relocation{Partition: shortPartition(head, p.table.MaxPartition())}}
	write := &state.Write{Replace: true}
	write.Operation = strings.ToUpper(string(lakefmt.OpDeletePartition))
	var live []*state.Group
	for _, g := range groups {
		entry.Relocate.Groups = append(entry.Relocate.Groups, g.ID)
		if g.Retired == 0 {
			live, write.Dropped = append(live, g), append(write.Dropped, g.ID)
		}
	}
	if len(live) == 0 {
		return entry, nil
	}
	entry.Write = write
	letters, err := p.asLetters(ctx, head, live)
	if err != nil || len(letters) == 0 {
		return entry, err
	}
	entry.Notices = []lakefmt.Notice{{Code: "partition-too-long", Message: "rows whose partition values are too long for the store's keys " +
		"blocked the table, and have been moved to its dead letters: send them again with shorter values"}}
	entry.Letters = &state.LetterEdit{Add: state.SideFile{Count: len(letters)}}
	entry.Letters.Add.Ref, err = p.table.Blobs.UploadJSON(ctx, head.Version, state.LetterFile(letters))
	return entry, err
}

// shortPartition is the null partition, or one with as many levels if the columns' names make even that too long.
func shortPartition(s *state.State, limit int) string {
	var levels []string
	for _, field := range keys.Fields(s.Schema(), s.Config.PartitionColumns()) {
		levels = append(levels, string(groupfile.AppendPartitionLevel(nil, field, nil)))
	}
	tooLong := func(level string) bool { return len(level) > keys.MaxFolder }
	if null := strings.Join(levels, "/"); len(null) <= limit && !slices.ContainsFunc(levels, tooLong) {
		return null
	}
	return strings.Repeat("/_=0", len(levels))[1:]
}
