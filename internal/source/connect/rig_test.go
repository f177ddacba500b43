package connect_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/connect"
)

// rig is a Kafka cluster, and a gateway whose ingestor remembers what it took.
type rig struct {
	*testing.T
	cluster *kfake.Cluster
	client  *kgo.Client
	routes  *http.ServeMux
	gateway connect.GatewayConfig
	// sink replaces the gateway, if set.
	sink     connect.Sink
	config   connect.Config
	registry *prometheus.Registry

	mu sync.Mutex
	// refuse may answer a batch in the ingestor's place.
	refuse  func(http.ResponseWriter, []record) bool
	batches [][]record
	lags    map[string]status.Lag
	log     bytes.Buffer
}

type record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    map[string]string
	function   string
}

func newRig(t *testing.T, opts ...kfake.Opt) *rig {
	t.Parallel()
	r := &rig{T: t, cluster: kfake.MustCluster(opts...), routes: http.NewServeMux(), lags: map[string]status.Lag{}}
	t.Cleanup(r.cluster.Close)
	r.client = r.newClient()
	r.routes.HandleFunc("POST /function/{name}", r.ingest)
	server := httptest.NewServer(r.routes)
	t.Cleanup(server.Close)
	r.gateway = connect.GatewayConfig{URL: server.URL, Function: "cdc-ingestor", Token: "token"}
	r.config = connect.Defaults()
	r.config.Kafka.Brokers, r.config.Topics = r.cluster.ListenAddrs(), []string{"orders"}
	r.config.BatchWait, r.config.Backoff, r.config.Refresh = time.Millisecond, time.Millisecond, 100*time.Millisecond
	r.config.Log = slog.New(slog.NewTextHandler(r, nil))
	return r
}

func (r *rig) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) ingest(w http.ResponseWriter, request *http.Request) {
	var batch []record
	var lags []status.Lag
	if err := json.NewDecoder(request.Body).Decode(&batch); err != nil {
		return // the connector hung up
	}
	if header := request.Header.Get(status.LagHeader); header != "" && json.Unmarshal([]byte(header), &lags) != nil || len(header) > 8<<10 {
		r.Errorf("bad lag header %q", header)
	}
	if got := request.Header.Get("Authorization"); got != "Bearer token" {
		r.Errorf("the function got Authorization %q", got)
	}
	r.mu.Lock()
	refuse := r.refuse
	r.mu.Unlock()
	if len(batch) > 0 && refuse != nil && refuse(w, batch) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lag := range lags {
		r.lags[lag.Name] = lag
	}
	for i := range batch {
		batch[i].function = request.PathValue("name")
	}
	if len(batch) > 0 {
		r.batches = append(r.batches, batch)
	}
	_, _ = fmt.Fprintf(w, `{"received":%d}`, len(batch))
}

func (r *rig) refuseWith(refuse func(http.ResponseWriter, []record) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

// prepare returns a connector's whole run, with the rig's settings as they are now.
func (r *rig) prepare() func(context.Context) error {
	gateway, err := connect.NewGateway(r.gateway)
	r.must(err)
	r.registry = prometheus.NewRegistry()
	config, sink := r.config, r.sink
	config.Discover, config.Metrics = gateway.Discover, connect.NewMetrics(r.registry)
	if sink == nil {
		sink = gateway
	}
	return func(ctx context.Context) error { return connect.Run(ctx, config, sink) }
}

// start runs a connector until stop is called or the test ends.
func (r *rig) start() (stop func()) {
	run := r.prepare()
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

// produce adds n records to each of the partitions.
func (r *rig) produce(topic string, n int, partitions ...int32) {
	r.Helper()
	var records []*kgo.Record
	for i := range n {
		for _, partition := range partitions {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(strconv.Itoa(i))})
		}
	}
	r.must(r.client.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	poll, deadline := time.Tick(5*time.Millisecond), time.After(time.Minute)
	for !done() {
		select {
		case <-poll:
		case <-deadline:
			r.Fatalf("still waiting for %s; the log:\n%s", what, r.logged())
		}
	}
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	r.await("the log to say "+text, func() bool { return strings.Contains(r.logged(), text) })
}

func (r *rig) awaitLag(name string, records int64, problem string) {
	r.Helper()
	r.await(fmt.Sprintf("%s to lag by %d with %q", name, records, problem), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		lag, ok := r.lags[name]
		return ok && lag.Records == records && strings.Contains(lag.Error, problem) && (problem != "" || lag.Error == "")
	})
}

// committed returns the group's offset, or 0 if it has none.
func (r *rig) committed(topic string, partition int32) int64 {
	offsets, _ := kadm.NewClient(r.client).FetchOffsets(r.Context(), r.config.Group) // a group that is yet to form has none
	offset, _ := offsets.Lookup(topic, partition)
	return max(offset.At, 0)
}

func (r *rig) awaitCommit(topic string, offset int64, partitions ...int32) {
	r.Helper()
	for _, partition := range partitions {
		r.await(fmt.Sprintf("a commit of %s:%d at %d", topic, partition, offset), func() bool { return r.committed(topic, partition) == offset })
	}
}

func (r *rig) taken() [][]record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.batches)
}

// expect checks every offset that the ingestor took from a partition, in order. Bounds come in pairs: from, and up to.
func (r *rig) expect(topic string, partition int32, bounds ...int64) {
	r.Helper()
	var got, want []int64
	for _, record := range slices.Concat(r.taken()...) {
		if record.Topic == topic && record.Partition == partition {
			got = append(got, record.Offset)
		}
	}
	for pair := range slices.Chunk(bounds, 2) {
		for offset := pair[0]; offset < pair[1]; offset++ {
			want = append(want, offset)
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("%s:%d gave offsets %v, want %v", topic, partition, got, want)
	}
}

// metric sums the series of a counter or gauge.
func (r *rig) metric(name string) (sum float64) {
	families, err := r.registry.Gather()
	r.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func answer(w http.ResponseWriter, code int, message string) bool {
	w.WriteHeader(code)
	_, _ = fmt.Fprintf(w, `{"error":{"code":"test","message":%q}}`, message)
	return true
}
