// Package changeset encodes the row changes of one commit, and derives its data files from them.
// A change set holds no instant and no file name, so it survives a lost race as it is.
package changeset

import (
	"encoding/binary"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Change is one change of a row. Its images are in the commit's schema.
type Change struct {
	Op lakefmt.ChangeOp
	// Repeat means that the key changed earlier in this commit, and Superseded that it changes again.
	Repeat, Superseded bool
	// Pinned keeps the before image in every logging mode: the other half of a change of key
	// needs it, or it is of the same range, and so will be in no data file.
	Pinned      bool
	Key, Source []byte
	// An image is nil if the change has none, or if it was left to the data files.
	Before, After schema.Row
	// From and To are the row's file group before and after the change, and Origin that before the commit.
	// Zero means that there was no row.
	From, To, Origin uint64
	// Previous is the last earlier commit that changed the key, or zero.
	Previous lakefmt.Instant
}

// Pool lends lists of changes.
var Pool spare.Pool[Change]

// Images says which images a stored change set holds. Those that no data file has are always held.
type Images struct {
	OmitBefore bool `json:"omit_before,omitempty"`
	OmitAfter  bool `json:"omit_after,omitempty"`
}

// ImagesOf returns what a logging mode stores.
func ImagesOf(mode lakefmt.LoggingMode) Images {
	return Images{OmitBefore: mode == lakefmt.OpKeyOnly, OmitAfter: mode != lakefmt.DataBeforeAfter}
}

// Erased reports whether the change is the blank that an erasure has left in its place.
func (c *Change) Erased() bool { return c.From == 0 && c.To == 0 }

// LacksBefore reports whether the before image has to be read from a data file.
func (c *Change) LacksBefore() bool { return c.From != 0 && c.Before == nil }

// LacksAfter reports whether the after image has to be read from a data file.
func (c *Change) LacksAfter() bool { return c.To != 0 && c.After == nil }

const (
	flagRepeat = 1 << iota
	flagSuperseded
)

// Append encodes changes.
func Append(dst []byte, changes []Change, images Images) []byte {
	for i := range changes {
		head, before, after := appendHead(dst, &changes[i], images)
		dst = frame.AppendBytes(frame.AppendBytes(head, before), after)
	}
	return dst
}

// appendHead encodes all of a change but its images, and returns those that are stored.
func appendHead(dst []byte, c *Change, images Images) (_, before, after []byte) {
	var flags byte
	before, after = c.Before, c.After
	if c.Repeat {
		flags |= flagRepeat
	} else if images.OmitBefore && !c.Pinned {
		before = nil
	}
	if c.Superseded {
		flags |= flagSuperseded
	} else if images.OmitAfter {
		after = nil
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, flags), c.From), c.To)
	if c.Repeat {
		dst = binary.AppendUvarint(dst, c.Origin)
	}
	dst = binary.AppendUvarint(dst, uint64(c.Previous))
	return frame.AppendBytes(frame.AppendBytes(dst, c.Source), c.Key), before, after
}

// Size is about the most that Append adds.
func Size(changes []Change, images Images) (n int) {
	const fixed = 32
	for i := range changes {
		c := &changes[i]
		n += fixed + len(c.Key) + len(c.Source) + len(c.Before)
		if !images.OmitAfter {
			n += len(c.After)
		}
	}
	return n
}

// Pieces cuts changes into runs whose images, omitted or not, come to about size. A larger change is a piece by itself.
func Pieces(changes []Change, size int) (pieces [][]Change) {
	start, left := 0, size
	for i := range changes {
		own := Size(changes[i:i+1], Images{})
		if own > left && i > start {
			pieces, start, left = append(pieces, changes[start:i]), i, size
		}
		left -= own
	}
	return append(pieces, changes[start:])
}

// count skips through what Append wrote.
func count(payload []byte) (n int) {
	for f := frame.NewFields(payload); f.More(); n++ {
		if f.Uint()&flagRepeat != 0 {
			f.Uint()
		}
		_, _, _ = f.Uint(), f.Uint(), f.Uint()
		_, _, _, _ = f.Bytes(), f.Bytes(), f.Bytes(), f.Bytes()
	}
	return n
}

// Decode reads the changes that Append wrote, in any number of pieces. They point into the payloads.
func Decode(loan *spare.Loan, payloads ...[]byte) ([]Change, error) {
	total := 0
	for _, payload := range payloads {
		total += count(payload)
	}
	changes := Pool.Make(loan, total)
	var f frame.Fields
	for i := 0; i < total && f.Err() == nil; i++ {
		for ; !f.More(); payloads = payloads[1:] {
			f = frame.NewFields(payloads[0])
		}
		c, flags := &changes[i], f.Uint()
		c.Repeat, c.Superseded = flags&flagRepeat != 0, flags&flagSuperseded != 0
		c.From, c.To = f.Uint(), f.Uint()
		c.Op, c.Origin = OpOf(c.From != 0, c.To != 0), c.From
		if c.Repeat {
			c.Origin = f.Uint()
		}
		c.Previous = lakefmt.Instant(f.Uint())
		c.Source, c.Key, c.Before, c.After = f.Bytes(), f.Bytes(), f.Bytes(), f.Bytes()
	}
	return changes, f.Err()
}

// ErrCount is the damage of a change set that is whole, but not the one that the journal describes.
var ErrCount = errors.New("it does not hold the number of changes that the journal states")

// OpOf names a change by whether there is a row before it and after it.
func OpOf(before, after bool) lakefmt.ChangeOp {
	switch {
	case !before:
		return lakefmt.Inserted
	case !after:
		return lakefmt.Deleted
	}
	return lakefmt.Updated
}

// Count adds one change to counts.
func Count(counts *lakefmt.Counts, op lakefmt.ChangeOp) {
	switch op {
	case lakefmt.Inserted:
		counts.Inserted++
	case lakefmt.Updated:
		counts.Updated++
	case lakefmt.Deleted:
		counts.Deleted++
	}
}

// Stage encodes the after images that OmitAfter leaves out. They are kept until the commit is published.
func Stage(changes []Change, loan *spare.Loan) []byte {
	size := 0
	for i := range changes {
		size += len(changes[i].After) + binary.MaxVarintLen32
	}
	staged := spare.RowBytes(loan, size)[:0]
	for i := range changes {
		if c := &changes[i]; c.To != 0 && !c.Superseded {
			staged = frame.AppendBytes(staged, c.After)
		}
	}
	return staged
}

// Unstage puts back what Stage took.
func Unstage(changes []Change, staged []byte) error {
	f := frame.NewFields(staged)
	for i := range changes {
		if c := &changes[i]; c.LacksAfter() {
			c.After = f.Bytes()
		}
	}
	if f.More() {
		return ErrCount
	}
	return f.Err()
}
