package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// withheld stands for words that may name other tables or quote their rows.
const withheld = "the status says why to a token for the whole lake"

// granted narrows a backlog to what feeds the tables that a named token reads. It keeps every sign of trouble with those.
func (m *Monitor) granted(g *access.Grant, b backlog, measured []Table, failure error) (backlog, error) {
	if g == nil {
		return b, failure
	}
	var own backlog
	for _, lag := range b.lags {
		if !g.Reads(m.TableOf(lag)) {
			continue
		}
		if lag.Error != "" {
			lag.Error = withheld
		}
		if lag.Kind == SpoolLag {
			own.spool = Spool{Depth: own.spool.Depth + int(lag.Records), OldestSeconds: max(own.spool.OldestSeconds, lag.Seconds)}
		}
		own.lags = append(own.lags, lag)
	}
	for _, s := range b.sources {
		if slices.ContainsFunc(measured, func(t Table) bool { return t.source == s.Name }) {
			own.sources = append(own.sources, s.granted(g))
		}
	}
	if failure != nil {
		failure = errors.New(withheld)
	}
	return own, failure
}

func (s Source) granted(g *access.Grant) Source {
	s.Tables = slices.DeleteFunc(slices.Clone(s.Tables), func(table string) bool { return !g.Reads(table) })
	s.Copies = slices.DeleteFunc(slices.Clone(s.Copies), func(c cut.Copy) bool { return !g.Reads(c.Table) })
	s.Notes = slices.DeleteFunc(slices.Clone(s.Notes), func(n cut.Note) bool { return n.Table != "" && !g.Reads(n.Table) })
	for i, note := range s.Notes {
		if note.Table == "" || !g.ReadsWhole(note.Table) {
			s.Notes[i] = cut.Note{Table: note.Table, Code: note.Code, Advice: note.Advice, Message: "The sync has a note: " + withheld + "."}
		}
	}
	if s.Error != "" {
		s.Error = withheld
	}
	return s
}

// hideAdvice points out a name in a token's hide that the table lacks. If that is a slip, the token sees the column that was meant.
func (m *Monitor) hideAdvice(ctx context.Context, table string, view *lake.View) (advice []Warning) {
	if len(m.Grants) == 0 || access.From(ctx).Restricted() {
		return nil
	}
	var names []string
	for _, column := range view.Schema().Columns {
		names = append(names, column.Name)
	}
	for _, g := range m.Grants {
		for _, hidden := range g.HiddenByName(table) {
			if names != nil && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, hidden) }) {
				advice = append(advice, Warning{Code: "hide_unmatched", Subject: hidden, Advice: true, Message: fmt.Sprintf(
					"Token %s hides column %.80q, which the table lacks%s. Check its spelling in LAKE_ACCESS.", g.Name, hidden, nearmatch.Hint(hidden, names))})
			}
		}
	}
	return advice
}

// TableOf returns the table that a lag holds up.
func (m *Monitor) TableOf(lag Lag) string {
	return cmp.Or(lag.Table, m.route(lag), tables.NameAfter(lag.topic()))
}
