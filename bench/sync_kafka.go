package main

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// pipeline is Debezium, Kafka and cdclake connect on the same database as a sync, with a lake of their own.
type pipeline struct {
	*syncRun
	lake, connectURL string
	running          []*testbed.Process
}

// startPipeline returns once the snapshot is in the lake and the connector is stopped. So the JVMs are warm when the backlog comes.
func (r *syncRun) startPipeline(publication string, rows int) *pipeline {
	p := &pipeline{syncRun: r, lake: filepath.Join(r.dir, "kafka-lake")}
	java := testbed.Java{Dir: r.dir}
	config, err := testbed.PostgresConnector(r.server.Address)
	address, failure := testbed.FreeAddress()
	if r.err = errors.Join(r.err, err, failure); r.err != nil {
		return p
	}
	config["publication.name"], config["publication.autocreate.mode"], p.connectURL = publication, "disabled", "http://"+address
	broker, kafka, err := java.StartKafka()
	if p.keep(broker, err) && p.keep(testbed.Start(r.cdclake(p.lake, "connect", "--brokers="+kafka, "--topics=postgres.public.*"))) &&
		p.keep(java.StartDebezium(kafka, p.connectURL, config)) {
		p.await(rows)
		p.control("stop")
		p.err = errors.Join(p.err, broker.Await(func() bool {
			return p.value("SELECT active::text FROM pg_replication_slots WHERE slot_name = 'debezium'") != "true"
		}))
	}
	return p
}

func (p *pipeline) keep(process *testbed.Process, err error) bool {
	if process != nil {
		p.running = append(p.running, process)
	}
	p.err = err
	return err == nil
}

func (p *pipeline) control(action string) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPut, p.connectURL+"/connectors/shop/"+action, nil)
	if p.err = errors.Join(p.err, err); p.err != nil {
		return
	}
	response, err := http.DefaultClient.Do(request)
	p.err = err
	if err == nil {
		p.err = response.Body.Close()
	}
}

func (p *pipeline) await(changes int) {
	if p.err != nil {
		return
	}
	p.err = p.running[len(p.running)-1].Await(func() bool {
		time.Sleep(500 * time.Millisecond) // A look at the status is a process, which must not take the cores.
		_, got := p.totals(p.lake)
		return got >= changes
	})
}

// drain resumes the connector, and returns the seconds until the lake has had so many changes.
func (p *pipeline) drain(changes int) float64 {
	began := time.Now()
	p.control("resume")
	p.await(changes)
	return time.Since(began).Seconds()
}

func (p *pipeline) stop() {
	for _, process := range p.running {
		process.Kill()
	}
}
