package table

import (
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
)

// Masking is what a process brings to the masks of its tables. Records is set later, by a decoder that needs the lake.
type Masking struct {
	Key     mask.Secret
	Records atomic.Pointer[mask.RecordMasker]
}

// Masks returns the options for [mask.New].
func (r *Replica) Masks() (opts mask.Options) {
	if r.Masking == nil {
		return opts
	}
	if records := r.Masking.Records.Load(); records != nil {
		opts.Records = *records
	}
	opts.Key = r.Masking.Key
	return opts
}
