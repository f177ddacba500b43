package pgcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/pgsync"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// pair finds the database's table and the feeder. If there is none it returns nil, and the report says why.
func (t *table) pair(ctx context.Context, view *lake.View) (*postgres.Table, error) {
	label := view.Config().Source
	var found *postgres.Table
	var why string
	if name, path := cut.ParseLabel(label); name != "" {
		record, err := cut.Load(ctx, t.Lake.Store(), name)
		if err != nil {
			return nil, err
		}
		t.feeder = &syncFeeder{table: t, name: name}
		found, why = t.pairSynced(record, path)
	} else {
		t.feeder = &otherFeeder{table: t}
		found, why = t.pairOther(label)
	}
	switch {
	case found == nil && t.Table != "":
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "table %s cannot be compared. %s", t.Table, why)
	case found == nil:
		t.report.Outcome, t.report.Note = OnlyInLake, why
		return nil, nil
	}
	t.report.Source = found.Path()
	return found, postgres.NeedsSQL(t.db.Grants(found))
}

func (c *checker) find(path string) *postgres.Table {
	if i := slices.IndexFunc(c.catalog, func(t *postgres.Table) bool { return t.Path() == path || t.Path() == "public."+path }); i >= 0 {
		return c.catalog[i]
	}
	return nil
}

func (c *checker) isOther(server cut.Server) bool {
	return server.Database != "" && server.Database != c.identity.Database || server.System != "" && c.identity.System != "" && server.System != c.identity.System
}

// stoppedTables says, by path, why a sync cannot follow those of the database's tables that it should.
func (c *checker) stoppedTables(ctx context.Context) (map[string]string, error) {
	names, err := cut.Names(ctx, c.Lake.Store())
	if err != nil {
		return nil, err
	}
	stopped := map[string]string{}
	for _, name := range names {
		record, err := cut.Load(ctx, c.Lake.Store(), name)
		if err != nil {
			return nil, err
		}
		for _, note := range record.Notes {
			if note.Code == pgsync.Stopped && !record.Removed && !c.isOther(record.Server) {
				stopped[note.Path] = note.Message
			}
		}
	}
	return stopped, nil
}

// pairSynced takes no other server for the sync's own, since a repair from a copy of the database would spoil the lake.
func (c *checker) pairSynced(record *cut.Source, path string) (*postgres.Table, string) {
	server, found := record.Server, c.find(path)
	switch {
	case c.isOther(server):
		return nil, fmt.Sprintf("Source %s syncs it from database %q of the server with the identifier %s, which %s is not.", record.Name, server.Database, server.System, c.db)
	case c.SourceTable != "" && c.find(c.SourceTable) != found:
		return nil, fmt.Sprintf("It is synced from %s: leave out --source-table.", path)
	}
	return found, fmt.Sprintf("The database no longer has %s.", path)
}

// pairOther reads a label such as "topic (database.schema.table)", or "topic". With none, it goes by the tables file and by names.
func (t *table) pairOther(label string) (*postgres.Table, string) {
	if t.SourceTable != "" {
		var paths []string
		for _, source := range t.catalog {
			paths = append(paths, source.Path())
		}
		return t.find(t.SourceTable), fmt.Sprintf("The database has no table %q%s", t.SourceTable, nearmatch.Hint(t.SourceTable, paths))
	}
	from := tables.ParseSource(label)
	var found []*postgres.Table
	for _, source := range t.catalog {
		isTopic := func(topic string) bool { return strings.HasSuffix("."+topic, "."+source.Path()) }
		isRouted := func(topic string) bool { return isTopic(topic) && t.Tables.Route(topic) == t.report.Table }
		switch {
		case from.Table == source.Path(), from.Table == t.identity.Database+"."+source.Path(), from.Table == "" && isTopic(from.Topic),
			label == "" && (slices.ContainsFunc(t.Tables.Topics(), isRouted) || pgsync.LakeName(t.Tables, source) == t.report.Table):
			found = append(found, source)
		}
	}
	const remedy = "If it holds one of this database's tables, check it alone with --source-table SCHEMA.TABLE."
	switch {
	case len(found) != 1 && label != "":
		return nil, fmt.Sprintf("Its rows come from %s. %s", label, remedy)
	case len(found) != 1:
		return nil, "It does not say where its rows come from. " + remedy
	case label == "" && t.Table == "":
		t.refusal = "Only its name says that it holds " + found[0].Path() + ". If it has no rows from elsewhere, name it as the TABLE to repair."
	}
	return found[0], ""
}
