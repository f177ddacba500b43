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

	"github.com/cdclake/cdclake/internal/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Unrouted is the table that keeps the bad Kafka records which no other table can take. It has no rows.
const Unrouted = "_unrouted"

const (
	// concurrentTables bounds the tables of one request that commit at once.
	concurrentTables = 8
	// flood is how many suspect records, with no sound one, put the blame on an existing table's settings.
	flood = 10
)

// delivery is one table's batch, and what came of it.
type delivery struct {
	share
	notices []lakefmt.Notice
	result  lakefmt.Result
}

// commit writes each table's batch. A table that fails holds up no other.
func (j *job) commit(ctx context.Context, in input) (Answer, error) {
	answer := newAnswer()
	answer.Received = in.count
	deliveries, err := j.collect(ctx, &answer)
	if err != nil {
		return answer, err
	}
	var writing errgroup.Group
	writing.SetLimit(concurrentTables)
	for _, d := range deliveries {
		if d.refusal == nil {
			writing.Go(func() error {
				d.result, d.refusal = d.target.handle.Write(ctx, j.batch(d, in.digest))
				return nil
			})
		}
	}
	_ = writing.Wait() // Each delivery holds its own error.

	for _, d := range deliveries {
		name := d.target.handle.Name()
		if d.refusal != nil {
			// The first error speaks for all, unless a later one would pass if the request were sent again.
			if err == nil || errors.Is(d.refusal, lakefmt.ErrRetry) {
				err = d.explain()
			}
			continue
		}
		if answer.addResult(name, d.result); j.observe != nil {
			j.observe(name, d.result)
		}
	}
	if err != nil && len(answer.Commits) > 0 {
		err = fmt.Errorf("%w (%d other tables have committed)", err, len(answer.Commits))
	}
	return answer, err
}

// collect joins the decoders' shares in the order of the records, and finds a home for every bad one.
func (j *job) collect(ctx context.Context, answer *Answer) ([]*delivery, error) {
	var (
		deliveries []*delivery
		strays     []lakefmt.DeadLetter
	)
	for _, d := range j.decoders {
		strays = append(strays, d.strays...)
		for reason, count := range d.skipped {
			answer.skip(reason, count)
		}
	}
	for _, t := range j.targets {
		switch d := j.merge(t); {
		case d == nil:
		case d.refusal == nil && t.isNew() && !d.canCreate():
			strays = append(strays, d.bad...)
			for i := range d.events {
				if d.events[i].Kind == lakefmt.Tombstone {
					answer.skip(skipTombstone, 1)
				} else {
					answer.skip(skipAbsent, 1)
				}
			}
			if len(j.req.Partitions) > 0 || j.req.overwrites() && len(d.bad) == 0 {
				return nil, lakefmt.Errorf(lakefmt.ErrNoTable, "table %s does not exist", t.handle.Name())
			}
		default:
			deliveries = append(deliveries, d)
		}
	}
	return j.house(ctx, deliveries, strays)
}

func (j *job) merge(t *target) *delivery {
	var d *delivery
	for _, decoder := range j.decoders {
		s := decoder.shares[t]
		switch {
		case s == nil:
			continue
		case d == nil:
			d = &delivery{share: *s}
		default:
			d.events, d.bad, d.suspects = append(d.events, s.events...), append(d.bad, s.bad...), d.suspects+s.suspects
			d.suspicion, d.refusal = cmp.Or(d.suspicion, s.suspicion), cmp.Or(d.refusal, s.refusal)
		}
		if s.builder != nil {
			d.notices = append(d.notices, s.builder.Notices...)
		}
	}
	if d == nil || d.refusal != nil {
		return d
	}
	switch hasRows := d.has(lakefmt.Put); {
	case hasRows && len(t.Config.Key) == 0:
		d.refusal = debezium.ErrNoKey
	case !hasRows && d.suspects > 0 && (t.isNew() || d.suspects >= flood):
		d.refusal = asSetting(d.suspicion)
	case j.req.overwrites() && len(d.bad) > 0:
		// Setting the record aside would delete the row that it was to replace.
		d.refusal = invalid("%s: %s (an overwrite takes no bad record)", d.bad[0].Place, d.bad[0].Reason)
	}
	return d
}

