package connect_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/cdclake/cdclake/internal/source/connect"
)

func (r *rig) skip(values ...string) {
	var err error
	r.config.Skips, err = connect.ParseSkips(values...)
	r.must(err)
}

func (r *rig) commit(topic string, partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	r.must(kadm.NewClient(r.client).CommitAllOffsets(r.Context(), r.config.Group, offsets))
}

func TestAGapStopsItsPartitionUntilToldToGoOn(t *testing.T) {
	const gap = "the next offset is 100 but Kafka's earliest is 150, so offsets 100 to 149 were dropped unread; " +
		"to go on, restart with --from-offset orders:0=150"
	for value, from := range map[string]int64{"earliest": 150, "150": 150, "orders=earliest": 150, "orders:0=150": 150, "orders:0=170": 170} {
		t.Run(value, func(t *testing.T) {
			r := newRig(t, kfake.SeedTopics(2, "orders"))
			r.produce("orders", 200, 0, 1)
			r.commit("orders", 0, 100)
			r.must(r.cluster.DeleteRecords("orders", 0, 150))

			r.skip("other=earliest", "orders:0=120", "160") // none of these is for this gap
			stop := r.start()
			r.awaitLog(gap)
			r.awaitLag("orders/0", 100, gap)
			r.awaitCommit("orders", 200, 1)
			if got := r.metric("cdclake_connect_partition_stopped"); got != 1 {
				t.Errorf("%v partitions count as stopped", got)
			}
			stop()
			r.expect("orders", 0)

			r.skip(value)
			for _, end := range []int64{210, 220} { // the flag stays for a second start, and repeats nothing
				r.produce("orders", 10, 0)
				stop = r.start()
				r.awaitCommit("orders", end, 0)
				stop()
			}
			r.expect("orders", 0, from, 220)
			r.expect("orders", 1, 0, 200)
		})
	}
}

func TestAGroupWithNoCommitStopsAtATrimmedTopic(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.produce("orders", 30, 0)
	r.must(r.cluster.DeleteRecords("orders", 0, 30))
	stop := r.start()
	r.awaitLog("offsets 0 to 29 were dropped unread")
	stop()
	r.skip("earliest")
	r.start()
	r.awaitCommit("orders", 30, 0) // though there is no record to send
}

func TestAnOffsetPastTheEndStops(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.produce("orders", 20, 0)
	r.commit("orders", 0, 100)
	stop := r.start()
	r.awaitLag("orders/0", 0, "the next offset is 100 but Kafka's log ends at 20")
	stop()
	r.skip("orders:0=0")
	r.start()
	r.awaitCommit("orders", 20, 0)
	r.expect("orders", 0, 0, 20)
}

func TestAGapThatOpensWhileRunningStops(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.config.Buffer = 1 // so nothing is fetched while the ingestor is down
	r.refuseWith(func(w http.ResponseWriter, _ []record) bool { return answer(w, http.StatusServiceUnavailable, "down") })
	r.produce("orders", 1, 0)
	r.start()
	r.awaitLag("orders/0", 1, "down")
	r.produce("orders", 99, 0)
	r.must(r.cluster.DeleteRecords("orders", 0, 50))
	r.refuseWith(nil)
	r.awaitLag("orders/0", 99, "offsets 1 to 49 were dropped unread")
	r.awaitCommit("orders", 1, 0)
	r.expect("orders", 0, 0, 1)
}

func TestBadSkipsAreRefused(t *testing.T) {
	for _, value := range []string{"", "latest", "-1", "orders", "orders:0", "orders:x=1", ":0=1", "orders:0=99999999999999999999"} {
		if _, err := connect.ParseSkips(value); err == nil {
			t.Errorf("%q was taken", value)
		}
	}
}
