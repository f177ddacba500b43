package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/viewread"
)

var (
	onlyHudi   = []lakefmt.Format{lakefmt.Hudi}
	allFormats = []lakefmt.Format{lakefmt.Hudi, lakefmt.Iceberg, lakefmt.Delta}
)

// viewReader is one way to find the newest version of Iceberg or Delta.
type viewReader struct {
	name, folder string
	format       lakefmt.Format
	read         func(*viewread.Folder) (viewread.Rows, error)
	// seen is the lowest place in the ledger that explains all that it has read, and found means that it has read anything.
	seen  int
	found bool
}

// viewJudge follows the readers of Iceberg and Delta.
type viewJudge struct {
	folder  *viewread.Folder
	readers []*viewReader
	// switches counts the starts and the ends of the calls that turn formats on or off. After one, a reader may fail, but never err.
	switches int
}

func newViewJudge() *viewJudge {
	return &viewJudge{folder: viewread.New("/" + tableName), readers: []*viewReader{
		{name: "an Iceberg reader that follows the hint", format: lakefmt.Iceberg, folder: viewread.IcebergFolder, read: (*viewread.Folder).IcebergByHint},
		{name: "an Iceberg reader that lists", format: lakefmt.Iceberg, folder: viewread.IcebergFolder, read: (*viewread.Folder).IcebergByListing},
		{name: "a Delta reader that follows the hint", format: lakefmt.Delta, folder: viewread.DeltaFolder, read: (*viewread.Folder).DeltaByHint},
		{name: "a Delta reader that lists", format: lakefmt.Delta, folder: viewread.DeltaFolder, read: (*viewread.Folder).DeltaByListing},
	}}
}

// followViews comes after an object was written, or with a nil body deleted.
func (l *ledger) followViews(key string, body []byte) error {
	opened := l.views.folder.Remove(key)
	if body != nil {
		l.views.folder.Put(key, body)
	}
	if body == nil && viewread.IsHint(key) {
		l.views.switches += 2 // The format may be on again by now. Until its hint is restored, its readers may fail.
	}
	if err := l.views.folder.CheckDeltaFeed(key); err != nil && (!errors.Is(err, viewread.ErrMissing) || l.views.switches == 0) {
		return describe(err, "the feed of %s", key)
	}
	for _, r := range l.views.readers {
		if !opened && (!strings.HasPrefix(key, r.folder) || strings.HasSuffix(key, ".avro")) {
			continue
		}
		err := l.checkView(r)
		absent, missing := errors.Is(err, viewread.ErrNoTable), errors.Is(err, viewread.ErrMissing)
		if err != nil && (!absent || r.found) && (!absent && !missing || l.views.switches == 0) {
			return describe(err, "after %s changed", key)
		}
	}
	return nil
}

// checkView wants the rows of some commit, and of none before those that the reader has seen.
func (l *ledger) checkView(r *viewReader) error {
	got, err := r.read(l.views.folder)
	if err == nil {
		r.seen, err = l.find(got, r.seen)
		r.found = true
	}
	return describe(err, "%s", r.name)
}

// find returns the first place, from one on, at which the table had some rows.
func (l *ledger) find(got rows, from int) (int, error) {
	at := slices.IndexFunc(l.commits[from:], func(c commit) bool { return maps.Equal(c.rows, got) })
	if at < 0 {
		return from, fmt.Errorf("no commit from %s on has these rows\n   got %q\nnewest %q", l.commits[from].instant, got, l.newest().rows)
	}
	return from + at, nil
}

// promiseViews comes before a call that publishes every format through a commit. What it returns holds the readers to that.
func (w *world) promiseViews(through lakefmt.Instant, call string) (expect func()) {
	l, switches := w.ledger, w.ledger.views.switches
	config, columns, err := w.coldTable().Describe(context.Background())
	return func() {
		if err != nil || len(columns.Columns) == 0 || l.views.switches != switches || switches%2 == 1 || through == lakefmt.Beginning {
			return
		}
		for _, r := range l.views.readers {
			if slices.Contains(config.Publish.Formats, r.format) {
				r.seen = max(r.seen, l.index(through))
				w.check(describe(l.checkView(r), "after %s", call))
				w.count("views: " + call)
			}
		}
	}
}

// checkTimeTravel wants each of Iceberg's snapshots to be a commit, in order. All must be published.
func (l *ledger) checkTimeTravel(config *lakefmt.Config) error {
	if !slices.Contains(config.Publish.Formats, lakefmt.Iceberg) || l.total == 0 {
		return nil
	}
	history, err := l.views.folder.IcebergHistory()
	for at := 0; err == nil && len(history) > 0; history = history[1:] {
		at, err = l.find(history[0], at)
	}
	return describe(err, "Iceberg's time travel")
}

// viewsEvery keeps most seeds to Hudi, since the other formats triple a run's time. It shares no factor with the other shares.
const viewsEvery = 5

func (s *scenario) drawFormats(seed uint64) {
	if seed%viewsEvery > 1 {
		s.config.Publish.Formats = onlyHudi
		return
	}
	// Writers name no formats, so that they keep what the operator has set.
	s.switching = s.rng.IntN(3) == 0
	if !s.switching && s.format1Share == 0 {
		s.config.Publish.DeltaFeed = new(s.rng.IntN(2) == 0)
	}
}

// switchFormats turns Iceberg, Delta and its feed on or off.
func (s *scenario) switchFormats(*actor) {
	r, config := s.replica(), s.config
	config.Publish.Formats = pick(s.rng, onlyHudi, allFormats, allFormats, allFormats[:2], []lakefmt.Format{lakefmt.Hudi, lakefmt.Delta})
	config.Publish.DeltaFeed = new(slices.Contains(config.Publish.Formats, lakefmt.Delta) && s.rng.IntN(2) == 0)
	if r.format1 {
		return
	}
	s.ledger.views.switches++
	_, err := r.table.Configure(r.ctx, &config, false)
	s.tolerateSettings(describe(err, "configure"))
	if err != nil {
		// Its entry may land for as long as the lease lasts, and a little longer.
		(&actor{s.world, "switch"}).waitUntil(time.Now().Add(3 * lease))
	}
	s.ledger.views.switches++
	s.count("views: switched")
}
