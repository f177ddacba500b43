package redact

import (
	"context"
	"reflect"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// masks compiles a table's masks for each version of its schema. Its set is nil if they hide nothing any more.
type masks struct {
	set   *mask.Set
	state *state.State
	plans map[int]*mask.Plan
}

func newMasks(s *state.State, opts mask.Options) (*masks, error) {
	set, err := mask.New(s, s.Config, opts)
	return &masks{set: set, state: s, plans: map[int]*mask.Plan{}}, err
}

func (m *masks) row(row schema.Row, version int) (schema.Row, error) {
	if version >= len(m.state.Schemas) {
		return nil, lakefmt.Errorf(lakefmt.ErrStale, "the table's schema has changed")
	}
	plan, known := m.plans[version]
	if !known && m.set != nil {
		plan = m.set.CompileInPlace(m.state.Schemas[version].Schema)
		m.plans[version] = plan
	}
	return plan.Row(row)
}

func (m *masks) letter(ctx context.Context, letter lakefmt.DeadLetter) (_ lakefmt.DeadLetter, differs bool, _ error) {
	if m.set == nil {
		return letter, false, nil
	}
	masked, err := m.set.Letter(ctx, letter)
	return masked, !reflect.DeepEqual(masked, letter), err
}
