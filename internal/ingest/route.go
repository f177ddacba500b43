package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// target is a table that a request writes to.
type target struct {
	debezium.Table
	handle *lake.Table
	// stored is nil if the table does not exist.
	stored *lakefmt.Config
	// refusal is the error that keeps every batch out of the table.
	refusal error
	// redeclared holds the columns whose declared types have changed, or is nil.
	redeclared *lakefmt.Shape
	// automatic means that the table is named after its topic. shared says whether
	// that topic carries other source tables too, and is nil until that is looked up.
	automatic bool
	shared    *bool
}

// isNew reports a table that has never had rows, so that its key can still be chosen.
func (t *target) isNew() bool { return t.Schema == nil || len(t.Schema.Columns) == 0 }

// isImmediate reports a table that publishes every commit at once. Right after a write it makes no request.
func (t *target) isImmediate(ctx context.Context) bool {
	config, _, err := t.handle.Describe(ctx)
	return err == nil && config.Publish.Interval() == 0
}

// topicOf returns the topic by which a record is routed: its own, or else its source table's default one.
// A shorter name that a setting or a table already has for that source table stays in use.
func (j *job) topicOf(own []byte, origin *debezium.Origin) string {
	topic, short := cmp.Or(string(own), string(origin.Topic)), string(origin.ShortTopic)
	if len(own) > 0 || short == "" || j.req.Table != "" || j.tables.Route(topic) != "" {
		return topic
	}
	if j.tables.Route(short) != "" {
		return short
	}
	handle, err := j.lake.Table(tables.NameAfter(short))
	if err != nil {
		return topic
	}
	stored, _, err := handle.Describe(j.ctx)
	if err != nil {
		if !errors.Is(err, lakefmt.ErrNoTable) {
			j.stop(err)
		}
		return topic
	}
	if held := tables.ParseSource(stored.Source); held.Topic == short && held.SameTable(tables.Source{Topic: short, Table: string(origin.Table)}) {
		return short
	}
	return topic
}

// resolve returns the table for records of a topic and source table. It returns nil
// if they name none, or if the job has had to stop.
func (j *job) resolve(topic, table string) *target {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch name := j.tables.Route(topic); {
	case j.req.Table != "":
		return j.open(j.req.Table)
	case name != "":
		return j.open(name)
	case topic == "":
		return nil
	}
	// The first source table on a topic gets a table named after the topic. Later ones append their own name to it.
	from := tables.Source{Topic: topic, Table: table}
	var t *target
	for _, suffix := range []string{"", "." + table[strings.LastIndexByte(table, '.')+1:], "." + table} {
		if t = j.open(tables.NameAfter(topic + suffix)); t == nil {
			return nil
		}
		if t.Config.Source == "" {
			j.needOrder()
			t.Config.Source = from.String()
		}
		held := tables.ParseSource(t.Config.Source)
		if held.Topic == tables.ParseSource(from.String()).Topic && held.SameTable(from) {
			t.automatic = true
			return t
		}
		if held.Topic != topic {
			break
		}
	}
	clash := lakefmt.Errorf(lakefmt.ErrConflict, "the records come from %q, but the table holds %q: "+
		"route them to a table of their own with the setting topics", from, t.Config.Source)
	return j.addTarget(&target{handle: t.handle, Table: t.Table, stored: t.stored, refusal: clash})
}

func (j *job) addTarget(t *target) *target {
	j.targets = append(j.targets, t)
	return t
}

func (j *job) open(name string) *target {
	if t := j.byName[name]; t != nil {
		return t
	}
	handle, err := j.lake.Table(name)
	if err != nil {
		j.stop(err)
		return nil
	}
	t := &target{handle: handle}
	if t.stored, t.Schema, t.refusal = handle.Describe(j.ctx); errors.Is(t.refusal, lakefmt.ErrNoTable) {
		if renamed := j.renamedTo(name); renamed != "" {
			j.byName[name] = j.open(renamed)
			return j.byName[name]
		}
		if op := j.req.operation(); op != lakefmt.OpDelete && op != lakefmt.OpDeletePartition {
			t.refusal = handle.CheckFree()
		}
		j.created++
		if j.created > maxNewTables {
			j.stop(tooLarge("the request would create more than %d tables: send the topics in several requests", maxNewTables))
		}
	}
	if t.isNew() {
		j.needOrder()
	}
	if j.ctx.Err() != nil {
		return nil
	}
	config := j.tables.Config(name, t.stored)
	handle.Reconcile(&config)
	t.FormerKey = handle.FormerKey()
	if t.stored != nil {
		config.Mask = t.stored.Mask.Tightened(config.Mask)
	}
	t.Config, t.KeyFromRecords = &config, j.tables.Config(name, nil).Key == nil
	if !t.isNew() {
		t.Notices = sync.OnceValue(func() []lakefmt.Notice { return j.noticesOf(handle) })
	}
	if t.refusal == nil && !t.isNew() {
		t.redeclared, err = tables.Redeclared(t.stored, t.Config, t.Schema)
		t.refusal = cmp.Or(t.stored.CheckSuccessor(t.Config), err)
	}
	j.byName[name] = t
	return j.addTarget(t)
}

// renamedTo lets a topic follow its table to a new name, as must records that were acknowledged for the old one.
// A sender that names a table means that very name.
func (j *job) renamedTo(name string) string {
	if j.req.Table != "" && !j.req.Acknowledged {
		return ""
	}
	renamed, err := j.lake.RenamedTo(j.ctx, name)
	if err != nil {
		j.stop(err)
	}
	if err != nil || renamed == name {
		return ""
	}
	return renamed
}

func (j *job) noticesOf(handle *lake.Table) []lakefmt.Notice {
	view, err := handle.View(j.ctx)
	if err != nil {
		j.stop(err)
		return nil
	}
	return view.Status().Notices
}

// isAmbiguous reports a tombstone on a topic that carries several source tables. A tombstone names no table,
// so it could delete another table's row. Skipping it is safe where a delete event comes before it.
func (j *job) isAmbiguous(t *target, m *debezium.Message) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	from := tables.ParseSource(t.Config.Source)
	if !t.automatic || from.Table == "" || len(m.Origin.Table) > 0 {
		return false
	}
	isSibling := func(name string, config *lakefmt.Config) bool {
		return name != t.handle.Name() && tables.ParseSource(config.Source).Topic == from.Topic
	}
	if slices.ContainsFunc(j.targets, func(other *target) bool { return isSibling(other.handle.Name(), other.Config) }) {
		return true
	}
	if t.shared == nil {
		shared, err := j.anyTable(t.handle.Name()+"_", isSibling)
		t.shared = &shared
		if err != nil {
			j.stop(fmt.Errorf("look for the other tables of topic %s: %w", from.Topic, err))
		}
	}
	return *t.shared
}

func (j *job) anyTable(prefix string, matches func(string, *lakefmt.Config) bool) (bool, error) {
	folders, err := j.lake.Store().List(j.ctx, storage.Listing{Shallow: true, After: prefix, Limit: maxNewTables})
	for _, folder := range folders {
		if name := strings.TrimSuffix(folder.Key, "/"); strings.HasPrefix(name, prefix) && tables.CheckName(name) == nil {
			if t := j.open(name); t != nil && matches(name, t.Config) {
				return true, nil
			}
		}
	}
	return false, err
}
