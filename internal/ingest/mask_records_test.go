package ingest_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func kafkaLine(offset int, key, value, more string) string {
	return fmt.Sprintf(`{"topic":"t","partition":0,"offset":%d,"key":%s,"value":%s%s}`, offset, key, value, more)
}

func TestALetterIsMaskedAndReplaysToTheSameRow(t *testing.T) {
	const masks = "mask: {id: hash, name: keep_last(2), born: hash, ssn: drop}"
	m := newMasked(t, "tables: {t: {key: [id], columns: {n: int, born: date}, "+masks+"}}")
	bad := func(n int) string {
		return pgEvent("u", n, `{"id":"SECRET0","name":"SECRET"}`, fmt.Sprintf(`{"id":"SECRET%d","name":"SECRET","born":1,"ssn":"SECRET","n":5000000000}`, n))
	}
	quoted, _ := json.Marshal(bad(3))
	m.must(m.send(toT,
		pgEvent("c", 1, "null", `{"id":"SECRET1","name":"SECRET","born":1,"ssn":"SECRET","n":1}`),
		kafkaLine(2, `{"id":"SECRET2"}`, bad(2), `,"headers":{"__debezium.oldkey":"SECRET","other":"SECRET"}`),
		kafkaLine(3, `"SECRET3"`, string(quoted), ""),
		kafkaLine(4, `"Struct{id=SECRET4}"`, `"`+base64.StdEncoding.EncodeToString([]byte(bad(4)))+`"`, ""),
		`{"id":"SECRET5"}`+"\t"+bad(5),
		strings.Replace(bad(6), `"lsn"`, `"query":"UPDATE t SET ssn = 'SECRET'","lsn"`, 1),
		`{"op":"c","after":{"id":SECRET}}`, `"SECRET"`, `{"op":"c","after":"{\"ssn\":\"SECRET\"}"}`))
	kept := 0
	for _, letter := range m.letters() {
		if len(letter.Raw) > 0 && strings.Contains(letter.Reason, "5000000000 does not fit") {
			kept++
		} else if len(letter.Raw) > 0 || letter.Reason != lake.WithheldReason {
			t.Errorf("got the letter %s: %s", letter.Raw, letter.Reason)
		}
	}

	m = m.replica("tables: {t: {columns: {n: bigint}}}", maskKey)
	replayed, err := m.Ingest.Replay(t.Context(), "t", nil)
	m.must(err)
	if kept != 5 || len(replayed.Unmended) != 3 {
		t.Errorf("%d letters kept their records, and %v are left", kept, replayed.Unmended)
	}
	want := []string{"id=#(SECRET1) name=****ET born=#(1970-01-02) n=1"}
	for n := 2; n <= 6; n++ {
		want = append(want, fmt.Sprintf("id=#(SECRET%d) name=****ET born=#(1970-01-02) n=5000000000", n))
	}
	m.expect(want...)
}

func TestWaitingEventsAndTheTablesOwnLettersAreMasked(t *testing.T) {
	const marker = "__debezium_unavailable_value"
	m := newMasked(t, "tables: {t: {key: [id], mask: {id: hash, big: hash, gone: blank}}}")
	row := func(id, big string) string { return fmt.Sprintf(`{"id":%q,"big":%q,"gone":%[2]q}`, id, big) }
	m.must(m.send(toT, pgEvent("c", 1, "null", row("SECRET1", "SECRET-big")), pgEvent("c", 2, "null", row("SECRET2", marker)), pgEvent("u", 3, "null", row("SECRET3", marker))))
	letters := m.letters()
	if waiting := m.view("t").Status().Waiting; waiting != 1 || len(letters) != 1 || !strings.Contains(string(letters[0].Raw), marker) {
		t.Fatalf("%d events wait, beside the letters %q", waiting, letters)
	}
	m.must(m.send(toT, pgEvent("d", 2, `{"id":"SECRET1"}`, "null")))
	m.expect("id=#(SECRET2) big=#(SECRET-big) gone=null")
}

func TestABadRecordOfNoTableKeepsNoBytesInAnother(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id]}, other: {mask: {a: drop}}}")
	m.must(m.send(ingest.Request{}, kafkaLine(1, "null", `{"id":1}`, ""), `{"topic":"other","value":{"a":SECRET}}`))
	if letters := m.letters(); len(letters) != 1 {
		t.Errorf("got the letters %q", letters)
	}
}

