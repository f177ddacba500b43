package redact

import (
	"bytes"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// List returns an erasure's distinct record keys. The value of a masked key column is masked, as its events' are.
func List(s *state.State, erasure lakefmt.Erasure, opts mask.Options) (list []Key, _ error) {
	if n := len(erasure.Keys) + len(erasure.RecordKeys); n == 0 || n > lakefmt.MaxErasedKeys {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "an erasure takes from 1 to %d keys, and this has %d", lakefmt.MaxErasedKeys, n)
	}
	if s.Config.Keyless && len(erasure.Keys) > 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "table %s has no key to erase a row by: mask its personal columns, and run cdclake apply --rewrite", s.Name())
	}
	if rekeyed := s.Rekeyed(); max(s.Bounds.Layout, s.Forgotten()) < rekeyed && !erasure.EndOldHistory {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "table %s got a new key at %s, and a row's history before that cannot be found by it: "+
			"add --end-old-history, which removes all rows' history before then, savepoints included", s.Name(), rekeyed)
	}
	for _, texts := range erasure.Keys {
		texts = slices.Clone(texts)
		for i := range min(len(texts), len(s.Config.Key)) {
			if m := s.Config.Mask.Of(s.Config.Key[i]); m.GivesText() {
				masks, err := mask.New(s, s.Config, opts)
				if err != nil {
					return nil, err
				}
				texts[i] = string(masks.AppendText(nil, m, []byte(texts[i])))
			}
		}
		key, err := keys.Parse(s.Config, texts)
		if err != nil {
			return nil, err
		}
		list = append(list, Key{Record: key})
	}
	for _, key := range erasure.RecordKeys {
		list = append(list, Key{Record: key})
	}
	if slices.ContainsFunc(list, func(k Key) bool {
		return len(k.Record) == 0 || len(k.Record) > keys.MaxKey || k.Record[0] == keys.Reserved
	}) {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "one of the keys cannot be a row's, which is text of 1 to %d bytes", keys.MaxKey)
	}
	slices.SortFunc(list, func(a, b Key) int { return bytes.Compare(a.Record, b.Record) })
	return slices.CompactFunc(list, func(a, b Key) bool { return bytes.Equal(a.Record, b.Record) }), nil
}
