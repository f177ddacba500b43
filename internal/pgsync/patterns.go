package pgsync

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func compile(patterns []string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		if !strings.ContainsAny(pattern, ".*") {
			pattern = "public." + pattern
		}
		compiled = append(compiled, tables.Wildcard(pattern))
	}
	return compiled
}

func (s *Sync) wants(t *postgres.Table) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(t.Path()) }
	return (len(s.include) == 0 || slices.ContainsFunc(s.include, matches)) && !slices.ContainsFunc(s.exclude, matches)
}

// recallPatterns keeps a run that was given none from publishing what was excluded.
func (s *Sync) recallPatterns(source *cut.Source) {
	if len(s.Include)+len(s.Exclude) == 0 {
		s.Include, s.Exclude = source.Include, source.Exclude
	}
	s.include, s.exclude = compile(s.Include), compile(s.Exclude)
}

// vetPatterns refuses to start with patterns that include nothing, if the source is new or they would unpublish all of its tables.
// That is a typing mistake, and undoing it takes a new copy of each table.
func (s *Sync) vetPatterns(ctx context.Context, source *cut.Source) error {
	if s.vetted || len(s.include) == 0 {
		return nil
	}
	catalog, err := s.db.Tables(ctx)
	if err != nil {
		return err
	}
	wouldLeave := func(t *postgres.Table) bool { return len(Publications(source).Statements(t, false)) > 0 }
	if !slices.ContainsFunc(catalog, s.wants) && (source.Cursor == 0 || slices.ContainsFunc(catalog, wouldLeave)) {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%s has no table that matches %q and is not excluded: write patterns such as public.orders or 'sales.*'", s.db, s.Include)
	}
	s.vetted = true
	return nil
}

// noteUnmatched gives advice on patterns that match no table. They are no error, since one may be for tables to come.
func (s *session) noteUnmatched(catalog []*postgres.Table) {
	const code = "pattern-unmatched"
	var unmatched []string
	written := slices.Concat(s.Include, s.Exclude)
	for i, pattern := range slices.Concat(s.include, s.exclude) {
		if !slices.ContainsFunc(catalog, func(t *postgres.Table) bool { return pattern.MatchString(t.Path()) }) {
			unmatched = append(unmatched, written[i])
		}
	}
	delete(s.notes, noteID{"", code})
	if unmatched != nil {
		s.note(cut.Note{Code: code, Advice: true, Message: fmt.Sprintf("No table of source %s matches %q, so that includes or excludes nothing. "+
			"Write schema.table, in the database's upper and lower case. A partition goes with its table.", s.Name, unmatched)})
	}
}
