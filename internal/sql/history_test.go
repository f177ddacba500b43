//go:build sql

package sql_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const historyLines = `SELECT concat_ws(' ', k, coalesce(v::VARCHAR, 'null'), coalesce(epoch_ms(_valid_from), 0), coalesce(epoch_ms(_valid_to), 0), _is_current)
	FROM table_history('t')`

// version has zero for a time that is null.
type version struct {
	k        int
	v        string
	from, to int64
}

func (v *version) image() string { return fmt.Sprintf(`{"k":%d,"v":%s}`, v.k, v.v) }

// database sends Debezium's events for table t, and keeps the history that they should give.
type database struct {
	*rig
	service  *ingest.Service
	versions []*version
	records  []ingest.Record
	// now is years behind the lake's clock, and serves as the position too.
	now int64
}

func newDatabase(t *testing.T, settings string) *database {
	d := &database{rig: newRig(t), now: 1_600_000_000_000}
	file, err := tables.Load("tables: {t: {retain: {changes: 7d, snapshots: 1h}, " + settings + "}}")
	if err == nil {
		d.service, err = ingest.New(d.app.Lake, ingest.Options{Tables: file})
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (d *database) send(op, before, after string) {
	d.now += 1000
	d.records = append(d.records, ingest.Record{Topic: "t", Offset: d.now, Value: fmt.Appendf(nil,
		`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","table":"t","ts_ms":%d,"lsn":%[4]d}}`, op, before, after, d.now)})
}

func (d *database) commit() {
	d.Helper()
	answer, err := d.service.Records(d.Context(), ingest.Request{Table: "t"}, d.records)
	if err != nil || answer.DeadLettered > 0 {
		d.Fatal(answer, err)
	}
	d.records = nil
	d.clock.advance(time.Minute)
}

func (d *database) insert(op string, row *version) {
	d.send(op, "null", row.image())
	row.from, d.versions = d.now, append(d.versions, row)
}

// change makes one at random. Of equal rows it takes the oldest.
func (d *database) change(random *rand.Rand, keyless bool) {
	value := func() string { return []string{"null", "1", "2"}[random.IntN(3)] }
	row := &version{k: random.IntN(5), v: value()}
	i := slices.IndexFunc(d.versions, func(v *version) bool { return v.to == 0 && v.k == row.k && (!keyless || v.v == row.v) })
	switch row.v = value(); {
	case i < 0, keyless && random.IntN(2) == 0:
		d.insert("c", row)
	case row.v == d.versions[i].v:
		d.send("d", row.image(), "null")
		d.versions[i].to = d.now
	default:
		d.send("u", d.versions[i].image(), row.image())
		d.versions[i].to, row.from, d.versions = d.now, d.now, append(d.versions, row)
	}
}

func (d *database) truncate() {
	d.send("t", "null", "null")
	for _, v := range d.versions {
		if v.to == 0 {
			v.to = d.now
		}
	}
}

// expire lets the cleaner remove all changes so far.
func (d *database) expire() {
	d.clock.advance(30 * 24 * time.Hour)
	d.versions = slices.DeleteFunc(d.versions, func(v *version) bool { v.from = 0; return v.to != 0 })
	d.insert("c", &version{k: 100, v: "1"})
	d.commit()
	d.clean()
}

func (d *database) clean() {
	d.Helper()
	_, err := d.table("t").Compact(d.Context(), lakefmt.RunOptions{Force: true})
	if err == nil {
		_, err = d.table("t").Clean(d.Context(), lakefmt.RunOptions{Force: true})
	}
	if err != nil {
		d.Fatal(err)
	}
}

func (d *database) check() {
	d.Helper()
	var want []string
	for _, v := range d.versions {
		want = append(want, fmt.Sprintf("%d %s %d %d %t", v.k, v.v, v.from, v.to, v.to == 0))
	}
	d.expectLines(historyLines, want)
}

func TestAHistoryHasEachVersionInTheDatabasesTime(t *testing.T) {
	for seed, settings := range []string{"key: [k]", "key: [k], cdc: op_key_only", "keyless: true"} {
		t.Run(settings, func(t *testing.T) {
			d, random := newDatabase(t, settings), rand.New(rand.NewPCG(uint64(seed), 0))
			churn := func() {
				for range 3 {
					for range 15 {
						d.change(random, settings == "keyless: true")
					}
					d.commit()
				}
				d.check()
			}
			d.insert("r", &version{k: 99, v: "1"})
			d.commit()
			churn()
			d.expire()
			d.check()
			churn()
			// Time travel no longer reaches the start of the feed.
			d.clock.advance(24 * time.Hour)
			d.clean()
			d.check()
			d.truncate()
			churn()
		})
	}
}

func TestAChangeWithNoDatabaseTimeTakesItsCommitsAndVersionsNeverOverlap(t *testing.T) {
	d := newDatabase(t, "key: [k]")
	d.insert("c", &version{k: 1, v: "1"})
	d.commit()
	first, written := d.now, d.clock.Load()
	d.exec("UPDATE t SET v = 2")
	d.clock.advance(time.Minute)
	d.send("u", "null", `{"k":1,"v":3}`)
	d.commit()
	d.expectLines(historyLines, []string{
		fmt.Sprintf("1 1 %d %d false", first, written), fmt.Sprintf("1 2 %d %[1]d false", written), fmt.Sprintf("1 3 %d 0 true", written),
	})
}

func TestAHistoryEndsAtItsSourcesCut(t *testing.T) {
	r, source := newRig(t), &cut.Source{Name: "shop"}
	r.cut(source, map[string]lakefmt.Instant{"t": r.synced(source, "t", 1, 2)})
	r.synced(source, "t", -1, 3)
	r.expectLines("SELECT id || ' ' || _is_current FROM table_history('t')", []string{"1 true", "2 true"})
}
