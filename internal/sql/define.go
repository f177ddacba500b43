//go:build sql

package sql

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// holder returns what already has a name: "scan", "view", "materialized view", "table" or "". They share one namespace.
func (s *snapshot) holder(ctx context.Context, name string) (string, error) {
	if scan, err := s.scan(ctx, name); err != nil || scan != nil {
		return "scan", err
	}
	if s.catalog.View(name) != nil {
		return "view", nil
	}
	if s.catalog.MaterializedView(name) != nil {
		return materializedView, nil
	}
	_, _, err := s.view(ctx, name)
	if errors.Is(err, lakefmt.ErrNoTable) {
		return "", nil
	}
	return "table", err
}

// taken answers a CREATE whose name is in use. IF NOT EXISTS excuses that only if the holder is of the same kind.
func taken(statement *syntax.Statement, kind, holder string) (*Answer, error) {
	name := statement.Name
	if statement.Conditional && kind == holder {
		return confirmation("%s %s exists", kind, name.Text), nil
	}
	return nil, statement.At(name.At, lakefmt.Errorf(lakefmt.ErrConflict, "%s %s exists: choose another name", holder, name.Text))
}

// absent answers a DROP of something that is not there.
func absent(statement *syntax.Statement, kind, show string) (*Answer, error) {
	name := statement.Name
	if statement.Conditional {
		return confirmation("no %s %s", kind, name.Text), nil
	}
	return nil, statement.At(name.At, lakefmt.Errorf(lakefmt.ErrNoTable, "there is no %s %s: see SHOW %s", kind, name.Text, show))
}

func (s *session) createScan(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	snap := newSnapshot(s.app)
	switch holder, err := snap.holder(ctx, statement.Name.Text); {
	case err != nil:
		return nil, err
	case holder != "":
		return taken(statement, "scan", holder)
	}
	table, view, err := snap.view(ctx, statement.On.Text)
	if err == nil && statement.Streaming {
		_, err = source.DeltaSchema(view.Schema())
	}
	if err != nil {
		return nil, statement.At(statement.On.At, err)
	}
	scan := catalog.Scan{Name: statement.Name.Text, Table: table, Streaming: statement.Streaming, Net: statement.Net}
	return confirmation("created scan %s", scan.Name), catalog.Update(ctx, s.app.Lake.Store(), func(c *catalog.Catalog) error { return c.AddScan(scan) })
}

func (s *session) dropScan(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	scan, err := newSnapshot(s.app).scan(ctx, statement.Name.Text)
	if err != nil {
		return nil, err
	}
	if scan == nil {
		return absent(statement, "scan", "SCANS")
	}
	return confirmation("dropped scan %s", scan.Name), catalog.Update(ctx, s.app.Lake.Store(), func(c *catalog.Catalog) error { return c.DropScan(*scan) })
}

// createStream checks the statement against empty inputs, which also tells what it reads.
func (s *session) createStream(ctx context.Context, statement *syntax.Statement) (_ *Answer, err error) {
	snap := newSnapshot(s.app)
	if snap.catalog, err = catalog.Load(ctx, s.app.Lake.Store()); err != nil {
		return nil, err
	}
	snap.empty = true
	if snap.catalog.Stream(statement.Name.Text) != nil {
		return taken(statement, "stream", "stream")
	}
	def := &catalog.Stream{Name: statement.Name.Text, ID: rand.Text()[:12], Created: s.app.Now().UTC(), SQL: statement.Body.String()}
	if caller := access.From(ctx); caller.Restricted() {
		def.Token = caller.Name
	}
	var warnings []lakefmt.Notice
	err = s.evaluate(ctx, statement.Body, snap, func(x *evaluation) (err error) {
		if err := x.describe(def); err != nil {
			return err
		}
		if warnings, err = x.warnOfReplacing(ctx, def); err != nil {
			return err
		}
		return x.bind(ctx)
	})
	if err == nil {
		err = snap.catalog.AddStream(*def) // so that a cycle is refused before anything is written
	}
	if err != nil {
		return nil, err
	}
	answer := confirmation("created stream %s", def.Name)
	if warnings != nil {
		answer = newReport("result VARCHAR", "warning VARCHAR").add("created stream "+def.Name, warnings[0].Message)
	}
	return answer, stream.Create(ctx, s.app.Lake, def, warnings)
}

// describe fills in what a stream reads and writes.
func (x *evaluation) describe(def *catalog.Stream) error {
	def.Target, def.Views = x.target.table, slices.Compact(slices.Sorted(slices.Values(x.viewsRead)))
	def.Tables = x.tablesRead()
	for _, in := range x.inputs {
		if in.scan == nil || slices.Contains(def.Scans, in.scan.Name) {
			continue
		}
		def.Scans = append(def.Scans, in.scan.Name)
		if in.scan.Streaming && def.Feed.Name != "" {
			return invalid("a stream reads one stream scan, and this reads %s and %s: make a stream for each, and join it to the other's table",
				def.Feed.Name, in.scan.Name)
		}
		if in.scan.Streaming {
			def.Feed = *in.scan
		}
	}
	if def.Feed.Name == "" {
		return invalid("a stream must read a stream scan: make one with CREATE SCAN name ON table USING STREAM")
	}
	return nil
}

func (s *session) dropStream(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	def := c.Stream(statement.Name.Text)
	if def == nil {
		return absent(statement, "stream", "STREAMS")
	}
	return confirmation("dropped stream %s", def.Name), stream.Drop(ctx, s.app.Lake, def)
}

func (s *session) showScans(ctx context.Context, _ *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	r := newReport("name VARCHAR", "table VARCHAR", "stream BOOLEAN", "net BOOLEAN")
	for _, scan := range c.Scans {
		r.add(scan.Name, scan.Table, scan.Streaming, scan.Net)
	}
	return r.Answer, nil
}

func (s *session) showStreams(ctx context.Context, _ *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	r := newReport("name VARCHAR", "source VARCHAR", "target VARCHAR", "lag_changes BIGINT", "lag_seconds DOUBLE", "last_error VARCHAR", "sql VARCHAR")
	for _, def := range c.Streams {
		lag := stream.Lag(ctx, s.app.Lake, &def, s.app.Now())
		r.add(def.Name, def.Feed.Table, def.Target, lag.Records, lag.Seconds, lag.Error, def.SQL)
	}
	return r.Answer, ctx.Err()
}
