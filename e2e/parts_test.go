//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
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
func (w world) start(cmd *exec.Cmd) *testbed.Process {
	p := must(testbed.Start(cmd))(w)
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

func (w world) java(class string, args ...string) *exec.Cmd {
	logging := w.write("log4j2.properties", `appender.out.type=Console
appender.out.name=out
rootLogger=INFO,out`)
	return testbed.Command(nil, "java", append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=" + w.dir, "-Dlog4j2.configurationFile=" + logging,
		"-cp", filepath.Join(must(testbed.Part("kafka"))(w), "*"), class,
	}, args...)...)
}

func logs(p *testbed.Process, text string) func() bool {
	return func() bool { return strings.Contains(p.Log(), text) }
}

// startKafka returns the address of a broker on which the topic has three partitions, and a client of it.
func (w world) startKafka(topic string) (string, *kadm.Client) {
	address := must(testbed.FreeAddress())(w)
	config := w.write("kafka.properties", fmt.Sprintf(`process.roles=broker,controller
node.id=1
log.dirs=%[3]s/kafka
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=120000`, address, must(testbed.FreeAddress())(w), w.dir))
	w.run(w.java("kafka.tools.StorageTool", "format", "-t", "Y2RjbGFrZS1lMmUtdGVzdA", "-c", config))
	broker := w.start(w.java("kafka.Kafka", config))
	w.check(broker.Await(logs(broker, "Kafka Server started")))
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
	url, worker string
	config      map[string]string
}

// postgresConnector returns the Compose file's settings, for another server.
func (w world) postgresConnector(postgres string) (config map[string]string) {
	w.check(json.Unmarshal(must(os.ReadFile(shipped("compose/debezium.json")))(w), &config))
	host, port, _ := net.SplitHostPort(postgres)
	maps.Copy(config, map[string]string{"name": "shop", "database.hostname": host, "database.port": port, "database.dbname": "postgres"})
	return config
}

func (w world) startDebezium(kafka string, config map[string]string) *debezium {
	d := &debezium{world: w, config: config, url: "http://" + must(testbed.FreeAddress())(w)}
	d.worker = w.write("worker.properties", fmt.Sprintf(`bootstrap.servers=%s
listeners=%s
plugin.path=%s
plugin.discovery=service_load
offset.storage.file.filename=%s/offsets
offset.flush.interval.ms=3600000
offset.flush.timeout.ms=60000
task.shutdown.graceful.timeout.ms=60000
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter`, kafka, d.url, must(testbed.Part("debezium"))(w), w.dir))
	d.restart()
	return d
}

// streams counts the times that the connector has begun to stream.
func (d *debezium) streams() int {
	log := d.Log()
	return strings.Count(log, "Processing messages") + strings.Count(log, "Keepalive thread is running")
}

func (d *debezium) restart() {
	connector := d.write("connector.json", string(must(json.Marshal(d.config))(d.world)))
	d.Process = d.start(d.java("org.apache.kafka.connect.cli.ConnectStandalone", d.worker, connector))
	d.check(d.Await(func() bool { return d.streams() > 0 }))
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
	d.check(d.Await(func() bool { return d.streams() > 1 }))
}
