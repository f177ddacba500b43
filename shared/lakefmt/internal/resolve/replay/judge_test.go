package replay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestVerdicts(t *testing.T) {
	type verdicts = []replay.Verdict
	const hour = 3_600_000
	at := func(log uint64, time int64) lakefmt.Event {
		return lakefmt.Event{Position: lakefmt.Position{Log: log, Time: time}}
	}
	offset := func(n int64) lakefmt.Event { return lakefmt.Event{Place: lakefmt.Place{Topic: "orders", Offset: n}} }
	truncate := lakefmt.Event{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 50}}
	for name, c := range map[string]struct {
		events []lakefmt.Event
		want   verdicts
	}{
		"positions": {[]lakefmt.Event{at(10, 1), at(10, 1), at(9, 1), at(11, 1)}, verdicts{replay.New, replay.Replayed, replay.Replayed, replay.New}},
		"offsets":   {[]lakefmt.Event{offset(5), offset(5), offset(6)}, verdicts{replay.New, replay.Replayed, replay.New}},
		"restore":   {[]lakefmt.Event{at(90, 1), at(10, 2*hour), at(11, 2*hour)}, verdicts{replay.New, replay.Restored, replay.New}},
		"truncate":  {[]lakefmt.Event{truncate, at(40, 0), at(60, 0)}, verdicts{replay.Truncated, replay.New}},
	} {
		judge, key := replay.Judge{RestoreGap: time.Hour, Notify: func(lakefmt.Notice) {}}, &replay.KeyState{}
		var got verdicts
		for _, source := range c.events {
			e := &replay.Event{Event: &source, Key: key}
			new(replay.Names).Fill(e)
			if source.Kind == lakefmt.Truncate {
				judge.Truncate(e, false)
				continue
			}
			v := judge.Verdict(e, false)
			if v == replay.New || v == replay.Restored {
				judge.Record(e, v)
			}
			got = append(got, v)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestPrecombineComparesNumbersAcrossAWidening(t *testing.T) {
	integer, double := schema.Type{Kind: schema.Int64}, schema.Type{Kind: schema.Float64}
	key := &replay.KeyState{}
	key.Extra = replay.AppendPrecombine(nil, &integer, schema.Value(schema.Row{}.AppendInt(10)[1:]))
	for value, want := range map[float64]replay.Verdict{9.5: replay.Replayed, 10.5: replay.New} {
		e := &replay.Event{Event: &lakefmt.Event{}, Key: key}
		e.Precombine = replay.AppendPrecombine(nil, &double, schema.Value(schema.Row{}.AppendFloat64(value)[1:]))
		if got := new(replay.Judge).Verdict(e, false); got != want {
			t.Errorf("%v after 10 gives %v, want %v", value, got, want)
		}
	}
}
