package connect_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/connect"
)

// paced is a broker with the topics t0 to t19, and a sink that times batches, on a simulated clock.
type paced struct {
	*testing.T
	config connect.Config
	client *kgo.Client
	// answer, if set, decides what the sink says.
	answer func(ctx context.Context, topic string) (connect.Receipt, error)

	mu    sync.Mutex
	began time.Time
	sent  []sent
}

// sent is a batch that the sink took.
type sent struct {
	topic   string
	records int
	at      time.Duration
	// waited is the age of its first record.
	waited time.Duration
}

func simulate(t *testing.T, test func(*paced)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		network := new(kfake.VirtualNetwork)
		p := &paced{T: t, config: connect.Defaults()}
		for i := range 20 {
			p.config.Topics = append(p.config.Topics, fmt.Sprint("t", i))
		}
		cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, p.config.Topics...))
		t.Cleanup(cluster.Close)
		p.config.Kafka = connect.Kafka{Brokers: cluster.ListenAddrs(), Dial: network.DialContext}
		p.config.Log = slog.New(slog.DiscardHandler)
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext), kgo.ProducerLinger(0))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		p.client = client
		test(p)
	})
}

func (p *paced) Send(ctx context.Context, records []*kgo.Record) (receipt connect.Receipt, err error) {
	if p.answer != nil {
		receipt, err = p.answer(ctx, records[0].Topic)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.sent = append(p.sent, sent{records[0].Topic, len(records), time.Since(p.began), time.Since(records[0].Timestamp)})
	}
	return receipt, err
}

func (p *paced) ReportLag(context.Context, []status.Lag) error { return nil }

// start returns once a new connector has had time to join the group. Times count from then.
func (p *paced) start() (stop func()) {
	const joining = 5 * time.Second
	p.mu.Lock()
	p.began = time.Now().Add(joining)
	p.mu.Unlock()
	config := p.config
	config.Metrics = connect.NewMetrics(prometheus.NewRegistry())
	ctx, cancel := context.WithCancel(p.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := connect.Run(ctx, config, p); err != nil {
			p.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	p.Cleanup(stop)
	time.Sleep(joining)
	return stop
}

// produce adds a record to each of the topics in turn, ten milliseconds apart.
func (p *paced) produce(topics ...string) {
	for _, topic := range topics {
		if err := p.client.ProduceSync(p.Context(), &kgo.Record{Topic: topic, Value: []byte("x")}).FirstErr(); err != nil {
			p.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *paced) keepBusy(d time.Duration, topics ...string) {
	for began := time.Now(); time.Since(began) < d; {
		p.produce(topics...)
	}
}

// batches returns those of some topics, or with none named, of all.
func (p *paced) batches(topics ...string) []sent {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.sent), func(s sent) bool { return len(topics) > 0 && !slices.Contains(topics, s.topic) })
}

func (p *paced) expectCount(least, most int, topics ...string) {
	p.Helper()
	if got := p.batches(topics...); len(got) < least || len(got) > most {
		p.Errorf("%d batches of %v, want %d to %d: %v", len(got), topics, least, most, got)
	}
}
