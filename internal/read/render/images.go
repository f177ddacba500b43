package render

import (
	"bytes"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// images writes the rows before and after one change. Most of an update's columns
// are the same in both, so their text is copied from the first instead of formatted again.
type images struct {
	schema        *schema.Schema
	fields        []field
	write         valueWriter
	before, after []schema.Value
	// starts holds where each member of the before image begins in the output, and where the last ends.
	starts []int
}

func newImages(s *schema.Schema) images {
	return images{schema: s, fields: allFields(s), write: AppendValue, starts: make([]int, len(s.Columns)+1)}
}

// load splits the images that a change has, and leaves the other empty.
func (p *images) load(c *lakefmt.Change) (err error) {
	p.before, p.after = p.before[:0], p.after[:0]
	if c.Op != lakefmt.Inserted {
		p.before, err = split(p.schema, c.Before, p.before)
	}
	if c.Op != lakefmt.Deleted && err == nil {
		p.after, err = split(p.schema, c.After, p.after)
	}
	return err
}

// newest is the image that holds the key.
func (p *images) newest() []schema.Value {
	if len(p.after) > 0 {
		return p.after
	}
	return p.before
}

// appendImages appends the members "before" and "after".
func (p *images) appendImages(dst []byte) []byte {
	if len(p.before) == 0 {
		dst = append(dst, `"before":null`...)
	} else {
		dst = closeWith(p.appendBefore(append(dst, `"before":{`...)), '}')
	}
	if len(p.after) == 0 {
		return append(dst, `,"after":null`...)
	}
	return closeWith(p.appendAfter(append(dst, `,"after":{`...)), '}')
}

// appendBefore appends the before image's members, each followed by a comma.
func (p *images) appendBefore(dst []byte) []byte {
	for i := range p.fields {
		f := &p.fields[i]
		p.starts[i] = len(dst)
		dst = append(p.write(f.open(dst), f.typ, p.before[i]), ',')
	}
	p.starts[len(p.fields)] = len(dst)
	return dst
}

// appendAfter does the same for the after image. If there is a before image, dst must hold it.
func (p *images) appendAfter(dst []byte) []byte {
	for i := 0; i < len(p.fields); {
		end := i
		for end < len(p.before) && bytes.Equal(p.before[end], p.after[end]) {
			end++
		}
		if end > i {
			// The last comma may have become a bracket, so it is not copied.
			dst, i = append(dst, dst[p.starts[i]:p.starts[end]-1]...), end
		} else {
			f := &p.fields[i]
			dst, i = p.write(f.open(dst), f.typ, p.after[i]), i+1
		}
		dst = append(dst, ',')
	}
	return dst
}
