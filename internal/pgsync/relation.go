package pgsync

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/cdclake/cdclake/internal/source/postgres"
)

// relation is a table as the stream last described it, which may be long before the catalog's present.
type relation struct {
	oid     uint32
	path    string
	columns []postgres.Column
	// described is where in the stream that was, and partition the one whose change it came with, or zero.
	described place
	partition uint32
	// checked means that its columns have been compared with the table's.
	checked bool

	// The rest holds while bound. A nil table skips the changes.
	bound   bool
	table   *table
	decoder *postgres.Decoder
	// key has the positions in a tuple of the key's columns, in the source's order.
	key []int
}

// addRelation takes a description. Before a partition's first change, the server describes its table and then the partition.
func (s *session) addRelation(m *pglogrepl.RelationMessage) {
	if last := s.lastRelation; last != nil && last.described == s.open.place {
		last.partition = m.RelationID
	}
	r := &relation{oid: m.RelationID, path: m.Namespace + "." + m.RelationName, described: s.open.place}
	for _, c := range m.Columns {
		r.columns = append(r.columns, postgres.Column{Name: c.Name, TypeOID: c.DataType, Modifier: c.TypeModifier})
	}
	s.relations[r.oid], s.lastRelation = r, r
}

// unbind makes a table's relations look at it again.
func (s *session) unbind(t *table) {
	for _, r := range s.relations {
		r.bound = r.bound && r.path != t.path
	}
}

// bind finds a relation's table. Tables go by name, so one that takes another's place takes over its history.
func (s *session) bind(ctx context.Context, r *relation) (err error) {
	if !r.checked {
		if err := s.checkRelation(ctx, r); err != nil {
			return err
		}
	}
	t := s.tables[r.path]
	r.checked, r.bound, r.table, r.key = true, true, nil, nil
	if t == nil || !t.follows() {
		return nil
	}
	for i := range r.columns {
		if column := t.Layout.Named(r.columns[i].Name); column != nil {
			r.columns[i].Required = column.Required
		}
	}
	if r.decoder, err = s.db.NewDecoder(ctx, r.columns, t.Choices); err != nil {
		return err
	}
	for _, name := range t.Layout.KeyNames() {
		r.key = append(r.key, r.decoder.Source(t.Choices.NameIn(t.config.Key, name)))
	}
	// Changes that lack the key are from before the copy, which brings their outcome.
	if !slices.Contains(r.key, -1) {
		r.table = t
	}
	return nil
}

// checkRelation starts a copy if the stream shows DDL that the catalog does not account for, as when that has been undone since.
func (s *session) checkRelation(ctx context.Context, r *relation) error {
	suspects := func() (found []*table) {
		for _, t := range s.tables {
			if t.follows() && (t.path == r.path && !explains(t.Layout, cmp.Or(t.seen, t.Layout), r) || t.path != r.path && t.Layout.OID == r.oid) {
				found = append(found, t)
			}
		}
		return found
	}
	if s.tables[r.path] != nil && suspects() == nil {
		return nil
	}
	if err := s.poll(ctx); err != nil {
		return err
	}
	for _, t := range suspects() {
		// A copy that has read nothing yet will see all that the stream has come to.
		if t.seen == nil || t.copier == nil && t.Copy != nil && t.Copy.After == nil && !t.Copy.Read {
			continue
		}
		t.doubt = "the stream has had other columns or partitions than the catalog"
		if err := s.contain(ctx, t, s.tend(ctx, t)); err != nil {
			return err
		}
	}
	return nil
}
