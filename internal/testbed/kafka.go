package testbed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Java runs Kafka's programs, with their files in Dir.
type Java struct {
	Dir string
	// Brief trades speed for a quick start.
	Brief bool
}

func (j Java) write(name, text string) (string, error) {
	path := filepath.Join(j.Dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (j Java) command(class string, args ...string) (*exec.Cmd, error) {
	jars, err := Part("kafka")
	logging, failure := j.write("log4j2.properties", "appender.out.type=Console\nappender.out.name=out\nrootLogger=INFO,out")
	options := []string{"-Xmx1g", "-XX:+UseSerialGC", "-Djava.io.tmpdir=" + j.Dir, "-Dlog4j2.configurationFile=" + logging}
	if j.Brief {
		options = append(options, "-XX:TieredStopAtLevel=1")
	}
	return Command(nil, "java", append(append(options, "-cp", filepath.Join(jars, "*"), class), args...)...), cmp.Or(err, failure)
}

// start waits until the program logs one of some texts.
func (j Java) start(ready []string, class string, args ...string) (*Process, error) {
	cmd, err := j.command(class, args...)
	if err != nil {
		return nil, err
	}
	p, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	return p, p.Await(func() bool { return p.Count(ready...) > 0 })
}

// Count returns how often the program has printed some texts.
func (p *Process) Count(texts ...string) (count int) {
	log := p.Log()
	for _, text := range texts {
		count += strings.Count(log, text)
	}
	return count
}

// StartKafka returns a broker and its address.
func (j Java) StartKafka() (*Process, string, error) {
	address, err := FreeAddress()
	controller, failure := FreeAddress()
	if err := cmp.Or(err, failure); err != nil {
		return nil, "", err
	}
	config, err := j.write("kafka.properties", fmt.Sprintf(`process.roles=broker,controller
node.id=1
log.dirs=%[3]s/kafka
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s
controller.quorum.voters=1@%[2]s
controller.listener.names=CONTROLLER
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=120000`, address, controller, j.Dir))
	format, failure := j.command("kafka.tools.StorageTool", "format", "-t", "Y2RjbGFrZS1lMmUtdGVzdA", "-c", config)
	if err := cmp.Or(err, failure); err != nil {
		return nil, "", err
	}
	if out, err := format.CombinedOutput(); err != nil {
		return nil, "", fmt.Errorf("format Kafka's log: %w\n%s", err, out)
	}
	broker, err := j.start([]string{"Kafka Server started"}, "kafka.Kafka", config)
	return broker, address, err
}

// Streaming is what Debezium's connectors for PostgreSQL and MySQL log once they stream.
var Streaming = []string{"Processing messages", "Keepalive thread is running"}

// StartDebezium runs Kafka Connect with one connector and its API at a URL. It saves its place only when the connector is stopped.
func (j Java) StartDebezium(kafka, url string, config map[string]string) (*Process, error) {
	plugins, err := Part("debezium")
	if err != nil {
		return nil, err
	}
	worker, err := j.write("worker.properties", fmt.Sprintf(`bootstrap.servers=%s
listeners=%s
plugin.path=%s
plugin.discovery=service_load
offset.storage.file.filename=%s/offsets
offset.flush.interval.ms=3600000
offset.flush.timeout.ms=60000
task.shutdown.graceful.timeout.ms=60000
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter`, kafka, url, plugins, j.Dir))
	text, _ := json.Marshal(config) // Strings always can be.
	connector, failure := j.write("connector.json", string(text))
	if err := cmp.Or(err, failure); err != nil {
		return nil, err
	}
	return j.start(Streaming, "org.apache.kafka.connect.cli.ConnectStandalone", worker, connector)
}

// PostgresConnector returns the Compose file's settings, for the database postgres of another server.
func PostgresConnector(address string) (config map[string]string, _ error) {
	text, err := os.ReadFile(filepath.Join(Root(), "deploy", "compose", "debezium.json"))
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	maps.Copy(config, map[string]string{"name": "shop", "database.hostname": host, "database.port": port, "database.dbname": "postgres"})
	return config, nil
}
