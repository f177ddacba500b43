package pgsync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// SlotName names a source's slot. Each epoch has a slot of its own, so that no cursor is ever taken for another slot's.
func SlotName(source *cut.Source) string { return slotOf(source, source.Epoch) }

func slotOf(source *cut.Source, epoch int) string { return fmt.Sprintf("%s_%d", source.ID, epoch) }

// slotsBefore names those of earlier epochs. A later one belongs to a resync that this process has yet to hear of.
func slotsBefore(source *cut.Source) (names []string) {
	for epoch := 1; epoch < source.Epoch; epoch++ {
		names = append(names, slotOf(source, epoch))
	}
	return names
}

// Publications names a source's.
func Publications(source *cut.Source) postgres.Publications {
	return postgres.Publications{All: source.ID + "_all", Inserts: source.ID + "_inserts"}
}

func serverOf(stream *postgres.Stream) cut.Server {
	return cut.Server{System: stream.SystemID, Timeline: stream.Timeline, Database: stream.DBName}
}

func (s *Sync) load(ctx context.Context) (*cut.Source, error) {
	return cut.Load(ctx, s.Lake.Store(), s.Name)
}

func (s *Sync) save(ctx context.Context, source *cut.Source) error {
	source.Seen = time.Now()
	return cut.Save(ctx, s.Lake.Store(), source)
}

// errGap is for changes that can no longer be read.
var errGap = lakefmt.Errorf(lakefmt.ErrConflict, "so changes may be missing. To make a new slot, copy the tables again and remove the rows that have gone, "+
	"run once: cdclake sync --resync")

