// Package mask applies a table's masks to values, rows and dead letters.
//
// Every mask is idempotent. So whatever is stored may pass through the masks again, as in a replay
// or a rewrite, and nobody needs to record what has been masked.
package mask

import (
	"context"
	"maps"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Secret is a mask key. It does not print.
type Secret string

func (Secret) String() string { return "…" }

// RecordMasker masks a dead letter's Raw, Format and Reason in place. It reports false if it cannot read the record.
// The engine knows no format of records, so whoever decodes them supplies this.
type RecordMasker func(context.Context, *Set, *lakefmt.DeadLetter) (bool, error)

// Options is what a process brings to every table's masks.
type Options struct {
	Key Secret
	// Records may be nil, and then a masked table's dead letters keep no bytes.
	Records RecordMasker
}

// Set is the masks of one state of a table. It is not safe for concurrent use.
type Set struct {
	// Config has the masks, and Schema is the table's. Neither may be changed.
	Config *lakefmt.Config
	Schema *schema.Schema

	state   *state.State
	records RecordMasker
	// nullTypes holds the type that CompileShape has given each column of nulls.
	nullTypes map[string]schema.Type
	// hasher is nil if no mask is a hash.
	hasher *hasher
}

// New returns the masks of config, which the table has or is about to have, or nil if they hide nothing.
// It fails with ErrMaskKey if they need a key, and the process has none or not the table's.
func New(s *state.State, config *lakefmt.Config, opts Options) (*Set, error) {
	if config == nil || len(config.Mask) == 0 || len(config.Mask.Hidden()) == 0 {
		return nil, nil
	}
	m := &Set{Config: config, Schema: s.Schema(), state: s, records: opts.Records, nullTypes: map[string]schema.Type{}}
	if !config.Mask.Hashes() {
		return m, nil
	}
	if opts.Key == "" {
		return nil, lakefmt.Errorf(lakefmt.ErrMaskKey, "setting mask has a hash, and this process has no key for it: set the secret LAKE_MASK_KEY, the same in every writer")
	}
	m.hasher = newHasher(opts.Key)
	if used := s.Masking.Key; used != "" && used != m.Fingerprint() {
		return nil, lakefmt.Errorf(lakefmt.ErrMaskKey, "LAKE_MASK_KEY is not the key with which the table's values are hashed, "+
			"so equal values would no longer match: give this process the key that the table was first written with")
	}
	return m, nil
}

// Clone returns a copy for another goroutine.
func (m *Set) Clone() *Set {
	clone := *m
	clone.nullTypes = maps.Clone(m.nullTypes)
	if m.hasher != nil {
		clone.hasher = newHasher(m.hasher.key)
	}
	return &clone
}

// Fingerprint tells the key from others, and is empty if the masks need none.
func (m *Set) Fingerprint() string {
	if m.hasher == nil {
		return ""
	}
	return m.hasher.fingerprint()
}

// AppendText masks a value's canonical text with one of the set's masks that gives text.
func (m *Set) AppendText(dst []byte, mask lakefmt.Mask, text []byte) []byte {
	if mask == lakefmt.MaskHash {
		return m.hasher.append(dst, text)
	}
	return appendLast(dst, text, mask.Kept())
}

// Withheld is the reason of a dead letter whose record could not be masked. The cause may quote the record, so it goes too.
const Withheld = "the record cannot be read, and may hold masked values, so none of it is kept: find it in the source by its place, mend it and send it again"

// Letter masks a dead letter, new or stored. One whose record cannot be read keeps no bytes. Its ID and Instant stay.
func (m *Set) Letter(ctx context.Context, letter lakefmt.DeadLetter) (lakefmt.DeadLetter, error) {
	if m.records != nil {
		if read, err := m.records(ctx, m, &letter); read || err != nil {
			return letter, err
		}
	}
	letter.Raw, letter.Format, letter.Reason = nil, "", Withheld
	return letter, nil
}
