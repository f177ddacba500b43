package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/source/tabular"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

var toT = ingest.Request{Table: "t"}

func TestEachMask(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], mask: {ssn: drop, note: blank, EMAIL: hash, card: keep_last(4)}}}")
	m.plain("t", `{"id":1,"ssn":"SECRET1","note":"SECRET2","email":"SECRET@a","card":"SECRET-é234"}`, `{"id":2,"email":null,"card":1234}`)
	m.plain("t", `{"id":3,"ssn":{"a":"SECRET"},"note":7,"email":{"a": "SECRET"},"card":41111}`, `{"id":4,"email":true}`)
	csv := "id,ssn,note,email,card\n5,SECRET,SECRET,SECRET@a,0012345\n"
	file := ingest.File{Name: "t.csv", Form: tabular.CSV, Content: io.NewSectionReader(strings.NewReader(csv), 0, int64(len(csv)))}
	_, err := m.Ingest.LoadFiles(t.Context(), toT, []ingest.File{file}, tabular.Options{}, func(ingest.Answer) {})
	m.must(err)
	m.expect("id=1 note=null email=#(SECRET@a) card=*******é234", "id=2 note=null email=null card=****",
		`id=3 note=null email=#({"a":"SECRET"}) card=*1111`, "id=4 note=null email=#(true) card=null", "id=5 note=null email=#(SECRET@a) card=***2345")
	m.expectWarnings()
}

func TestAHashedKeyTakesUpdatesAndDeletes(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], mask: {id: hash}}}")
	m.must(m.send(toT, pgEvent("c", 1, "null", `{"id":1,"n":1}`), pgEvent("c", 2, "null", `{"id":2,"n":1}`), pgEvent("c", 3, "null", `{"id":3,"n":1}`)))
	m.must(m.send(toT, pgEvent("u", 4, "null", `{"id":1,"n":2}`), pgEvent("d", 5, `{"id":2,"n":0}`, "null")))
	m.expect("id=#(1) n=2", "id=#(3) n=1")
	m.must(m.send(toT, `{"topic":"t","partition":0,"offset":9,"key":{"id":3},"value":null}`))
	m.expect("id=#(1) n=2")
}

func TestAKeylessTableFindsItsMaskedRows(t *testing.T) {
	m := newMasked(t, "tables: {t: {keyless: true, mask: {a: hash, b: drop}}}")
	const one, two, three = `{"a":"SECRET1","b":"SECRET","n":1}`, `{"a":"SECRET2","b":"SECRET","n":1}`, `{"a":"SECRET3","b":"SECRET","n":2}`
	m.must(m.send(toT, pgEvent("c", 1, "null", one), pgEvent("c", 2, "null", one), pgEvent("c", 3, "null", two)))
	m.must(m.send(toT, pgEvent("u", 4, one, three), pgEvent("d", 5, two, "null")))
	m.expect("a=#(SECRET1) n=1", "a=#(SECRET3) n=2")
}

func TestAMaskAddedLaterHoldsOnAWarmReplica(t *testing.T) {
	const toast = `{"id":1,"a":"__debezium_unavailable_value","b":"__debezium_unavailable_value","n":3}`
	warm := newMasked(t, "tables: {t: {key: [id], cdc: op_key_only, max_wait: 2h}}")
	warm.must(warm.send(toT, pgEvent("c", 1, "null", `{"id":1,"a":"SECRET1","b":"SECRET","n":1}`)))
	if warm.store.leaks() == nil {
		t.Fatal("the search misses a clear value")
	}
	m := warm.replica("tables: {t: {cdc: op_key_only, mask: {a: hash, b: drop}}}")
	m.must(m.apply("t"))

	// Its settings differ from the stored ones, so it sends its own, which have no mask.
	warm.must(warm.send(toT, pgEvent("c", 2, "null", `{"id":2,"a":"SECRET2","b":"SECRET","n":2}`), pgEvent("c", 4, "null", `{"id":null,"a":"SECRET","b":"SECRET","n":2}`)))
	warm.store.forgetDeleted(t.Context()) // Its first attempt, which lost, had uploaded the letter.
	warm.must(warm.send(toT, pgEvent("u", 3, "null", toast)))
	warm.expect("id=1 a=#(SECRET1) b=null n=3", "id=2 a=#(SECRET2) b=null n=2")
	warm.expectWarnings("mask-pending a", "mask-pending b")

	warm.must(warm.apply("t"))
	warm.expectWarnings("mask-pending a", "mask-pending b")
	m.must(m.replica("tables: {t: {mask: {}}}").apply("t"))
	if masks := m.view("t").Config().Mask; masks != nil {
		t.Errorf("apply left the masks %v", masks)
	}
	m.expectWarnings()
}

