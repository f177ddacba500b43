package resolve

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// The index keeps an erased key's positions under a keyed hash of it, its seal. Its events are judged by
// those, and recorded there, until one gives the key a row again. So the key itself is never stored anew.

// checkRedaction keeps a stalled run from deleting a row that has been inserted since.
func (r *resolver) checkRedaction(id lakefmt.Instant) error {
	if redaction := r.state.Redaction(id); redaction == nil || redaction.Stage != lakefmt.Changing {
		return lakefmt.Errorf(lakefmt.ErrStale, "another run has changed the rows of redaction %s", id)
	}
	return nil
}

// redaction returns the one whose commit this is, or nil.
func (r *resolver) redaction() *state.Redaction {
	if m := r.requests[0].Removal; m != nil {
		return r.state.Redaction(m.Redaction)
	}
	return nil
}

func (r *resolver) erases() bool { return r.redaction() != nil && r.redaction().Keys > 0 }

func (r *resolver) masksPresent() bool { return r.redaction() != nil && r.redaction().Keys == 0 }

// loadSeals gives the erased ones among some keys the states of their seals.
func (r *resolver) loadSeals(ctx context.Context, added []*keyState) error {
	if r.state.Secret == nil {
		return nil
	}
	sealer, owners := keys.NewSealer(r.state.Secret), map[*index.Item]*keyState{}
	var probes []*index.Item
	for _, s := range added {
		if s.Key[0] != keys.Reserved && (s.Touched == 0 || s.Flags&index.Erased != 0 || r.erases()) {
			seal := sealer.Seal(s.Key)
			probe := &index.Item{Key: seal, Hash: index.Hash(seal)}
			probes, owners[probe] = append(probes, probe), s
		}
	}
	index.Sort(probes)
	found, err := index.Lookup(ctx, r.table.Blobs, r.state.Runs, probes)
	if err != nil || !found && !r.erases() {
		return err
	}
	for _, probe := range probes {
		s := owners[probe]
		if probe.Touched != 0 && (s.Touched == 0 || s.Flags&index.Erased != 0) {
			s.State, s.Previous = probe.State, 0
		}
		if probe.Touched != 0 || r.erases() {
			s.seal = r.keys.get(probe.Key, probe.Hash)
		}
	}
	return r.loadKeys(ctx)
}

func (r *resolver) redact(e *event) error {
	if r.erases() {
		return r.erase(e)
	}
	return r.maskPresent(e)
}

// erase deletes a key's row, and its events that wait. The positions stay, so that all of them count as applied.
func (r *resolver) erase(e *event) error {
	s := e.state
	if s.Flags&index.Erased != 0 && len(s.blocked) == 0 {
		return nil
	}
	for _, waiting := range s.blocked {
		r.judge.Record(&waiting.Event, replay.New)
	}
	s.blocked, r.waiting = nil, r.waiting-len(s.blocked)
	s.erasedNow = true
	if row, group := s.Row, s.group; group != nil {
		if err := r.change(e, s, nil, nil); err != nil {
			return err
		}
		if r.redaction().KeepRows {
			s.Previous = 0 // The row's history begins here.
			return r.change(e, s, row, group)
		}
	}
	// The key's own item hides its older ones, until the erasure removes them all.
	s.Flags, s.Touched = s.Flags&^(index.Buried|index.AfterDelete)|index.Erased, index.Now
	return nil
}

// maskPresent updates a row that the table's masks would change.
func (r *resolver) maskPresent(e *event) error {
	s := e.state
	if s.group == nil {
		return nil
	}
	masked, err := r.maskStored(s.Row)
	if err != nil || bytes.Equal(masked, s.Row) {
		return err
	}
	to := s.group
	if r.leavesCell(s, masked) {
		if to, err = r.placer.GroupFor(to.Partition); err != nil {
			return err
		}
	}
	return r.change(e, s, masked, to)
}

// seal moves what the commit has recorded of erased keys to their seals.
func (r *resolver) seal() {
	for i := 0; r.state.Secret != nil && i < len(r.keys.all); i++ {
		s := r.keys.all[i]
		switch {
		case s.seal == nil:
		case s.erasedNow:
			s.seal.State = s.State
			s.seal.Flags, s.seal.Group, s.seal.Changed = s.Flags|index.Erased, 0, index.Now
		case s.Flags&index.Erased != 0 && s.Touched == index.Now:
			s.seal.State, s.Touched = s.State, 0
		}
	}
}
