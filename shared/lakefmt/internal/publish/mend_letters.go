package publish

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// asLetters returns the rows of some groups as dead letters. The records as they arrived are gone, so each is its row as a JSON object.
func (p *Publisher) asLetters(ctx context.Context, s *state.State, groups []*state.Group) (letters []lakefmt.DeadLetter, _ error) {
	for _, g := range groups {
		reason := fmt.Sprintf("the partition's path has %d bytes, which is too long for the store's keys: partition by shorter values", len(g.Partition))
		err := stream.Each(datafile.Current(p.table.Blobs, s).Scan(ctx, g.Current()), func(record *groupfile.Record) error {
			raw, err := rowJSON(s.Schema(), record.Row)
			letter := lakefmt.DeadLetter{Place: lakefmt.Place{Record: len(letters) + 1}, Reason: reason, Raw: raw}
			letter.ID = keys.LetterID(&letter)
			letters = append(letters, letter)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return letters, nil
}

func rowJSON(s *schema.Schema, row schema.Row) ([]byte, error) {
	values, err := s.Split(row, nil)
	if err != nil {
		return nil, err
	}
	object := map[string]any{}
	for i, column := range s.Columns {
		if !column.Derived {
			object[column.Name] = jsonValue(&column.Type, values[i])
		}
	}
	return json.Marshal(object)
}

func jsonValue(t *schema.Type, v schema.Value) any {
	if v == nil {
		return nil
	}
	if t.Kind == schema.List {
		items := []any{}
		for item := range v.Items(t.Elem) {
			items = append(items, jsonValue(t.Elem, item))
		}
		return items
	}
	text := t.AppendText(nil, v)
	if (t.IsNumber() || t.Kind == schema.Bool || t.Kind == schema.Object) && json.Valid(text) {
		return json.RawMessage(text)
	}
	return string(text)
}
