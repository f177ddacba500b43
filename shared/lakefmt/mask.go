package lakefmt

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ErrMaskKey means that a table has hashed columns, and the process lacks their key. It is an ErrConflict too.
var ErrMaskKey = Errorf(ErrConflict, "the table needs its mask key")

// Mask says what a table stores in place of a column's values: one of the constants, or keep_last(N).
// Masking a masked value leaves it as it is, and a null stays null.
type Mask string

// The masks that take no argument.
const (
	// MaskDrop keeps the column out of the table. In a table that has it already, it is MaskBlank.
	MaskDrop Mask = "drop"
	// MaskBlank stores nulls.
	MaskBlank Mask = "blank"
	// MaskHash stores a keyed hash of the value's text.
	MaskHash Mask = "hash"
	// MaskNone stores the values as they come, and records that this is meant.
	MaskNone Mask = "none"
)

// Kept returns the N of keep_last(N), or zero for any other mask.
func (m Mask) Kept() int {
	digits, opens := strings.CutPrefix(string(m), "keep_last(")
	digits, closes := strings.CutSuffix(digits, ")")
	if !opens || !closes {
		return 0
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0
	}
	return int(n)
}

// IsValid reports whether there is such a mask.
func (m Mask) IsValid() bool { return m.Nulls() || m == MaskHash || m == MaskNone || m.Kept() > 0 }

// Hides reports whether the mask changes any value.
func (m Mask) Hides() bool { return m != "" && m != MaskNone }

// Nulls reports whether the mask leaves nothing of a value.
func (m Mask) Nulls() bool { return m == MaskDrop || m == MaskBlank }

// GivesText reports whether the mask makes its column a string.
func (m Mask) GivesText() bool { return m.Hides() && !m.Nulls() }

// Covers reports whether the mask shows nothing that other hides.
func (m Mask) Covers(other Mask) bool {
	return m == other || !other.Hides() || m.Nulls() || m.Kept() > 0 && m.Kept() <= other.Kept()
}

// HashedLength is how many hex digits the mask hash gives.
const HashedLength = 48

// LooksHashed reports whether a text has the form of a hashed value. Only the key can tell whether it is one.
func LooksHashed(text []byte) bool {
	return len(text) == HashedLength && len(bytes.Trim(text, "0123456789abcdef")) == 0
}

// Masks holds a table's masks by column. Case does not count in a name.
type Masks map[string]Mask

// Of returns a column's mask, or "".
func (ms Masks) Of(column string) Mask {
	if m, ok := ms[column]; ok {
		return m
	}
	for name, m := range ms {
		if strings.EqualFold(name, column) {
			return m
		}
	}
	return ""
}

// With returns a copy in which the masks of over replace those of the same columns.
func (ms Masks) With(over Masks) Masks {
	if over == nil {
		return maps.Clone(ms)
	}
	all := maps.Clone(over)
	for name, m := range ms {
		if over.Of(name) == "" {
			all[name] = m
		}
	}
	return all
}

// Tightened returns stored masks, with those of wanted that hide at least as much. It is all that a batch may do
// to them, since its settings may be older than the table's. An invalid mask is taken too, for Validate to name.
func (ms Masks) Tightened(wanted Masks) Masks {
	tighter := maps.Clone(wanted)
	maps.DeleteFunc(tighter, func(name string, m Mask) bool {
		have := ms.Of(name)
		return m.IsValid() && (m == have || have.Nulls() || !m.Covers(have))
	})
	if len(tighter) == 0 {
		return ms
	}
	return ms.With(tighter)
}

// Hidden lists the columns whose masks hide something, sorted.
func (ms Masks) Hidden() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(ms)), func(name string) bool { return !ms[name].Hides() })
}

// Hashes reports whether the masks need a key.
func (ms Masks) Hashes() bool { return slices.Contains(slices.Collect(maps.Values(ms)), MaskHash) }

// HashesKey reports whether a column of the key is hashed, so that the table's keys are not its source's.
func (c *Config) HashesKey() bool {
	return slices.ContainsFunc(c.Key, func(name string) bool { return c.Mask.Of(name) == MaskHash })
}

// ValidateMasks is the part of Validate that checks the masks.
func (c *Config) ValidateMasks() error {
	names := slices.Sorted(maps.Keys(c.Mask))
	for i, name := range names {
		m, isIt := c.Mask[name], func(column string) bool { return strings.EqualFold(column, name) }
		var fault string
		switch {
		case name == "" || !allUTF8(name) || slices.ContainsFunc(names[:i], isIt):
			fault = "name each column once, in UTF-8. Case does not count"
		case !m.IsValid():
			fault = "write drop, blank, hash, keep_last(N) with N from 1, or none"
		case !m.Hides():
		case m != MaskHash && slices.ContainsFunc(c.Key, isIt):
			fault = "the column is in the key, so different rows would become one: use hash"
		case isIt(c.Precombine):
			fault = "the column is precombine, and masked values have no order: remove one of the two"
		case slices.ContainsFunc(c.Partition, func(f PartitionField) bool { return f.Transform != "" && (isIt(f.Source) || isIt(f.Name)) }):
			fault = "a partition is derived from the column: partition by another"
		case m.Nulls() && slices.ContainsFunc(c.PartitionColumns(), isIt):
			fault = "the table is partitioned by the column: use hash, or partition by another"
		}
		if fault != "" {
			return Errorf(ErrInvalid, "setting mask has %.80q: %.40q: %s", name, m, fault)
		}
	}
	return nil
}
