package upkeep

import (
	"context"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// survey is one listing of a table's folder, from which a sweep can be planned for any time.
type survey struct {
	run           *run
	head, settled *state.State
	objects       []storage.Object
	// newest is the latest time in the listing, and age says how long ago that began at most.
	newest time.Time
	age    func() time.Duration
}

func (r *run) survey(ctx context.Context, head *state.State) (_ *survey, err error) {
	if err := r.reserve(ctx, listingBytes(head)); err != nil {
		return nil, err
	}
	s := &survey{run: r, head: head, settled: &state.State{}, age: r.Journal.Stopwatch()}
	if s.objects, err = r.Blobs.List(ctx, storage.Listing{}); err != nil {
		return nil, fmt.Errorf("list the table's folder: %w", err)
	}
	r.clock.raise(s.objects)
	for _, object := range s.objects {
		if object.Modified.After(s.newest) {
			s.newest = object.Modified
		}
	}
	return s, nil
}

// plan takes a time that the store's clock has reached. It is the only plan that may be carried out.
func (s *survey) plan(ctx context.Context, storeNow time.Time) (garbage, error) {
	// Ages count up to the listing. A checkpoint that came after it would otherwise outlive its entries.
	return s.planAt(ctx, storeNow.Add(-s.age()))
}

// planAt says what was garbage if the listing began at a given time.
func (s *survey) planAt(ctx context.Context, listed time.Time) (_ garbage, err error) {
	r, through := s.run, s.head.Version
	if len(s.head.Pending) > 0 {
		// Other engines have not been shown this entry or any later one, so they still read what those free.
		through = s.head.Pending[0].Version - 1
	}
	h := findHorizon(s.objects, through, listed.Add(-r.grace()))
	if h.base < s.head.Arrival.Version {
		h = horizon{} // What the folder had before the table arrived says nothing about its objects.
	}
	if h.version != s.settled.Version {
		if s.settled, err = journal.Replay(ctx, r.Blobs, h.base, h.version); err != nil {
			return garbage{}, err
		}
	}
	if s.settled.Version > 0 && s.settled.Table != s.head.Table {
		return garbage{}, lakefmt.Errorf(lakefmt.ErrRetry, "table %s was made anew during the run: try again", r.Name)
	}
	g := planSweep(s.objects, h, s.head, s.settled, r.publisher.Format, listed.Add(-abandonedGraces*r.grace()))
	unlisted, err := r.publisher.Views.Garbage(ctx, s.head, s.settled, s.objects)
	g.versions, g.files, g.viewFailure = unlisted.InOrder, append(g.files, unlisted.Others...), err
	return g, nil
}
