package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/internal/testbed"
)

// TestConnect runs a script beside a broker at $BROKER. Its command "deliver KEY FILE"
// produces a record to the topic shop.orders, and waits until the connector has committed it.
func TestConnect(t *testing.T) {
	const topic = "shop.orders"
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic), kfake.EnableSASL(), kfake.Superuser("PLAIN", "cdclake", "sesame"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(plain.Auth{User: "cdclake", Pass: "sesame"}.AsMechanism()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	deliver := func(ts *testscript.TestScript, _ bool, args []string) {
		record := &kgo.Record{Topic: topic, Key: []byte(args[0]), Value: []byte(ts.ReadFile(args[1]))}
		ts.Check(client.ProduceSync(t.Context(), record).FirstErr())
		for polls, began := time.Tick(10*time.Millisecond), time.Now(); time.Since(began) < time.Minute; <-polls {
			if offsets, _ := kadm.NewClient(client).FetchOffsets(t.Context(), "cdclake"); offsets[topic][0].At > record.Offset {
				return
			}
		}
		ts.Fatalf("offset %d was never committed", record.Offset)
	}
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/connect.txtar"}, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"http": scriptHTTP, "deliver": deliver},
		Setup: func(env *testscript.Env) error {
			address, err := testbed.FreeAddress()
			env.Setenv("ADDRESS", address)
			env.Setenv("BROKER", cluster.ListenAddrs()[0])
			return err
		},
	})
}

func TestConnectRunsTheTableServicesUnlessToldNotTo(t *testing.T) {
	for noCron, want := range map[bool][]string{false: {"cleaner", "compactor"}, true: nil} {
		synctest.Test(t, func(t *testing.T) {
			network := new(kfake.VirtualNetwork)
			cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.Ports(9092), kfake.ListenFn(network.Listen), kfake.SeedTopics(1, "orders"))
			defer cluster.Close()
			f := &connectFlags{Config: connect.Defaults(), noCron: noCron}
			f.Kafka, f.Topics = connect.Kafka{Brokers: cluster.ListenAddrs(), Dial: network.DialContext}, []string{"orders"}
			c := &console{err: io.Discard, env: settings.Env{Variables: map[string]string{"LAKE_URL": t.TempDir()}}}
			ctx, cancel := context.WithTimeout(t.Context(), cleaner.Function.Every+time.Second)
			defer cancel()
			if err := errors.Join(c.connectToLake(ctx, f), c.close()); err != nil {
				t.Fatal(err)
			}
			if ran := servicesThatRan(t, c.opened[0].Metrics); !slices.Equal(ran, want) {
				t.Errorf("with --no-cron=%t, %v ran, want %v", noCron, ran, want)
			}
		})
	}
}

func servicesThatRan(t *testing.T, metrics prometheus.Gatherer) (names []string) {
	families, err := metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "cdclake_service_last_run_timestamp_seconds" && series.GetGauge().GetValue() > 0 {
				names = append(names, series.GetLabel()[0].GetValue())
			}
		}
	}
	return names
}
