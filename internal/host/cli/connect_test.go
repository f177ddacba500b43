package cli

import (
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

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
