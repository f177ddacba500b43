package connect_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/source/connect"
)

func TestRecordsArriveOnceInOrderAcrossARestart(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(3, "orders"))
	r.config.BatchRecords = 70
	for _, total := range []int64{500, 1000} {
		r.produce("orders", 500, 0, 1, 2)
		stop := r.start()
		r.awaitCommit("orders", total, 0, 1, 2)
		stop()
	}
	for partition := range int32(3) {
		r.expect("orders", partition, 0, 1000)
	}
	for _, batch := range r.taken() {
		if len(batch) > 70 {
			t.Fatalf("a batch has %d records", len(batch))
		}
	}
	if got := r.metric("cdclake_connect_records_total"); got != 1500 {
		t.Errorf("the second run counted %v records", got)
	}
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	headers := []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: []byte(`{"id":"é"}`)}, {Key: "trace", Value: []byte("a\nb")}}
	r.must(r.client.ProduceSync(t.Context(),
		&kgo.Record{Topic: "orders", Key: []byte{0, 0xff}, Value: []byte("not\njson"), Headers: headers},
		&kgo.Record{Topic: "orders", Key: []byte("7")}).FirstErr())
	r.start()
	r.awaitCommit("orders", 2, 0)
	want := []record{
		{"orders", 0, 0, []byte{0, 0xff}, []byte("not\njson"), map[string]string{"__debezium.oldkey": `{"id":"é"}`, "trace": "a\nb"}, "cdc-ingestor"},
		{"orders", 0, 1, []byte("7"), nil, map[string]string{}, "cdc-ingestor"},
	}
	if got := slices.Concat(r.taken()...); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestABatchWaitsUntilItIsFull(t *testing.T) {
	const recordSize = 201
	for name, limit := range map[string]func(*connect.Config){
		"of records": func(c *connect.Config) { c.BatchRecords = 10 },
		"of bytes":   func(c *connect.Config) { c.BatchBytes = 10 * recordSize },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kfake.SeedTopics(1, "orders"))
			r.config.BatchWait = time.Hour
			limit(&r.config)
			r.start()
			r.produce("orders", 6, 0)
			r.awaitLag("orders/0", 6, "")
			r.produce("orders", 6, 0)
			r.awaitLag("orders/0", 2, "")
			if batches := r.taken(); len(batches) != 1 || len(batches[0]) != 10 {
				t.Errorf("got the batches %v, want one of 10", batches)
			}
		})
	}
}

func TestNothingButAReceiptCommits(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"503":         func(w http.ResponseWriter, _ *http.Request) { answer(w, 503, "later") },
		"401":         func(w http.ResponseWriter, _ *http.Request) { answer(w, 401, "no token") },
		"404 as text": http.NotFound,
		"redirect": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/")
			w.WriteHeader(http.StatusFound)
		},
		"empty 200":    func(http.ResponseWriter, *http.Request) {},
		"login page":   func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>") },
		"another JSON": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, `{"tables":[]}`) },
		"hang-up":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, kfake.SeedTopics(1, "orders"))
			r.refuseWith(func(w http.ResponseWriter, _ []record) bool { reply(w, nil); return true })
			r.produce("orders", 20, 0)
			stop := r.start()
			r.awaitLag("orders/0", 20, "waits at partition 0, offset 0")
			stop()
			if got := r.committed("orders", 0); got != 0 {
				t.Fatalf("offset %d was committed", got)
			}
			r.refuseWith(nil)
			r.start()
			r.awaitCommit("orders", 20, 0)
			r.expect("orders", 0, 0, 20)
		})
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.refuseWith(func(w http.ResponseWriter, _ []record) bool {
		w.Header().Set("Retry-After", "7")
		return answer(w, http.StatusTooManyRequests, "busy")
	})
	r.produce("orders", 1, 0)
	r.start()
	r.awaitLog("attempts=1 retry_in=7s")
}

func TestABatchThatIsTooLargeIsSplit(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(2, "orders"))
	var refusals atomic.Int32
	r.refuseWith(func(w http.ResponseWriter, batch []record) bool {
		return len(batch) > 50 && refusals.Add(1) > 0 && answer(w, http.StatusRequestEntityTooLarge, "send less")
	})
	r.produce("orders", 2000, 0, 1)
	r.start()
	r.awaitCommit("orders", 2000, 0, 1)
	r.expect("orders", 0, 0, 2000)
	r.expect("orders", 1, 0, 2000)
	if n := int(refusals.Load()); n == 0 || n > len(r.taken())/3 {
		t.Errorf("%d refusals for %d batches: the size that fits should be remembered", n, len(r.taken()))
	}
}

func TestARefusedRecordIsNamedAndSkippedOnlyOnRequest(t *testing.T) {
	for _, code := range []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			r := newRig(t, kfake.SeedTopics(1, "orders"))
			r.refuseWith(func(w http.ResponseWriter, batch []record) bool {
				return slices.ContainsFunc(batch, func(r record) bool { return r.Offset == 37 }) && answer(w, code, "it is bad")
			})
			r.produce("orders", 100, 0)
			r.skip("earliest")
			stop := r.start()
			r.awaitLag("orders/0", 63, "it is bad; mend that, or give the record up with --from-offset orders:0=38")
			stop()
			if log := r.logged(); strings.Contains(log, "it is bad") || !strings.Contains(log, "offset 37") {
				t.Errorf("the log should place the record and not quote its refusal:\n%s", log)
			}
			r.skip("orders:0=38")
			r.start()
			r.awaitCommit("orders", 100, 0)
			r.expect("orders", 0, 0, 37, 38, 100)
		})
	}
}

func TestOneBrokenTopicDoesNotStopTheRest(t *testing.T) {
	var topics []string
	for i := range 40 {
		topics = append(topics, fmt.Sprintf("shop.t%d", i))
	}
	r := newRig(t, kfake.SeedTopics(3, topics...))
	// The broken topic alone fills the buffer, and there is one slot.
	r.config.Topics, r.config.Concurrency, r.config.Buffer = []string{"shop.*"}, 1, 1000
	r.refuseWith(func(w http.ResponseWriter, batch []record) bool {
		return batch[0].Topic == topics[0] && answer(w, http.StatusInternalServerError, "table is damaged")
	})
	r.produce(topics[0], 50, 0)
	r.start()
	r.awaitLag("shop.t0/0", 50, "table is damaged")
	for _, topic := range topics {
		r.produce(topic, 10, 0, 2)
	}
	for _, topic := range topics[1:] {
		r.awaitCommit(topic, 10, 0, 2)
	}
	r.awaitLag("shop.t0/0", 60, "table is damaged")
	if got := r.metric("cdclake_connect_lag_records"); got < 70 {
		t.Errorf("the lag's gauges add up to %v", got)
	}
	r.refuseWith(nil)
	r.awaitCommit(topics[0], 60, 0)
	r.awaitLag("shop.t0/0", 0, "")
	r.expect(topics[0], 0, 0, 60)
}

func TestOneHangingTopicDoesNotStopTheRest(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders", "slow"))
	r.config.Topics = []string{"orders", "slow"}
	entered, free := make(chan bool, 1), make(chan bool)
	defer close(free)
	r.refuseWith(func(_ http.ResponseWriter, batch []record) bool {
		if strings.HasPrefix(batch[0].Topic, "slow") {
			entered <- true
			<-free
		}
		return false
	})
	r.produce("slow", 1, 0)
	r.start()
	<-entered
	r.produce("orders", 5, 0)
	r.awaitCommit("orders", 5, 0)
	r.expect("slow", 0)
}
