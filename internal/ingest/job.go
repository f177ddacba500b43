package ingest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// input is a request's records, in any form.
type input struct {
	// largest is the length of the longest of them.
	count, largest int
	// read gives record i to a decoder.
	read func(d *decoder, i int)
	// byLines means that the records were found by Splitter.Lines, and may prove not to be records.
	byLines bool
	// sequential rules out decoding in parallel.
	sequential bool
	// divisible means that a table may take the records in several commits.
	divisible bool
	digest    uint64
}

// Decoding first takes two short cuts: it assumes one record on each line, and it works in parallel.
// If a short cut could change the result, the job stops with one of these, and is repeated without it.
var (
	// errNotLines means that the lines of a text are not its records.
	errNotLines = errors.New("a line is not one JSON value")
	// errNeedsOrder means that a record after the first headRecords decides something for later ones,
	// such as a new table's key or a column's type.
	errNeedsOrder = errors.New("the records must be decoded in order")
)

var errDecodedTooLarge = tooLarge("the records take too much memory once decoded, for they have many columns or many shapes: send fewer at once")

const (
	// minPerWorker is the fewest records that are worth a goroutine.
	minPerWorker = 500
	// headRecords are decoded before any others, since they settle most keys and types.
	headRecords = 100
)

// A job is one attempt to decode a request.
type job struct {
	*Service
	ctx context.Context
	// stop ends the job with its first error.
	stop     context.CancelCauseFunc
	req      Request
	parallel bool
	decoders []*decoder
	// events has one element for each record. Each decoder fills its own range, so that joining them needs no copy.
	events []lakefmt.Event
	// loan holds the pooled memory of the events, and arena their rows. held is what else the account has lent.
	loan  spare.Loan
	arena *account.Arena
	held  atomic.Int64

	mu      sync.Mutex
	targets []*target
	byName  map[string]*target
	created int

	// unmended lists the replayed dead letters that are still bad.
	unmended []Unmended
}

// run decodes the input and commits it.
func (s *Service) run(ctx context.Context, req Request, in input) (Answer, error) {
	if req.Table != "" {
		if err := access.From(ctx).CheckWrite(req.Table); err != nil {
			return newAnswer(), err
		}
	}
	if req.operation() == lakefmt.OpDeletePartition && in.count > 0 {
		return newAnswer(), invalid("op delete_partition takes no records: send an empty body")
	}
	j, err := s.decode(ctx, req, in)
	if err != nil {
		return newAnswer(), err
	}
	defer j.free()
	return j.commit(ctx, in)
}

// decode returns a job that the caller frees.
func (s *Service) decode(ctx context.Context, req Request, in input) (*job, error) {
	workers := max(min(runtime.GOMAXPROCS(0), in.count/minPerWorker), 1)
	if in.sequential {
		workers = 1
	}
	events, buffers := int64(in.count)*bytesPerEvent, buffersPerDecoder*int64(in.largest)
	drop, err := intake.Hold(ctx, events+buffers)
	if err != nil {
		return nil, err
	}
	defer drop()
	j, err := s.attempt(ctx, req, in, workers)
	if errors.Is(err, errNeedsOrder) {
		j.free()
		j, err = s.attempt(ctx, req, in, 1)
	}
	if err != nil {
		j.free()
		return nil, err
	}
	j.count(events)
	return j, nil
}

func (s *Service) attempt(ctx context.Context, req Request, in input, workers int) (*job, error) {
	j := &job{Service: s, req: req, byName: map[string]*target{}, arena: account.NewArena(account.From(ctx))}
	if in.count >= minPooledEvents {
		j.events = eventPool.Make(&j.loan, in.count)
	} else {
		j.events = make([]lakefmt.Event, in.count)
	}
	// Routing looks at neighbouring tables, and must not depend on the sender.
	j.ctx, j.stop = context.WithCancelCause(access.Unrestricted(ctx))
	defer j.stop(nil)
	first := newDecoder(j, in.byLines, j.events[:0:in.count/workers])
	j.decoders = append(j.decoders, first)
	head := min(in.count, headRecords)
	first.run(in, 0, head, workers)
	// The head was decoded in order, so needOrder takes effect only from here on.
	j.parallel = workers > 1
	if slices.ContainsFunc(j.targets, func(t *target) bool { return t.Config.LacksKey() }) {
		j.needOrder()
	}
	inferredTypes := first.inferredTypes()
	var running sync.WaitGroup
	for w := 1; w < workers; w++ {
		from, to := in.count*w/workers, in.count*(w+1)/workers
		d := newDecoder(j, in.byLines, j.events[from:from:to])
		d.inherited = inferredTypes
		j.decoders = append(j.decoders, d)
		running.Go(func() { d.run(in, from, to, workers) })
	}
	first.run(in, head, in.count/workers, workers)
	running.Wait()
	if req.Table != "" && in.count == 0 && (req.overwrites() || req.operation() == lakefmt.OpDeletePartition) {
		j.decoders[0].batchOf(j.resolve("", ""))
	}
	for _, d := range j.decoders {
		d.dropBuffers()
	}
	if err := j.arena.Err(); err != nil {
		return j, lakefmt.Errorf(lakefmt.ErrRetry, "%w", err)
	}
	return j, context.Cause(j.ctx)
}

func (d *decoder) run(in input, from, to, workers int) {
	for i := from; i < to && d.job.ctx.Err() == nil; i++ {
		in.read(d, i)
		if d.arena.Size > d.counted {
			d.job.count(d.arena.Size - d.counted)
			d.counted = d.arena.Size
		}
		switch {
		case d.arena.Stored+d.arena.Size <= 2*d.job.body.Bytes/int64(workers):
		case workers > 1:
			d.job.stop(errNeedsOrder) // The other decoders may need less, so try again with one limit for all.
		default:
			d.job.stop(errDecodedTooLarge)
		}
	}
}

// inferredTypes returns the column types that the decoder knows for each table, for the other decoders to start from.
func (d *decoder) inferredTypes() map[*target]debezium.InferredTypes {
	inferredTypes := map[*target]debezium.InferredTypes{}
	for t, s := range d.batches {
		if s.builder != nil && d.job.parallel {
			inferredTypes[t] = s.builder.Checkpoint()
		}
	}
	return inferredTypes
}

// needOrder stops a parallel job, so that it is repeated on one goroutine.
func (j *job) needOrder() {
	if j.parallel {
		j.stop(errNeedsOrder)
	}
}