func TestTheSpoolKnowsAMaskThatAnotherReplicaHasJustSet(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id]}}")
	m.plain("t", `{"id":0}`)
	m.must(m.replica("tables: {t: {mask: {a: hash}}}").apply("t"))
	for i, value := range []string{`{"id":1,"a":"SECRET"}`, `{"id":2,"a":SECRET}`} {
		m.must(m.Spool.Put(t.Context(), spool.Entry{Record: ingest.Record{Topic: "t", Offset: int64(i), Key: []byte("SECRET"), Value: []byte(value)}}))
	}
	_, err := m.Spool.Adopt(t.Context())
	m.must(err)
	m.expect("id=0 a=null", "id=1 a=#(SECRET)")
	if letters := m.letters(); len(letters) != 1 || letters[0].Place.Offset != 1 || len(letters[0].Raw) > 0 {
		t.Errorf("got the letters %q", letters)
	}
}

// With every column hashed, each capture must give the hashes of its clear rows, whether or not its records were masked first.
func TestCapturesWithEveryColumnHashed(t *testing.T) {
	for _, c := range captures {
		if c.name == "orders" || strings.HasPrefix(c.name, "replay") {
			continue // They have no schemas.
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			registry, to := newRegistry(t), ingest.Request{Table: "t"}
			clearLake := newMasked(t, "")
			_, err := clearLake.Ingest.Records(t.Context(), to, readRecords(t, c.name))
			clearLake.must(err)
			var masks []string
			for _, column := range clearLake.view("t").Schema().Columns {
				masks = append(masks, fmt.Sprintf("%q: hash", column.Name))
			}
			tables := "tables: {t: {mask: {" + strings.Join(masks, ", ") + "}}}"

			direct, spooled := newMasked(t, tables), newMasked(t, tables, "LAKE_SCHEMA_REGISTRY_URL="+registry.url)
			_, err = direct.Ingest.Records(t.Context(), to, readRecords(t, c.name))
			direct.must(err)
			records := registry.records(c.name)
			for i := range records {
				records[i], err = spooled.Ingest.MaskRecord(t.Context(), to, records[i])
				spooled.must(err)
			}
			_, err = spooled.Ingest.Records(t.Context(), to, records)
			spooled.must(err)
			if got, want := spooled.rows(), direct.rows(); !slices.Equal(got, want) {
				t.Errorf("the masked records gave\n%q, want\n%q", got, want)
			}
			if got, want := len(direct.rows()), len(clearLake.rows()); got != want {
				t.Errorf("got %d rows, want %d", got, want)
			}
		})
	}
}

func TestALetterFromBeforeTheMaskLosesItsValues(t *testing.T) {
	m := newMasked(t, "tables: {t: {key: [id], columns: {a: int}}}")
	m.plain("t", `{"id":1,"a":1}`)
	_, err := m.Ingest.Body(t.Context(), toT, ingest.Body{Reader: strings.NewReader(`{"id":2,"a":"SECRET"}`)})
	m.must(err)
	m.store.leaks()
	m.must(m.replica("tables: {t: {mask: {a: blank}}}").apply("t"))
	masker, err := m.view("t").Masker()
	m.must(err)
	stored := m.letters()[0]
	once, err := masker.Letter(t.Context(), stored)
	m.must(err)
	twice, err := masker.Letter(t.Context(), once)
	m.must(err)
	if !strings.Contains(stored.Reason, telltale) || strings.Contains(once.Reason, telltale) || string(once.Raw) != `{"id":2,"a":null}` || !reflect.DeepEqual(once, twice) {
		t.Errorf("the letter %q became %q, and then %q", stored, once, twice)
	}
}

func TestARecordThatCannotBeMaskedIsRefusedAndShowsInTheStatus(t *testing.T) {
	m := newMasked(t, "").replica("tables: {t: {key: [id], mask: {a: hash}}}")
	m.refuses(m.Spool.Put(t.Context(), spool.Entry{Record: ingest.Record{Topic: "t", Value: []byte(`{"id":1,"a":"SECRET"}`)}}), "sent again", "LAKE_MASK_KEY")
	report, err := m.Status.Report(t.Context(), "")
	m.must(err)
	if text := marshal(report); !strings.Contains(text, "spool_stopped") {
		t.Errorf("the status is %s", text)
	}
}
