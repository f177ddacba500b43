//go:build e2e

package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/testbed"
)

const ordersTopic = "postgres.public.orders"

// world holds the test's processes. Its methods fail the test, so only the test's own goroutine calls them.
type world struct {
	*testing.T
	dir string
}

func (w world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// must is called as must(f())(w), since a call's two results cannot share an argument list.
func must[T any](value T, err error) func(world) T {
	return func(w world) T {
		w.Helper()
		w.check(err)
		return value
	}
}

// start runs a program until the test ends, and shows the end of its log if that is a failure.
func (w world) start(cmd *exec.Cmd) *testbed.Process { return w.keep(testbed.Start(cmd)) }

func (w world) keep(p *testbed.Process, err error) *testbed.Process {
	w.check(err)
	w.Cleanup(func() {
		p.Kill()
		if w.Failed() {
			w.Log(p.Errorf("log"))
		}
	})
	return p
}

func (w world) run(cmd *exec.Cmd) {
	w.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func (w world) write(name, text string) string {
	path := filepath.Join(w.dir, name)
	w.check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// shipped returns the path of a file that users deploy, so that the test runs the very same.
func shipped(name string) string { return filepath.Join(testbed.Root(), "deploy", name) }

// startPostgres returns the address of a server with the orders table that a script makes.
func (w world) startPostgres(script string) string {
	server := must(testbed.StartPostgres("postgres", "deadlock_timeout=20ms"))(w)
	w.Cleanup(func() { w.check(server.Close()) })
	w.run(server.Client("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+script, server.URL("postgres")))
	w.run(server.Client("pgbench", "--no-vacuum", "--transactions=50", "--file="+shipped("compose/traffic.sql"), server.URL("postgres")))
	return server.Address
}

func postgresURL(address string) string {
	return "postgres://postgres@" + address + "/postgres?sslmode=disable"
}

func logs(p *testbed.Process, text string) func() bool {
	return func() bool { return strings.Contains(p.Log(), text) }
}

// startKafka returns the address of a broker on which the topic has three partitions, and a client of it.
func (w world) startKafka(topic string) (string, *kadm.Client) {
	broker, address, err := testbed.Java{Dir: w.dir, Brief: true}.StartKafka()
	w.keep(broker, err)
	admin := must(kadm.NewOptClient(kgo.SeedBrokers(address)))(w)
	w.Cleanup(admin.Close)
	must(admin.CreateTopic(w.Context(), 3, 1, nil, topic))(w)
	return address, admin
}

// debezium is Kafka Connect with one connector. It saves its place only when asked to,
// so that after a kill it sends everything since then again.
type debezium struct {
	world
	*testbed.Process
	url, kafka string
	config     map[string]string
}

func (w world) startDebezium(kafka string, config map[string]string) *debezium {
	d := &debezium{world: w, kafka: kafka, config: config, url: "http://" + must(testbed.FreeAddress())(w)}
	d.restart()
	return d
}

func (d *debezium) restart() {
	d.Process = d.keep(testbed.Java{Dir: d.dir, Brief: true}.StartDebezium(d.kafka, d.url, d.config))
}

// savePlace stops and resumes the connector. A kill before its first save would repeat the snapshot, and lose changes at the source.
func (d *debezium) savePlace() {
	call := func(method, route string) string {
		response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(d.Context(), method, d.url+"/connectors/shop/"+route, nil))(d.world))
		d.check(err)
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body))(d.world))
	}
	call(http.MethodPut, "stop")
	d.check(d.Await(func() bool { return strings.Contains(call(http.MethodGet, "offsets"), `"offset"`) }))
	call(http.MethodPut, "resume")
	d.check(d.Await(func() bool { return d.Count(testbed.Streaming...) > 1 }))
}
