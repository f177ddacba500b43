// Package status measures a lake's health, and says what to do about each thing that is wrong.
package status

import (
	"context"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Report is the health of a lake, or of one table in it.
type Report struct {
	// Healthy means that there is no warning but advice, here or in a table.
	Healthy bool    `json:"healthy"`
	Tables  []Table `json:"tables"`
	// Spool counts the single Kafka records that are durable and not yet committed.
	Spool Spool `json:"spool"`
	Lags  []Lag `json:"lags"`
	// Sources are the databases that cdclake sync reads.
	Sources []Source `json:"sources"`
	// Warnings are those that belong to no table.
	Warnings []Warning `json:"warnings"`
}

// Table is the health of one table. If it cannot be read, it has only a name and a warning.
type Table struct {
	Table   string `json:"table"`
	Healthy bool   `json:"healthy"`
	lakefmt.Status
	// Publishing hides Status.Publishing, and adds the seconds to each of its items.
	Publishing []Publishing `json:"publishing"`
	// PublishEverySeconds is the table's publish.every.
	PublishEverySeconds float64 `json:"publish_every_seconds"`
	// FreshnessSeconds is the time from the database to the commit, for the newest change.
	FreshnessSeconds *float64 `json:"freshness_seconds"`
	// ChangesPerSecond is the mean over the last minute.
	ChangesPerSecond float64 `json:"changes_per_second"`
	// Files counts the base and log files of the current file slices.
	Files    int       `json:"files"`
	Warnings []Warning `json:"warnings"`

	// recentCommits counts those of the last minute that changed rows.
	recentCommits int
	// topic is set if the table is named after it, and source if a sync feeds it.
	topic, source string
}

// Publishing says how far one format is behind its table.
type Publishing struct {
	lakefmt.PublishStatus
	// BehindSeconds is the age of the oldest commit that the format's readers do not see.
	BehindSeconds float64 `json:"behind_seconds"`
}

// Spool describes the records that wait in the spool.
type Spool struct {
	Depth         int     `json:"depth"`
	OldestSeconds float64 `json:"oldest_seconds"`
}

// Warning is something that an operator should act on. Message says what to do.
type Warning struct {
	Code    string `json:"code"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message"`
	// Advice marks something worth knowing that does not count against health.
	Advice bool `json:"advice,omitempty"`
}

// The kinds of [Lag].
const (
	KafkaLag  = "kafka"
	SpoolLag  = "spool"
	StreamLag = "stream"
	ViewLag   = "view"
)

// Lag says how far a reader is behind its input.
type Lag struct {
	Kind string `json:"kind"`
	// Name is a topic and partition as "topic/3", a spooled topic, or a stream.
	Name string `json:"name"`
	// Table is the table that it feeds, if that is known.
	Table string `json:"table,omitempty"`
	// Records counts what is left to read, and Seconds is the age of the oldest of it. Either may be unknown, and zero.
	Records int64   `json:"records"`
	Seconds float64 `json:"seconds"`
	// Error says why it has stopped, and what to do.
	Error string `json:"error,omitempty"`
	// Reported is when a lag given to SetLags took this value.
	Reported time.Time `json:"reported,omitzero"`
}

func (l Lag) id() lagID { return lagID{l.Kind, l.Name} }

func (l Lag) caughtUp() bool { return l.Records == 0 && l.Seconds == 0 && l.Error == "" }

// LagHeader carries a JSON array of [Lag] on any batch that is posted to the ingestor.
const LagHeader = "X-Cdclake-Lag"

// LagSource measures lags from what the lake stores. It must not write.
type LagSource func(context.Context) ([]Lag, error)
