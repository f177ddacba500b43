package connect_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRebalancesRepeatNothingAndKeepOrder(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(4, "orders"))
	r.config.BatchRecords = 25
	var total int64
	// settle produces for as long as the group takes to share the partitions among its members.
	settle := func(members int) {
		r.await("the group to settle", func() bool {
			r.produce("orders", 5, 0, 1, 2, 3)
			total += 5
			group := r.cluster.GroupInfo(r.config.Group)
			if group == nil || group.State != "Stable" || len(group.Members) != members {
				return false
			}
			assigned := 0
			for _, member := range group.Members {
				assigned += len(member.Assignment["orders"])
			}
			return assigned == 4
		})
	}
	first := r.start()
	settle(1)
	second := r.start()
	settle(2)
	r.start()
	settle(3)
	first()
	settle(2)
	second()
	settle(1)
	r.awaitCommit("orders", total, 0, 1, 2, 3)
	for partition := range int32(4) {
		r.expect("orders", partition, 0, total)
	}
}

func TestAFailingTopicDoesNotHoldUpARebalance(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(2, "orders"))
	r.refuseWith(func(w http.ResponseWriter, _ []record) bool { return answer(w, http.StatusServiceUnavailable, "down") })
	r.produce("orders", 10, 0, 1)
	r.start()
	r.awaitLag("orders/0", 10, "down")
	r.start()
	r.await("the second member to read", func() bool { return strings.Count(r.logged(), "msg=reading") == 2 })
	r.refuseWith(nil)
	r.awaitCommit("orders", 10, 0, 1)
	r.expect("orders", 0, 0, 10)
	r.expect("orders", 1, 0, 10)
}

func TestAMemberThatWasThrownOutJoinsAgain(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.produce("orders", 10, 0)
	r.start()
	r.awaitCommit("orders", 10, 0)
	r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, TopLevel: true, Err: kerr.UnknownMemberID})
	r.await("a second assignment", func() bool { return strings.Count(r.logged(), "msg=reading") == 2 })
	r.produce("orders", 10, 0)
	r.awaitCommit("orders", 20, 0)
	r.expect("orders", 0, 0, 20)
}

func TestShutdownCommitsTheBatchInFlight(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	entered, stopping := make(chan bool), make(chan bool)
	r.refuseWith(func(http.ResponseWriter, []record) bool { close(entered); return <-stopping })
	r.produce("orders", 1, 0)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel(); close(stopping) }()
	r.must(r.prepare()(ctx))
	if got := r.committed("orders", 0); got != 1 {
		t.Errorf("offset %d is committed", got)
	}
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.client = r.newClient(kgo.TransactionalID("debezium"))
	r.start()
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		r.must(r.client.BeginTransaction())
		r.produce("orders", 3, 0)
		r.awaitLag("orders/0", 3, "") // the connector has seen the open transaction, and taken nothing of it
		r.must(r.client.EndTransaction(t.Context(), outcome))
		r.awaitLag("orders/0", 0, "")
	}
	r.awaitCommit("orders", 12, 0) // past the last marker
	r.expect("orders", 0, 0, 3, 8, 11)
}

func TestATopicThatKafkaRefusesDoesNotStopTheRest(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders", "secret"))
	r.config.Topics = []string{"orders", "secret", "ordres"}
	r.produce("orders", 5, 0)
	r.produce("secret", 5, 0)
	r.cluster.Fault(kfake.Fault{Topic: "secret", Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.start()
	r.awaitCommit("orders", 5, 0)
	r.awaitLag("orders/0", 0, "")
	r.awaitLog("TOPIC_AUTHORIZATION_FAILED")
	r.awaitLog(`Kafka shows no topic ordres (did you mean \"orders\"?)`)
}

func TestAFetchThatKeepsFailingShowsInTheStatus(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "orders"))
	r.produce("orders", 5, 0)
	fault := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "orders", Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.start()
	r.awaitLag("orders/0", 5, "TOPIC_AUTHORIZATION_FAILED")
	fault.Remove()
	r.awaitLag("orders/0", 0, "")
	r.expect("orders", 0, 0, 5)
}
