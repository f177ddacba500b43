package connect

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cdclake/cdclake/internal/host/httpapi"
)

// Metrics are the connector's figures for Prometheus.
type Metrics struct {
	records, failures        *prometheus.CounterVec
	kafkaErrors              prometheus.Counter
	seconds                  prometheus.Histogram
	lag, lagSeconds, stopped *prometheus.GaugeVec
}

// NewMetrics registers the figures.
func NewMetrics(registry prometheus.Registerer) *Metrics {
	const prefix = "cdclake_connect_"
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, []string{"topic", "partition"})
	}
	return &Metrics{
		records:     counter("records_total", "Records that the lake has taken.", "topic"),
		failures:    counter("failures_total", "Batches that failed, by the error's code.", "topic", "code"),
		kafkaErrors: counter("kafka_errors_total", "Errors that Kafka reported while fetching.").WithLabelValues(),
		seconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "batch_seconds", Help: "Time from sending a batch to its commit.",
		}),
		lag:        gauge("lag_records", "Offsets in Kafka that the lake has yet to take."),
		lagSeconds: gauge("lag_seconds", "Age of the oldest record that waits to be sent."),
		stopped:    gauge("partition_stopped", "1 if the partition has stopped at a gap, or its batches keep failing."),
	}
}

func (m *Metrics) observe(topic string, records int, took time.Duration, err error) {
	if err != nil {
		m.failures.WithLabelValues(topic, httpapi.Classify(err).Code).Inc()
		return
	}
	m.records.WithLabelValues(topic).Add(float64(records))
	m.seconds.Observe(took.Seconds())
}

func (m *Metrics) setLag(at topicPartition, records int64, seconds float64, stopped bool) {
	labels := at.labels()
	m.lag.With(labels).Set(float64(records))
	m.lagSeconds.With(labels).Set(seconds)
	if stopped {
		m.stopped.With(labels).Set(1)
	} else {
		m.stopped.With(labels).Set(0)
	}
}

// forget drops a partition that another member will report.
func (m *Metrics) forget(at topicPartition) {
	for _, gauge := range []*prometheus.GaugeVec{m.lag, m.lagSeconds, m.stopped} {
		gauge.Delete(at.labels())
	}
}

func (p topicPartition) labels() prometheus.Labels {
	return prometheus.Labels{"topic": p.topic, "partition": strconv.Itoa(int(p.id))}
}
