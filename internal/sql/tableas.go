//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// createTableAs makes the table and its rows in one commit, so that a failure leaves no table.
func (s *session) createTableAs(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	name, snap := statement.Name.Text, newSnapshot(s.app)
	switch holder, err := snap.holder(ctx, name); {
	case err != nil:
		return nil, err
	case holder != "":
		return taken(statement, "table", holder)
	}
	table, err := s.app.Lake.Table(name)
	if err != nil {
		return nil, err
	}
	ctx, leave := s.app.Lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	batch := &lakefmt.Batch{Config: new(newTableConfig(s.app, name)), Exact: true, IfUnchangedSince: new(lakefmt.Beginning)}
	if err := s.evaluate(ctx, statement.Body, snap, func(x *evaluation) error { return x.fillNewTable(ctx, statement, batch) }); err != nil {
		return nil, err
	}
	result, err := table.Write(ctx, batch)
	if errors.Is(err, lakefmt.ErrStale) {
		return taken(statement, "table", "table")
	}
	s.app.Wrote(name)
	return newReport("result VARCHAR", "inserted BIGINT").add("created table "+name, result.Inserted), err
}

func (x *evaluation) fillNewTable(ctx context.Context, create *syntax.Statement, batch *lakefmt.Batch) error {
	if err := x.run(ctx, "CREATE TABLE answer AS "); err != nil {
		return err
	}
	config, shape := batch.Config, &lakefmt.Shape{}
	rows, err := x.storedAnswer(ctx, &shape.Schema)
	if err != nil {
		return err
	}
	for _, name := range create.Columns {
		i := slices.IndexFunc(shape.Columns, func(c schema.Column) bool { return syntax.SameName(c.Name, name) })
		if i < 0 || shape.Columns[i].Required {
			return invalid("PRIMARY KEY must name columns of the query, each once, and %s is not one: the query has %s", name, columnList(&shape.Schema))
		}
		config.Key, shape.Columns[i].Required = append(config.Key, shape.Columns[i].Name), true
	}
	if config.Keyless = config.Key == nil; !config.Keyless {
		err = x.checkKey(ctx, rows, plan.KeySchema(&shape.Schema, config.Key))
	}
	if err != nil {
		return err
	}
	if config.Partition, err = resolvePartition(create.Partition, &shape.Schema); err != nil {
		return err
	}
	events := &eventList{limit: x.memory}
	err = events.add(ctx, lakefmt.Put, shape, x.db.Rows(ctx, rows, &shape.Schema))
	batch.Declare, batch.Events = shape, events.all
	return err
}

// storedAnswer fills in the columns in which a table holds the answer, and returns the query for its rows.
func (x *evaluation) storedAnswer(ctx context.Context, s *schema.Schema) (string, error) {
	columns, err := x.db.Describe(ctx, "answer")
	if err != nil {
		return "", err
	}
	casts := make([]string, len(columns))
	for i, c := range columns {
		if digits := duck.WideDigits(c.Type); digits > 0 {
			c.Type = fmt.Sprintf("DECIMAL(%d,0)", digits)
		}
		t, ok := duck.LakeType(c.Type)
		if !ok {
			return "", invalid("column %s: a lake table holds no %s: cast it to BIGINT or DECIMAL for a number, JSON for a nested value, or VARCHAR", c.Name, c.Type)
		}
		s.Columns = append(s.Columns, schema.Column{Name: c.Name, Type: t})
		if t.Kind == schema.String {
			s.Columns[i].Semantic = x.plan.Semantic(c.Name)
		}
		casts[i] = fmt.Sprintf("#%d::%s AS %s", i+1, x.db.TypeName(t), syntax.Quote(c.Name))
	}
	return "SELECT " + strings.Join(casts, ", ") + " FROM answer", nil
}

func (x *evaluation) checkKey(ctx context.Context, rows string, key *schema.Schema) error {
	columns := columnList(key)
	faults, err := x.db.Values(ctx, fmt.Sprintf(
		"SELECT [%s]::VARCHAR FROM (%s) GROUP BY %s HAVING count(*) > 1 OR %s IS NULL LIMIT 1",
		strings.Join(quotedNames(key), "::VARCHAR, ")+"::VARCHAR", rows, columns, strings.Join(quotedNames(key), " IS NULL OR ")))
	if len(faults) > 0 {
		return lakefmt.Errorf(lakefmt.ErrConflict, "the key %.100s is null or comes twice: choose a PRIMARY KEY that tells all rows apart, or give none", faults[0][0])
	}
	return err
}
