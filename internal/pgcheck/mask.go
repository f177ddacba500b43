package pgcheck

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The database's rows are masked as they are read. So they compare with the lake's, and neither a report nor a repair has a clear value.

// openMasks comes after the decoder. Without the key, masked columns are left out, unless they identify the rows.
func (p *plan) openMasks(view *lake.View) (err error) {
	p.sent, p.hashedKey = &p.decoder.Shape.Schema, view.Config().HashesKey()
	if p.masker, err = view.Masker(); errors.Is(err, lakefmt.ErrMaskKey) && !p.hashedKey {
		return nil
	}
	if p.masker != nil {
		if masked := p.masker.Compile(p.sent); masked != nil {
			p.sent = masked.To
		}
	}
	return err
}

// maskRows returns a function for one goroutine, which turns the decoder's rows into those of p.sent.
func (p *plan) maskRows() func(schema.Row) (schema.Row, error) {
	if p.masker == nil {
		return func(row schema.Row) (schema.Row, error) { return row, nil }
	}
	return p.masker.Clone().Compile(&p.decoder.Shape.Schema).Row
}

// spelledAlike lists the types whose values have one text, whoever feeds the table.
var spelledAlike = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.BoolOID}

// whyMaskHides says why a column with a mask that gives text cannot be compared, or returns "".
func (p *plan) whyMaskHides(view *lake.View, name string, origin *postgres.Column, synced bool) string {
	isPending := func(n lakefmt.Notice) bool { return n.Code == "mask-pending" && strings.EqualFold(n.Subject, name) }
	switch {
	case p.masker == nil:
		return "it is masked, and LAKE_MASK_KEY is missing or is not the table's"
	case slices.ContainsFunc(view.Status().Notices, isPending) && !slices.Contains(view.Config().Key, name):
		return "it is masked, but older rows are not yet"
	case !synced && !slices.Contains(spelledAlike, origin.TypeOID) && !slices.Contains(view.Config().Key, name):
		return "it is masked, and the connector may spell its values otherwise than the database"
	}
	return ""
}

func (p *plan) addMasked(c column, whyNot string) {
	if whyNot != "" {
		p.unreadable = c.name
		p.skip(c.name, whyNot)
		return
	}
	c.rule = ruleFor(sides{from: schema.Column{Type: c.source}, to: schema.Column{Type: c.lake}, origin: &postgres.Column{}, synced: true})
	p.columns = append(p.columns, c)
}
