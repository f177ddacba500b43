// Package tables reads the tables file: which topics go to which table, and each table's settings.
package tables

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Set is the settings of a lake's tables. The zero value has none. It never changes.
type Set struct {
	defaults edits
	listed   map[string]edits
	routes   []route
	// overrides come from flags or the shorthand, and apply last.
	overrides map[string]edits
	// only takes every event, if it is set.
	only string
}

// edits is some settings, as the changes that they make.
type edits []func(*lakefmt.Config)

func (e edits) apply(c *lakefmt.Config) {
	for _, edit := range e {
		edit(c)
	}
}

type route struct {
	topic   string
	pattern *regexp.Regexp
	table   string
}

func newRoute(topic, table string) route {
	return route{topic: topic, pattern: Wildcard(topic), table: table}
}

// Wildcard compiles a pattern for whole names, in which only * is special.
func Wildcard(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
}

// Names lists the tables that have settings of their own, sorted.
func (s *Set) Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.listed)), maps.Keys(s.overrides))
	slices.Sort(names)
	return slices.Compact(names)
}

// Topics lists the topics that the file names, in which * is a wildcard.
func (s *Set) Topics() []string {
	topics := make([]string, len(s.routes))
	for i, r := range s.routes {
		topics[i] = r.topic
	}
	return topics
}

// Route returns the table that the settings give a topic, or "".
// A topic's own name beats a wildcard, and an earlier wildcard a later one.
func (s *Set) Route(topic string) string {
	if s.only != "" || topic == "" {
		return s.only
	}
	table := ""
	for _, r := range s.routes {
		if r.topic == topic {
			return r.table
		}
		if table == "" && r.pattern.MatchString(topic) {
			table = r.table
		}
	}
	return table
}

// Config returns the settings that a table should have. Stored is nil if it does not exist yet.
//
// The entry of a listed table is whole: what it leaves out goes back to the default. The
// exceptions are those that the table's rows and readers depend on: key, keyless, type, partition, columns, mask and publish.
// Any other table keeps all that it has stored, beneath the file's defaults.
func (s *Set) Config(name string, stored *lakefmt.Config) lakefmt.Config {
	config := lakefmt.DefaultConfig()
	entry, listed := s.listed[name]
	if stored != nil {
		if !listed {
			config = *stored
		}
		config.Key, config.Partition, config.Source = stored.Key, stored.Partition, stored.Source
		config.Columns, config.Publish = maps.Clone(stored.Columns), stored.Publish
		config.Publish.DeltaFeed = nil
	}
	s.defaults.apply(&config)
	// The defaults say what type a new table is and whether it has a key, and never change that.
	if stored != nil && (stored.Type != "" || !stored.LacksKey()) {
		config.Type = stored.Type
	}
	switch {
	case stored == nil || stored.LacksKey():
	case stored.Keyless:
		dropKey(&config)
	case config.Keyless:
		config.Key, config.Precombine, config.Keyless = stored.Key, stored.Precombine, false
	}
	entry.apply(&config)
	s.overrides[name].apply(&config)
	config.Mask = s.Masks(name, stored)
	if stored != nil && config.Publish.DeltaFeed == nil && slices.Contains(config.Publish.Formats, lakefmt.Delta) {
		config.Publish.DeltaFeed = stored.Publish.DeltaFeed
	}
	return config
}

// Override is the settings that flags and variables can give one table. Empty ones are left alone.
type Override struct {
	// Key and Partition are lists, separated by commas.
	Key, Partition, Precombine string
	Keyless                    bool
	// Columns holds lines such as "total=decimal(12,2)" or "seen_at=timestamp:millis".
	Columns []string
}

// With returns a copy of the set in which a table has further settings.
func (s *Set) With(table string, o Override) (*Set, error) {
	if err := CheckName(table); err != nil {
		return nil, err
	}
	added, err := o.edits()
	if err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "table %s: %w", table, err)
	}
	next := *s
	next.overrides = map[string]edits{}
	maps.Copy(next.overrides, s.overrides)
	next.overrides[table] = slices.Concat(s.overrides[table], added)
	return &next, nil
}

// Only is With for a table that takes every event, as the HUDI_* variables describe.
func (s *Set) Only(table string, o Override) (*Set, error) {
	next, err := s.With(table, o)
	if err == nil {
		next.only = table
	}
	return next, err
}

const maxName = 200

var (
	tableName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)
)

// CheckName returns an ErrInvalid unless a table can have the name.
func CheckName(name string) error {
	if len(name) > maxName || !tableName.MatchString(name) {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "table name %.250q must be 1 to %d letters, digits, _ or -", name, maxName)
	}
	return nil
}

// NameAfter returns the name of the table that a topic gets when no setting routes it.
func NameAfter(topic string) string {
	name := notInName.ReplaceAllString(topic, "_")
	return name[:min(len(name), maxName)]
}