func TestMasksThatNeedARewrite(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], partition: [p]}, k: {keyless: true}}")
	m.plain("t", `{"id":"a","n":1,"p":"x"}`)
	m.plain("k", `{"s":"a"}`)
	for entry, want := range map[string]string{
		"t: {mask: {n: hash}}": "from bigint to string", "t: {mask: {id: hash}}": "values of the key",
		"t: {mask: {p: keep_last(1)}}": "the partitions", "k: {mask: {s: blank}}": "no key",
	} {
		other, name := m.replica("tables: {"+entry+"}", maskKey), entry[:1]
		m.refuses(other.apply(name), want, "apply --rewrite")
		m.refuses(other.send(ingest.Request{Table: name, Input: "rows"}, `{"id":"SECRET","p":"SECRET","s":"SECRET"}`), "apply --rewrite")
	}
	m.refuses(m.replica("tables: {t: {mask: {id: blank}}}").apply("t"), "use hash")
}

func TestAWriterNeedsTheTablesKey(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], mask: {a: hash}}}")
	m.plain("t", `{"id":1,"a":"SECRET1"}`)
	for _, variables := range [][]string{nil, {"LAKE_MASK_KEY=another"}} {
		other := m.replica("", variables...)
		err := other.send(ingest.Request{Table: "t", Input: "rows"}, `{"id":2,"a":"SECRET2"}`, "{SECRET")
		_, spoolErr := other.Ingest.MaskRecord(t.Context(), toT, ingest.Record{Topic: "t", Value: []byte(`{"id":2,"a":"SECRET2"}`)})
		for _, err := range []error{err, spoolErr} {
			m.refuses(err, "LAKE_MASK_KEY")
			if !errors.Is(err, ingest.ErrSetting) {
				t.Errorf("%v would not make a connector wait", err)
			}
		}
		table, err := other.Lake.Table("t")
		m.must(err)
		_, err = table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
		m.must(err)
	}
	m.expect("id=1 a=#(SECRET1)")
	if letters := m.letters(); letters != nil {
		t.Errorf("got the letters %v", letters)
	}
}

func TestARenamedColumnStopsTheTable(t *testing.T) {
	for mask, want := range map[string][]string{"drop": {"id=1", "id=2"}, "hash": {"id=1 a=#(SECRET1) b=null", "id=2 a=null b=#(SECRET2)"}} {
		m := newMasked(t, "tables: {t: {key: [id], mask: {a: "+mask+"}}}")
		first, renamed := pgEvent("c", 1, "null", `{"id":1,"a":"SECRET1"}`), pgEvent("c", 2, "null", `{"id":2,"b":"SECRET2"}`)
		m.refuses(m.send(toT, first, renamed), "rename")
		m.must(m.send(toT, first))
		m.refuses(m.send(toT, renamed), `"a"`, `"b"`, "rename")
		_, err := m.Ingest.MaskRecord(t.Context(), toT, ingest.Record{Topic: "t", Value: []byte(renamed)})
		m.refuses(err, "rename")
		m.must(m.send(toT, pgEvent("c", 3, "null", `{"id":null,"b":"SECRET3"}`)))

		m = m.replica("tables: {t: {mask: {b: "+mask+"}}}", maskKey)
		m.must(m.send(toT, renamed))
		m.expect(want...)
		m.expectWarnings("mask-pending b", "mask-unused a")
	}
}

func TestWarningsOfMasksThatHideNothing(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], mask: {emial: hash, a: drop}}}")
	m.plain("t", `{"id":1,"a":"SECRET","email":"x"}`, `{"id":2,"b":"y"}`)
	m.expectWarnings("mask-renamed a", "mask-unused emial")
}

func TestARetypedColumnStaysMasked(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], mask: {a: hash, b: blank}}}")
	for i, c := range [][2]string{{`"type":"int32"`, "7"}, {`"type":"string"`, `"SECRET"`}, {`"type":"int32","name":"io.debezium.time.Date"`, "1"}} {
		m.must(m.send(toT, fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"a",%s},{"field":"b",%[1]s}]},`+
			`"payload":{"id":%[3]d,"a":%[2]s,"b":%[2]s}}`, c[0], c[1], i)))
	}
	m.expect("id=0 a=#(7) b=null", "id=1 a=#(SECRET) b=null", "id=2 a=#(1970-01-02) b=null")
}
