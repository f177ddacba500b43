// Package redact says what a redaction makes of each stored thing, and finds those that it would change.
// Package upkeep carries it out.
package redact

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Key is an item of an erasure's list. Once its row is deleted, Through is the commit that did so. Any later write of the key is kept.
type Key struct {
	Record  []byte          `json:"key"`
	Through lakefmt.Instant `json:"through,omitempty"`
}

// Rule is one redaction's. Unless it masks, it is safe for concurrent use.
type Rule struct {
	// Keys is empty if the rule masks.
	Keys []Key

	redaction *state.Redaction
	config    *lakefmt.Config
	erased    map[string]lakefmt.Instant
	masks     *masks
	// rekeyed is since when record keys mean what they do now. The commits before ended expire early, and may have other keys or clear ones.
	rekeyed, ended lakefmt.Instant
}

// Load reads an erasure's keys, or compiles the table's masks.
func Load(ctx context.Context, blobs *blob.Store, s *state.State, redaction state.Redaction, opts mask.Options) (r *Rule, err error) {
	r = &Rule{redaction: &redaction, config: s.Config, erased: map[string]lakefmt.Instant{}}
	r.rekeyed, r.ended = s.Rekeyed(), s.Forgotten()
	if redaction.Keys == 0 {
		r.masks, err = newMasks(s, opts)
		return r, err
	}
	err = blobs.OpenJSON(ctx, redaction.List, &r.Keys)
	for _, key := range r.Keys {
		r.erased[string(key.Record)] = key.Through
	}
	return r, err
}

// Masks reports whether the rule changes values, and so must read them.
func (r *Rule) Masks() bool { return r.masks != nil }

// Names reports whether a key is one of the erasure's.
func (r *Rule) Names(key []byte) bool {
	_, named := r.erased[string(key)]
	return named
}

// erases spares the row that an erasure's own commit has put back.
func (r *Rule) erases(key []byte, written lakefmt.Instant, isRow bool) bool {
	through, named := r.erased[string(key)]
	return named && (written < through || written == through && !isRow)
}

// Item reports whether an item of the index must go.
func (r *Rule) Item(item *index.Item) bool { return r.erases(item.Key, item.Changed, item.Group != 0) }

// Record returns what a record of a data file becomes: itself, a masked copy, or nil. Its row is of a version of the schema.
func (r *Rule) Record(record *groupfile.Record, version int) (*groupfile.Record, error) {
	// A delete bears the instant of its range, which may end after the key's own commit.
	if r.erases(record.Key, record.Instant, record.Row != nil) || record.Row == nil && r.Names(record.Key) && record.Instant <= r.redaction.Through {
		return nil, nil
	}
	row, masked, err := r.row(record.Row, version)
	if !masked {
		return record, err
	}
	return &groupfile.Record{Key: record.Key, Row: row, Instant: record.Instant, Seq: record.Seq}, nil
}

// Changes redacts some of a commit's changes in place, and counts those that now differ.
// One that is erased stays as a blank, so that the others keep their places in the feed.
func (r *Rule) Changes(changes []changeset.Change, commit lakefmt.Instant, version int) (n int64, err error) {
	for i := 0; err == nil && i < len(changes); i++ {
		c := &changes[i]
		if r.erases(c.Key, commit, c.To != 0) || commit < r.ended && !c.Erased() {
			*c, n = changeset.Change{}, n+1
			continue
		}
		var before, after bool
		if c.Before, before, err = r.row(c.Before, version); err == nil {
			c.After, after, err = r.row(c.After, version)
		}
		if before || after {
			n++
		}
	}
	return n, err
}

func (r *Rule) row(row schema.Row, version int) (_ schema.Row, masked bool, _ error) {
	if r.masks == nil || row == nil {
		return row, false, nil
	}
	next, err := r.masks.row(row, version)
	if err != nil || bytes.Equal(next, row) {
		return row, false, err
	}
	return next, true, nil
}

// Notices returns notices without the texts that quote an erased key, or nil if none does.
func (r *Rule) Notices(notices []lakefmt.Notice) (redacted []lakefmt.Notice) {
	differ := false
	for _, n := range notices {
		if slices.ContainsFunc(r.Keys, func(key Key) bool { return strings.Contains(n.Message, fmt.Sprintf("%.80q", key.Record)) }) {
			n.Message, differ = "this named a row that has been erased since, and may hold for other rows too", true
		}
		redacted = append(redacted, n)
	}
	if !differ {
		return nil
	}
	return redacted
}
