package table

import (
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
)

// Masking is what a process brings to the masks of its tables. All but the key are set later, by a pipeline that needs the lake.
type Masking struct {
	Key     mask.Secret
	Wanted  atomic.Pointer[func(table string, config *lakefmt.Config) lakefmt.Masks]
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

// WantedMasks returns the masks that the process's own settings give the table.
func (t *Table) WantedMasks(config *lakefmt.Config) lakefmt.Masks {
	if t.Masking == nil || t.Masking.Wanted.Load() == nil {
		return nil
	}
	return (*t.Masking.Wanted.Load())(t.Name, config)
}
