// Package verify reads a whole table, and holds its journal, index, timeline
// and data files against their checksums and against each other.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// maxProblems keeps a verdict readable when one fault shows in every row.
const maxProblems = 100

type checker struct {
	*table.Table
	state   *state.State
	views   *publish.Views
	sizes   map[string]int64
	verdict lakefmt.Verdict
	// failure is the first error that is not damage.
	failure error
}

// Table checks a table. t must have nothing cached.
func Table(ctx context.Context, t *table.Table, p *publish.Publisher) (lakefmt.Verdict, error) {
	c := &checker{Table: t, views: p.Views, sizes: map[string]int64{}, verdict: lakefmt.Verdict{Problems: []lakefmt.Problem{}}}
	ctx, leave := t.Account.Enter(ctx, account.Tending)
	defer leave()
	head, err := p.Observe(ctx)
	if err == nil {
		c.state, err = t.Existing(head.Visible(), nil)
	}
	if err != nil {
		c.note(ctx, err)
		return c.verdict, c.failure
	}
	objects, err := t.Blobs.List(ctx, storage.Listing{})
	if err != nil {
		return c.verdict, fmt.Errorf("list the table's folder: %w", err)
	}
	for _, object := range objects {
		c.sizes[object.Key] = object.Size
	}
	c.verdict.Objects = len(objects)
	for _, check := range []func(context.Context){c.checkJournal, c.checkTimeline, c.checkFixtures, c.checkStrangers, c.checkFiles, c.checkLetters} {
		check(ctx)
	}
	c.checkChangeSets(ctx)
	// After a problem, the sums below would only repeat it.
	if len(c.verdict.Problems) == 0 {
		c.note(ctx, c.checkIndex(ctx))
		// While a redaction is halfway through history, the feed does not add up.
		if !c.state.Revising() {
			c.note(ctx, c.checkFeed(ctx))
		}
		c.checkViews(ctx)
	}
	return c.verdict, c.failure
}

func (c *checker) files() datafile.Reader { return datafile.Current(c.Blobs, c.state) }

// note records an error as a problem if it is damage.
func (c *checker) note(ctx context.Context, err error) {
	if err == nil || c.failure != nil {
		return
	}
	if err = c.Explain(ctx, err); !errors.Is(err, lakefmt.ErrCorrupt) {
		c.failure = err
		return
	}
	if damage, ok := errors.AsType[*blob.DamageError](err); !ok {
		c.problem("", "%v", err)
	} else if damage.Cause == nil {
		c.problem(damage.Object, "it is missing")
	} else {
		c.problem(damage.Object, "%v", damage.Cause)
	}
}

func (c *checker) problem(object, format string, args ...any) {
	p := lakefmt.Problem{Object: object, Message: fmt.Sprintf(format, args...)}
	known := func(other lakefmt.Problem) bool { return other == p || object != "" && other.Object == object }
	if len(c.verdict.Problems) < maxProblems && !slices.ContainsFunc(c.verdict.Problems, known) {
		c.verdict.Problems = append(c.verdict.Problems, p)
	}
}

// get reads an object that no state refers to by key, and reports whether it could.
// gone tells from the head whether a service has removed it since the check began.
func (c *checker) get(ctx context.Context, key string, gone func(head *state.State) bool) ([]byte, bool) {
	body, err := c.Blobs.Get(ctx, key)
	return body, c.found(ctx, key, err, gone)
}

// size is get for an object that may be large.
func (c *checker) size(ctx context.Context, key string, gone func(head *state.State) bool) (int64, bool) {
	object, err := c.Blobs.Stat(ctx, key)
	return object.Size, c.found(ctx, key, err, gone)
}

func (c *checker) found(ctx context.Context, key string, err error, gone func(head *state.State) bool) bool {
	if _, missing := blob.Missing(err); !missing && !errors.Is(err, storage.ErrNotFound) {
		c.note(ctx, blob.ReadFailure(key, err))
		return err == nil
	}
	if head, err := c.Head(ctx); err != nil {
		c.note(ctx, err)
	} else if gone == nil || !gone(head) {
		c.problem(key, "it is missing")
	}
	return false
}
