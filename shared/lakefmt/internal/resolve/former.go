package resolve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
)

// errFormerReplay marks an event that was applied under a key which the table no longer has.
var errFormerReplay = errors.New("the event was applied under an earlier key")

// formerReplays judges a request's events by each key that the table has had. Those positions never change.
// It returns nil if there is nothing to judge.
func (r *resolver) formerReplays(ctx context.Context, q *request) (replayed []bool, err error) {
	if r.state.Rekeyed() == 0 || r.overwrites() || r.op == lakefmt.OpDelete || q.Exact || q.Removal != nil {
		return nil, nil
	}
	replayed = make([]bool, len(q.Events))
	for _, rebuilt := range r.state.Rebuilt {
		if !rebuilt.Rekeyed || len(rebuilt.Key) == 0 || err != nil {
			continue
		}
		err = r.judgeByFormerKey(ctx, q, rebuilt.Key, func(key []byte) []byte { return keys.Former(rebuilt.Key, key) }, replayed)
		// A key that was erased before the rebuild has its positions under its seal.
		if err == nil && r.state.Secret != nil && !slices.Equal(rebuilt.Key, r.config.Key) {
			err = r.judgeByFormerKey(ctx, q, rebuilt.Key, keys.NewSealer(r.state.Secret).Seal, replayed)
		}
	}
	if err == nil {
		err = r.checkDecodedByKey(q, replayed)
	}
	return replayed, err
}

func (r *resolver) judgeByFormerKey(ctx context.Context, q *request, columns []string, indexKey func([]byte) []byte, replayed []bool) error {
	var names replay.Names
	builder := rows.NewBuilder(r.schema, &lakefmt.Config{Key: columns}, r.placer, r.budget.arena)
	events, last := make([]replay.Event, len(q.Events)), map[string]*replay.Event{}
	for i := range events {
		var built rows.Built
		e := &events[i]
		e.Event, e.Action = &q.Events[i], q.Events[i].Kind
		if e.Action == lakefmt.Truncate || builder.Build(e.Event, lakefmt.Delete, &built) != nil {
			continue
		}
		names.Fill(e)
		key := indexKey(built.Key)
		if earlier := last[string(key)]; earlier != nil {
			earlier.Next, e.Key = e, earlier.Key
		} else {
			e.Key = &replay.KeyState{Item: index.Item{Key: key, Hash: index.Hash(key)}}
		}
		last[string(key)] = e
	}
	var items []*index.Item
	for e := range maps.Values(last) {
		items = append(items, &e.Key.Item)
	}
	index.Sort(items)
	if found, err := index.Lookup(ctx, r.table.Blobs, r.state.Runs, items); !found || err != nil {
		return err
	}
	judge := replay.Judge{RestoreGap: r.config.RestoreGap, Stored: r.state.Sources, Notify: func(lakefmt.Notice) {}, Rows: r.state.Rows}
	for i := range events {
		replayed[i] = replayed[i] || events[i].Key != nil && judge.Applied(&events[i])
	}
	return nil
}

// checkDecodedByKey refuses a delete that a replica may have cut down to the old key, before it knew of the new one.
func (r *resolver) checkDecodedByKey(q *request, replayed []bool) error {
	if r.table.Now().Sub(r.state.Rekeyed().Time()).Abs() > r.table.Lease {
		return nil
	}
	for i := range q.Events {
		e := &q.Events[i]
		if e.Kind != lakefmt.Put && e.Shape != nil && !replayed[i] && slices.ContainsFunc(r.config.Key, func(name string) bool { return e.Shape.Index(name) < 0 }) {
			return q.fail(lakefmt.Errorf(lakefmt.ErrRetry, "the table's key has just become %v, which the delete at %s lacks: send the request again", r.config.Key, e.Place))
		}
	}
	return nil
}
