package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// checkViews holds every kept snapshot against the file groups, and each format's last version against its snapshot.
func (c *checker) checkViews(ctx context.Context) {
	s, r := c.state, snapshot.Reader{Blobs: c.Blobs, State: c.state}
	details, err := r.Details(ctx, s.Views.Parts)
	c.note(ctx, err)
	for i, d := range details {
		c.note(ctx, c.checkPart(ctx, r, s.Views.Parts[i], d))
	}
	for _, name := range state.ViewFormats {
		format := c.views.Formats[name]
		if format == nil || s.Newest(name) == nil {
			continue
		}
		c.checkOnlyWriter(ctx, name)
		if s.Unfinished(name) || len(c.verdict.Problems) > 0 {
			continue
		}
		job, err := c.views.Job(ctx, s, name)
		if err != nil {
			c.note(ctx, err)
			continue
		}
		problems, err := format.Verify(ctx, job)
		if len(problems) == 0 && err == nil {
			continue
		}
		// The cleaner may have removed a version meanwhile that the head no longer keeps.
		if head, headErr := c.Head(ctx); headErr != nil {
			problems, err = nil, headErr
		} else if head.Views.Series[name].Number(0) != s.Views.Series[name].Number(0) {
			problems, err = nil, lakefmt.Errorf(lakefmt.ErrRetry, "the history of %s was shortened during the check: try again", name)
		}
		c.note(ctx, err)
		for _, p := range problems {
			c.problem(p.Object, "%s", p.Message)
		}
	}
}

// checkOnlyWriter looks for another program's version under the number that a format publishes next.
func (c *checker) checkOnlyWriter(ctx context.Context, name lakefmt.Format) {
	last := c.state.Views.Series[name].Last
	next := &view.Version{Number: last + 1}
	if versions := publish.Versions(c.state, name); c.state.Unfinished(name) {
		next = versions[len(versions)-1]
	}
	_, err := c.views.Formats[name].Published(ctx, c.Blobs, next)
	foreign, taken := errors.AsType[*view.ForeignError](err)
	if !taken {
		c.note(ctx, err)
		return
	}
	// If the journal has decided that version since the check began, it is ours.
	head, err := c.Head(ctx)
	c.note(ctx, err)
	if err == nil && head.Views.Series[name].Last == last {
		c.problem(foreign.Key, "%v", foreign)
	}
}

func (c *checker) checkPart(ctx context.Context, r snapshot.Reader, p *state.Part, d *snapshot.Details) error {
	slice, kept := r.Slice(p)
	if !kept || c.state.BaseFile(slice.Group, p.Base).InAttic {
		return blob.Damaged(p.Details.Object, fmt.Errorf("snapshot %d lists a slice of file group %s that is cleaned", p.From, c.state.Table.FileID(p.Group)))
	}
	for _, listed := range []struct {
		*view.File
		schema int
	}{{d.Base, c.state.SchemaIndex(p.Base)}, {d.Patch, p.Schema}} {
		if listed.File == nil {
			continue
		}
		found, err := r.Describe(ctx, listed.Key, listed.schema, listed.Sequence)
		if err == nil && !sameFile(found, listed.File) {
			err = blob.Damaged(listed.Key, errors.New("its size, rows or bounds are not those that its snapshot states"))
		}
		if err != nil {
			return err
		}
	}
	positions, err := r.Positions(ctx, d)
	if err != nil {
		return err
	}
	patch := r.Patch(ctx, p, d, p.Schema)
	// Each part builds on the one before, so the newest shows a fault in any. Of the others, only the checksums are checked.
	if p.Until != 0 || d.Base != nil && len(slice.Logs) == 0 && d.Mask == nil && d.Patch == nil {
		return stream.Each(patch, func(*groupfile.Record) error { return nil })
	}
	files := datafile.Reader{Blobs: c.Blobs, State: c.state, Schema: p.Schema}
	shown := []iter.Seq2[*groupfile.Record, error]{patch}
	if d.Base != nil {
		shown = append(shown, unmasked(files.Scan(ctx, state.Slice{Group: slice.Group, Base: slice.Base}), positions))
	}
	same, err := sameRows(stream.Merge(shown, datafile.ByKey), files.Scan(ctx, slice))
	if err == nil && !same {
		err = blob.Damaged(p.Details.Object, fmt.Errorf("file group %s has other rows than Iceberg and Delta show", c.state.Table.FileID(p.Group)))
	}
	return err
}

func sameFile(a, b *view.File) bool {
	sameColumn := func(x, y view.Column) bool {
		return x.Nulls == y.Nulls && x.Bounded == y.Bounded && bytes.Equal(x.Lower, y.Lower) && bytes.Equal(x.Upper, y.Upper)
	}
	if a == nil || a.Size != b.Size || a.Rows != b.Rows {
		return false
	}
	// The settings choose the later columns, and may have changed.
	for position, column := range a.Chosen {
		if other, both := b.Chosen[position]; both && !sameColumn(column, other) {
			return false
		}
	}
	return slices.EqualFunc(a.Columns, b.Columns, sameColumn)
}

func unmasked(rows iter.Seq2[*groupfile.Record, error], positions []int64) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		position := int64(-1)
		return stream.Each(rows, func(record *groupfile.Record) error {
			position++
			if len(positions) > 0 && positions[0] == position {
				positions = positions[1:]
				return nil
			}
			return emit(record)
		})
	})
}

func sameRows(a, b iter.Seq2[*groupfile.Record, error]) (bool, error) {
	next, stop := iter.Pull2(b)
	defer stop()
	for x, err := range a {
		y, otherErr, more := next()
		if err != nil || otherErr != nil || !more || !bytes.Equal(x.Key, y.Key) || !bytes.Equal(x.Row, y.Row) {
			return false, cmp.Or(err, otherErr)
		}
	}
	_, err, more := next()
	return !more, err
}
