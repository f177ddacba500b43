package ingest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// input is a request's records, in any form.
type input struct {
	count int
	// read has a decoder take one record.
	read    func(d *decoder, i int)
	guessed bool
	// sequential rules out decoding in parallel.
	sequential bool
	digest     uint64
}

// A job is one attempt to decode a request. It tries the quick way first, and stops
// with one of these as soon as it sees that the result would depend on that.
var (
	// errBadGuess means that the lines of a text are not its records.
	errBadGuess = errors.New("a line is not one JSON value")
	// errNeedsOrder means that a record past the lead decides something for those after it, such as a new table's key or a column's type.
	errNeedsOrder = errors.New("the records must be decoded in order")
)

const (
	// minShare is the fewest records that are worth a goroutine.
	minShare = 500
	// leadRecords are decoded before any others, since they settle most keys and types.
	leadRecords = 100
)

type job struct {
	*Service
	ctx context.Context
	// stop ends the job with its first error.
	stop     context.CancelCauseFunc
	req      Request
	parallel bool
	decoders []*decoder
	// events has room for one event of each record, of which each decoder fills its own part.
	events []lakefmt.Event

	mu      sync.Mutex
	targets []*target
	byName  map[string]*target
	created int

	// unmended lists the dead letters that are taken again and are still bad.
	unmended []Unmended
}

// run decodes the input and commits it.
func (s *Service) run(ctx context.Context, req Request, in input) (Answer, error) {
	if req.operation() == lakefmt.OpDeletePartition && in.count > 0 {
		return newAnswer(), invalid("op delete_partition takes no records: send an empty body")
	}
	seats := int64(min(in.count, s.maxRecords))
	if s.seats.Acquire(ctx, seats) != nil {
		return newAnswer(), fmt.Errorf("%w (%w)", errNoRoom, ctx.Err())
	}
	defer s.seats.Release(seats)
	j, err := s.decode(ctx, req, in)
	if err != nil {
		return newAnswer(), err
	}
	defer func() { go j.release() }()
	return j.commit(ctx, in)
}

// release ends the use of the job's events.
func (j *job) release() {
	clear(j.events) // They would keep the body alive.
	spareEvents.give(j.events)
	for _, d := range j.decoders {
		d.arena.Release()
	}
}

func (s *Service) decode(ctx context.Context, req Request, in input) (*job, error) {
	workers := min(runtime.GOMAXPROCS(0), in.count/minShare)
	if workers > 1 && !in.sequential {
		if j, err := s.attempt(ctx, req, in, workers); !errors.Is(err, errNeedsOrder) {
			return j, err
		}
	}
	return s.attempt(ctx, req, in, 1)
}

func (s *Service) attempt(ctx context.Context, req Request, in input, workers int) (*job, error) {
	j := &job{Service: s, req: req, byName: map[string]*target{}, events: spareEvents.take(in.count)}
	j.ctx, j.stop = context.WithCancelCause(ctx)
	defer j.stop(nil)
	first := newDecoder(j, in.guessed, j.events[:0:in.count/workers])
	j.decoders = append(j.decoders, first)
	lead := min(in.count, leadRecords)
	first.run(in, 0, lead, workers)
	// Up to here the records came in order anyway, so needOrder did nothing.
	j.parallel = workers > 1
	if slices.ContainsFunc(j.targets, func(t *target) bool { return len(t.Config.Key) == 0 }) {
		j.needOrder()
	}
	lessons := first.lessons()
	var running sync.WaitGroup
	for w := 1; w < workers; w++ {
		from, to := in.count*w/workers, in.count*(w+1)/workers
		d := newDecoder(j, in.guessed, j.events[from:from:to])
		d.taught, j.decoders = lessons, append(j.decoders, d)
		running.Go(func() { d.run(in, from, to, workers) })
	}
	first.run(in, lead, in.count/workers, workers)
	running.Wait()
	if req.Table != "" && in.count == 0 && (req.overwrites() || req.operation() == lakefmt.OpDeletePartition) {
		j.decoders[0].shareOf(j.resolve("", ""))
	}
	return j, context.Cause(j.ctx)
}

func (d *decoder) run(in input, from, to, workers int) {
	for i := from; i < to && d.job.ctx.Err() == nil; i++ {
		in.read(d, i)
		switch {
		case d.arena.Size <= 2*d.job.maxBody/int64(workers):
		case workers > 1:
			d.job.stop(errNeedsOrder) // The other shares may be small.
		default:
			d.job.stop(tooLarge("the records take too much memory once decoded, for they have many columns or many shapes: send fewer at once"))
		}
	}
}

// lessons returns what the decoder has learned of each table.
func (d *decoder) lessons() map[*target]debezium.Lesson {
	lessons := map[*target]debezium.Lesson{}
	for t, s := range d.shares {
		if s.builder != nil && d.job.parallel {
			lessons[t] = s.builder.Teach()
		}
	}
	return lessons
}

func (j *job) needOrder() {
	if j.parallel {
		j.stop(errNeedsOrder)
	}
}