func (d *delivery) has(kind lakefmt.EventKind) bool {
	for i := range d.events {
		if d.events[i].Kind == kind {
			return true
		}
	}
	return false
}

// canCreate reports whether a new table has a key, and something to keep.
func (d *delivery) canCreate() bool {
	config := d.target.Config
	if len(config.Key) == 0 {
		config.Key = d.target.spareKey
	}
	return len(config.Key) > 0 && (len(d.bad) > 0 || d.has(lakefmt.Put) || d.has(lakefmt.Delete) || d.has(lakefmt.Truncate))
}

// house gives the strays of a body to its first table, and those from Kafka to Unrouted, since
// their sender could only send them again. With no table at all, a body's sender is told.
func (j *job) house(ctx context.Context, deliveries []*delivery, strays []lakefmt.DeadLetter) ([]*delivery, error) {
	var homeless []lakefmt.DeadLetter
	for _, letter := range strays {
		switch strict := j.tables.Config(Unrouted, nil).OnBadRecord == lakefmt.Reject || j.req.overwrites(); {
		case j.req.Acknowledged, letter.Place.Topic != "" && !strict:
			homeless = append(homeless, letter)
		case len(deliveries) > 0 && !strict:
			deliveries[0].bad = append(deliveries[0].bad, letter)
		default:
			return nil, invalid("%s: %s", letter.Place, letter.Reason)
		}
	}
	if len(homeless) == 0 {
		return deliveries, nil
	}
	handle, err := j.lake.Table(Unrouted)
	if err != nil {
		return nil, err
	}
	t := &target{handle: handle}
	if t.stored, _, err = handle.Describe(ctx); errors.Is(err, lakefmt.ErrNoTable) {
		err = nil
	}
	config := j.tables.Config(Unrouted, t.stored)
	t.Config, config.Key, config.Partition = &config, []string{"id"}, nil
	return append(deliveries, &delivery{share: share{target: t, bad: homeless, refusal: err}}), nil
}

func (j *job) batch(d *delivery, digest uint64) *lakefmt.Batch {
	slices.SortStableFunc(d.bad, func(a, b lakefmt.DeadLetter) int { return a.Place.Record - b.Place.Record })
	batch := &lakefmt.Batch{
		Operation: j.req.operation(), Partitions: j.req.Partitions, Events: d.events, Bad: d.bad, Notices: d.notices,
		IdempotencyKey: j.req.IdempotencyKey, Digest: digest, NeverReject: j.req.Acknowledged,
	}
	if t := d.target; !reflect.DeepEqual(t.Config, t.stored) {
		batch.Config = t.Config
	}
	if d.target.handle.Name() == j.req.Table {
		batch.Mended = slices.Concat(d.mended, j.moot)
	}
	return batch
}

// explain names the table in a refusal, and marks one that sending the records again will not cure.
func (d *delivery) explain() error {
	err, name := d.refusal, d.target.handle.Name()
	rejects := d.target.Config.OnBadRecord == lakefmt.Reject || len(d.bad) > 0
	if errors.Is(err, ErrSetting) || errors.Is(err, lakefmt.ErrConflict) || errors.Is(err, lakefmt.ErrInvalid) && !rejects {
		err = asSetting(err)
	}
	if strings.HasPrefix(err.Error(), "table "+name) {
		return err
	}
	return fmt.Errorf("table %s: %w", name, err)
}

func asSetting(err error) error {
	if errors.Is(err, lakefmt.ErrConflict) {
		return lakefmt.Errorf(ErrSetting, "%w", err)
	}
	return lakefmt.Errorf(errors.Join(ErrSetting, lakefmt.ErrInvalid), "%w", err)
}
