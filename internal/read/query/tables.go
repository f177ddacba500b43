package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/fanout"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const tablesAtOnce, tablePatience = 64, 7 * time.Second

// open returns a table and its present view.
func open(ctx context.Context, l *lake.Lake, name string) (*lake.Table, *lake.View, error) {
	if name == "" {
		return nil, nil, invalid("parameter table is missing: add ?table=NAME, with a name from /tables")
	}
	table, err := l.Table(name)
	if err != nil {
		return nil, nil, err
	}
	view, err := table.View(ctx)
	return table, view, err
}

// Summary is one line about a table.
type Summary struct {
	Name      string          `json:"name"`
	Key       []string        `json:"key"`
	Partition []string        `json:"partition"`
	Source    string          `json:"source,omitempty"`
	Rows      int64           `json:"rows"`
	Instant   lakefmt.Instant `json:"instant"`
	// Error says why the rest could not be read.
	Error string `json:"error,omitempty"`
}

// MarshalJSON gives null for the figures of a table that could not be read, so that none is taken for a zero.
func (s Summary) MarshalJSON() ([]byte, error) {
	type read Summary
	if s.Error == "" {
		return json.Marshal(read(s))
	}
	return json.Marshal(struct {
		read
		Rows    any `json:"rows"`
		Instant any `json:"instant"`
	}{read: read(s)})
}

// Tables describes every table, sorted by name. One that is broken or hangs does not hide the others.
func Tables(ctx context.Context, l *lake.Lake) ([]Summary, error) {
	names, err := l.Tables(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(names))
	fanout.Each(len(names), tablesAtOnce, func(i int) {
		limited, cancel := context.WithTimeout(ctx, tablePatience)
		defer cancel()
		summaries[i] = summarize(limited, l, names[i])
	})
	return summaries, ctx.Err()
}

// PublishedAs lists the tables that a format's readers can open. It names one that cannot be read too, so that opening it says why.
func PublishedAs(ctx context.Context, l *lake.Lake, format lakefmt.Format) ([]string, error) {
	names, err := l.Tables(ctx)
	if err != nil {
		return nil, err
	}
	published := func(s lakefmt.PublishStatus) bool { return s.Format == format && s.Instant != lakefmt.Beginning }
	fanout.Each(len(names), tablesAtOnce, func(i int) {
		limited, cancel := context.WithTimeout(ctx, tablePatience)
		defer cancel()
		_, view, err := open(limited, l, names[i])
		if errors.Is(err, lakefmt.ErrNoTable) || err == nil && !slices.ContainsFunc(view.Status().Publishing, published) {
			names[i] = ""
		}
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), ctx.Err()
}

func summarize(ctx context.Context, l *lake.Lake, name string) Summary {
	_, view, err := open(ctx, l, name)
	if err != nil {
		return Summary{Name: name, Key: []string{}, Partition: []string{}, Error: err.Error()}
	}
	config := view.Config()
	return Summary{
		Name: name, Key: append([]string{}, config.Key...), Partition: partitioning(config), Source: config.Source,
		Rows: view.Status().Rows, Instant: view.Instant(),
	}
}

func partitioning(config *lakefmt.Config) []string {
	levels := make([]string, len(config.Partition))
	for i, field := range config.Partition {
		levels[i] = field.String()
	}
	return levels
}