// attach takes the source's slot, after making it if there has been none. The caller closes the stream.
func (s *Sync) attach(ctx context.Context) (_ *postgres.Stream, _ *cut.Source, err error) {
	source, err := s.load(ctx)
	if err != nil {
		return nil, nil, err
	}
	if source.Removed {
		return nil, nil, fmt.Errorf("the slot of source %s was removed, %w", s.Name, errGap)
	}
	s.recallPatterns(source)
	if err := s.db.CheckStandbys(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.vetPatterns(ctx, source); err != nil {
		return nil, nil, err
	}
	if source.Cursor == 0 {
		if err := s.prepare(ctx, source); err != nil {
			return nil, nil, err
		}
	}
	stream, err := s.db.Replicate(ctx)
	if err != nil {
		return nil, nil, err
	}
	if source, err = s.take(ctx, stream, source); err != nil {
		stream.Close()
		return nil, nil, err
	}
	return stream, source, nil
}

// prepare makes the publications and then the slot, which could not decode changes from before them.
func (s *Sync) prepare(ctx context.Context, source *cut.Source) error {
	if err := s.db.Check(ctx, SlotName(source)); err != nil {
		return err
	}
	catalog, err := s.db.Tables(ctx)
	if err != nil {
		return err
	}
	// The names are stored first, so that nothing is made which a later run would not know as its own.
	if source.ID == "" {
		source.ID, source.Epoch = "cdclake_"+strings.ToLower(rand.Text()[:10]), 1
		if err := s.save(ctx, source); err != nil {
			return err
		}
	}
	denied, err := s.db.CreatePublications(ctx, Publications(source))
	if err != nil {
		return err
	}
	created := len(denied) == 0
	for _, t := range slices.DeleteFunc(catalog, func(t *postgres.Table) bool { return !s.wants(t) }) {
		statements := Publications(source).Statements(t, true)
		if created {
			if statements, err = s.db.Publish(ctx, statements); err != nil {
				return err
			}
		} else {
			for i := range statements {
				statements[i] += ";"
			}
		}
		denied = slices.Concat(denied, statements, s.db.Grants(t))
	}
	if len(denied) > 0 {
		return s.recordFailure(ctx, source, postgres.NeedsSQL(denied))
	}
	s.Log.Info("making the replication slot, which waits for open transactions to end", "slot", SlotName(source))
	return s.db.CreateSlot(ctx, SlotName(source))
}

// take starts the stream, and checks that the slot has all that follows the cursor.
func (s *Sync) take(ctx context.Context, stream *postgres.Stream, source *cut.Source) (*cut.Source, error) {
	server, name := serverOf(stream), SlotName(source)
	if source.Cursor != 0 && (server.System != source.Server.System || server.Database != source.Server.Database) {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "source %s of this lake is another database than %s. To add this one, give it a name of its own with --name. "+
			"If it takes the other's place, as after an upgrade, run once: cdclake sync --resync", s.Name, s.db)
	}
	started := stream.Start(ctx, name, Publications(source))
	if postgres.Is(started, postgres.InUse) {
		return nil, errBusy
	}
	// Nobody else can move the slot now, so it can be compared with the newest cursor.
	slot, err := s.db.Slot(ctx, name)
	if err == nil {
		source, err = s.load(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case SlotName(source) != name || source.Removed:
		return nil, cut.ErrRace
	case slot.Lost:
		err = fmt.Errorf("slot %s is gone, or the server has removed WAL that it needs, %w", name, errGap)
	case started != nil:
		return nil, fmt.Errorf("read slot %s: %w", name, started)
	case source.Cursor == 0:
		source.Server, source.Cursor, source.Error = server, uint64(slot.Confirmed), ""
		return source, s.save(ctx, source)
	case server.Timeline != source.Server.Timeline || uint64(slot.Flushed) < source.Cursor:
		err = fmt.Errorf("the server has been restored or has failed over, %w", errGap)
	case uint64(slot.Confirmed) > source.Cursor:
		err = fmt.Errorf("slot %s is at %s, ahead of the lake at %s: another program has read it, or the lake is an older copy, %w",
			name, slot.Confirmed, postgres.LSN(source.Cursor), errGap)
	default:
		return source, nil
	}
	return nil, s.recordFailure(ctx, source, err)
}

// recordFailure puts an error in the status, and returns it.
func (s *Sync) recordFailure(ctx context.Context, source *cut.Source, failure error) error {
	if source.Error != failure.Error() {
		source.Error = failure.Error()
		if err := s.save(ctx, source); err != nil {
			s.Log.Error("the status cannot be told why the sync has stopped", "error", err.Error())
		}
	}
	return failure
}

// Resync makes the next Run begin with a new slot, and copy every table again. The tables keep their history.
func (s *Sync) Resync(ctx context.Context) error {
	if err := s.db.Connect(ctx); err != nil {
		return err
	}
	source, err := s.edit(ctx, func(source *cut.Source) {
		source.Epoch, source.Cursor, source.Server, source.Removed, source.Error = source.Epoch+1, 0, cut.Server{}, false, ""
	})
	if err != nil || source.ID == "" {
		return err
	}
	// One that another sync still reads is dropped later.
	if err := s.db.DropSlots(ctx, slotsBefore(source)); !postgres.Is(err, postgres.InUse) {
		return err
	}
	return nil
}

// edit changes the record of a source that has one.
func (s *Sync) edit(ctx context.Context, change func(*cut.Source)) (*cut.Source, error) {
	for {
		source, err := s.load(ctx)
		if err != nil || source.ID == "" {
			return source, err
		}
		change(source)
		if err := s.save(ctx, source); !errors.Is(err, cut.ErrRace) {
			return source, err
		}
	}
}

// Remove drops the slot and the publications, which is all that a sync makes in the database. The lake's tables stay.
func (s *Sync) Remove(ctx context.Context) error {
	if err := s.db.Connect(ctx); err != nil {
		return err
	}
	source, err := s.load(ctx)
	if err != nil {
		return err
	}
	if source.ID == "" {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the lake has no source named %s: name the lake with --lake, and the source with --name", s.Name)
	}
	if err := s.checkSameDatabase(ctx, source); err != nil {
		return err
	}
	if err := s.db.DropSlots(ctx, append(slotsBefore(source), SlotName(source))); postgres.Is(err, postgres.InUse) {
		return lakefmt.Errorf(lakefmt.ErrConflict, "a sync is reading slot %s: stop it, and try again", SlotName(source))
	} else if err != nil {
		return err
	}
	if _, err := s.edit(ctx, func(source *cut.Source) { source.Health = cut.Health{Removed: true} }); err != nil {
		return err
	}
	for name, at := range source.Cut.Tables {
		if err := s.unpin(ctx, name, at); err != nil {
			return err
		}
	}
	denied, err := s.db.DropPublications(ctx, Publications(source))
	if len(denied) > 0 {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the slot is removed, but the role may not drop the publications. Have a superuser run: %s", denied[0])
	}
	return err
}

// checkSameDatabase keeps a wrong URL from passing for a removal, while the real slot fills its server's disk.
func (s *Sync) checkSameDatabase(ctx context.Context, source *cut.Source) error {
	stream, err := s.db.Replicate(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	if server := serverOf(stream); source.Cursor != 0 && (server.System != source.Server.System || server.Database != source.Server.Database) {
		return lakefmt.Errorf(lakefmt.ErrConflict, "source %s of this lake is another database than %s: give the URL that the sync had", s.Name, s.db)
	}
	return nil
}

// unpin lets the cleaner go on, unless the last cut still needs a table's older rows.
func (s *Sync) unpin(ctx context.Context, name string, at lakefmt.Instant) error {
	l, _, err := openLedger(ctx, s, name)
	if err != nil || !l.Pinned || l.instant != at {
		return err
	}
	return l.commit(ctx, &lakefmt.Batch{}, l.progress)
}
