package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	// concurrentTables bounds the tables of one request that commit at once.
	concurrentTables = 8
	// manySuspects is how many suspect records, with no valid row among them, show that an existing table's settings are wrong.
	manySuspects = 10
)

// tableWrite is one table's whole batch, and the result of writing it.
type tableWrite struct {
	partialBatch
	notices []lakefmt.Notice
	result  lakefmt.Result
}

// commit writes each table's batch. A table that fails holds up no other.
func (j *job) commit(ctx context.Context, in input) (Answer, error) {
	answer := newAnswer()
	answer.Received = in.count
	if err := j.checkTargets(ctx); err != nil {
		return answer, err
	}
	writes, err := j.collect(&answer)
	if err != nil {
		return answer, err
	}
	var writing errgroup.Group
	writing.SetLimit(concurrentTables)
	for _, d := range writes {
		write := func() error {
			if batch := j.batch(d, in.digest); in.divisible {
				d.result, d.refusal = writeInHalves(ctx, d.target.handle, batch)
			} else {
				d.result, d.refusal = d.target.handle.Write(ctx, batch)
			}
			return nil
		}
		switch {
		case d.refusal != nil:
		case len(writes) == 1:
			_ = write() // A new goroutine would have to grow its stack, which shows in a small commit.
		default:
			writing.Go(write)
		}
	}
	_ = writing.Wait() // Each write holds its own error.

	var failed []string
	for _, d := range writes {
		name := d.target.handle.Name()
		if d.refusal != nil {
			failed = append(failed, name)
			// Report the first error, but prefer one that a retry may cure, so that the sender does retry.
			if err == nil || errors.Is(d.refusal, lakefmt.ErrRetry) {
				err = j.explain(d)
			}
			continue
		}
		answer.Immediate = answer.Immediate || d.target.isImmediate(ctx)
		if len(d.bad) > 0 && answer.FirstBad == "" {
			answer.FirstBad = fmt.Sprintf("%s: %s", d.bad[0].Place, d.bad[0].Reason)
		}
		answer.addResult(name, d.result)
		if j.observe != nil {
			j.observe(name, d.result)
		}
	}
	if failed = slices.Compact(slices.Sorted(slices.Values(failed))); len(failed) > 1 {
		err = fmt.Errorf("%w (the tables that failed are %s)", err, strings.Join(failed, ", "))
	}
	if err != nil && len(answer.Commits) > 0 {
		err = fmt.Errorf("%w (the other tables have committed)", err)
	}
	return answer, err
}

// collect joins the decoders' batches in the order of the records. Bad records that name no table go to
// the first table. If there is none, or bad records are rejected, the request fails.
func (j *job) collect(answer *Answer) ([]*tableWrite, error) {
	var (
		writes   []*tableWrite
		unrouted []lakefmt.DeadLetter
	)
	j.withholdStrays()
	for _, d := range j.decoders {
		unrouted = append(unrouted, d.unrouted...)
		for reason, count := range d.skipped {
			answer.skip(reason, count)
		}
	}
	for _, t := range j.targets {
		d := j.merge(t)
		if d == nil {
			continue
		}
		if d.refusal == nil && t.Config.LacksKey() {
			// Only truncates need no key, and there is nothing for them to remove.
			answer.skip(skipAbsent, len(d.events))
			d.events = nil
			// Do not create a table for dead letters alone, unless they are from Kafka: any other sender can be given the error.
			if t.stored == nil && (len(d.bad) == 0 || d.bad[0].Place.Topic == "") && !j.req.overwrites() {
				unrouted = append(unrouted, d.bad...)
				continue
			}
		}
		writes = append(writes, d)
	}
	switch {
	case len(unrouted) == 0:
	case len(writes) == 0 || j.tables.Config("", nil).OnBadRecord == lakefmt.Reject:
		return nil, invalid("%s: %s", unrouted[0].Place, unrouted[0].Reason)
	default:
		writes[0].bad = append(writes[0].bad, unrouted...)
	}
	return writes, nil
}

func (j *job) merge(t *target) *tableWrite {
	var d *tableWrite
	for _, decoder := range j.decoders {
		s := decoder.batches[t]
		switch {
		case s == nil:
			continue
		case d == nil:
			d = &tableWrite{partialBatch: *s}
		default:
			d.events, d.bad, d.suspects = j.concat(d.events, s.events), append(d.bad, s.bad...), d.suspects+s.suspects
			d.firstSuspect, d.refusal = cmp.Or(d.firstSuspect, s.firstSuspect), cmp.Or(d.refusal, s.refusal)
		}
		if s.builder != nil {
			d.notices = append(d.notices, s.builder.Notices...)
		}
	}
	if d == nil || d.refusal != nil {
		return d
	}
	switch hasRows := slices.ContainsFunc(d.events, func(e lakefmt.Event) bool { return e.Kind == lakefmt.Put }); {
	case hasRows && t.Config.LacksKey():
		d.refusal = debezium.ErrNoKey
	case !hasRows && d.suspects > 0 && (t.isNew() || d.suspects >= manySuspects):
		d.refusal = asSetting(d.firstSuspect)
	}
	return d
}

// concat is append, but copies nothing if a and b are adjacent in j.events. They are if each record gave one event.
func (j *job) concat(a, b []lakefmt.Event) []lakefmt.Event {
	if len(a) > 0 && len(b) > 0 && len(a) < len(j.events) && &a[0] == &j.events[0] && &b[0] == &j.events[len(a)] {
		return j.events[: len(a)+len(b) : len(a)+len(b)]
	}
	return append(a, b...)
}

func (j *job) batch(d *tableWrite, digest uint64) *lakefmt.Batch {
	slices.SortStableFunc(d.bad, func(a, b lakefmt.DeadLetter) int { return a.Place.Record - b.Place.Record })
	batch := &lakefmt.Batch{
		Operation: j.req.operation(), Partitions: j.req.Partitions, Events: d.events, Bad: d.bad, Notices: d.notices,
		IdempotencyKey: j.req.IdempotencyKey, Digest: digest, NeverReject: j.req.Acknowledged,
		Declare: d.target.redeclared, Mended: d.mended, PublishLater: j.req.PublishLater,
	}
	if t := d.target; !reflect.DeepEqual(t.Config, t.stored) {
		batch.Config = t.Config
	}
	return batch
}

// explain adds the table's name to a refusal, and marks it ErrSetting if only a change of settings can cure it.
func (j *job) explain(d *tableWrite) error {
	rejects := !j.req.Acknowledged && (d.target.Config.OnBadRecord == lakefmt.Reject || j.req.overwrites())
	err, name := d.refusal, d.target.handle.Name()
	if errors.Is(err, ErrSetting) || errors.Is(err, lakefmt.ErrConflict) || errors.Is(err, lakefmt.ErrInvalid) && !rejects {
		err = asSetting(err)
	}
	return fmt.Errorf("table %s: %w", name, err)
}

func asSetting(err error) error {
	if errors.Is(err, lakefmt.ErrConflict) {
		return lakefmt.Errorf(ErrSetting, "%w", err)
	}
	return lakefmt.Errorf(errors.Join(ErrSetting, lakefmt.ErrInvalid), "%w", err)
}
