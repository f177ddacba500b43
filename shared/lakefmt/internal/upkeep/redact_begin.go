package upkeep

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/redact"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Erase begins an erasure, and deletes its rows.
func (sv *Services) Erase(ctx context.Context, erasure lakefmt.Erasure, w Writer) (lakefmt.Receipt, error) {
	id, err := sv.begin(ctx, func(head *state.State, first *state.Revision) (lakefmt.Audit, error) {
		list, err := redact.List(head, erasure, sv.table.Masks())
		if err == nil {
			first.List, err = sv.table.Blobs.UploadJSON(ctx, head.Version, list)
		}
		first.Keys, first.KeepRows, first.Derived = len(list), erasure.KeepRows, erasure.Derived
		first.KeyInFolderNames = slices.ContainsFunc(head.Config.PartitionColumns(), func(name string) bool { return slices.Contains(head.Config.Key, name) })
		for head.Secret == nil && len(first.Secret) < 32 {
			first.Secret = binary.LittleEndian.AppendUint64(first.Secret, sv.table.Random())
		}
		return lakefmt.Audit{Operation: "erase", Detail: fmt.Sprintf("keys: %d", len(list))}, err
	})
	if err != nil {
		return lakefmt.Receipt{}, err
	}
	r := sv.newRun(lakefmt.RunOptions{})
	_, err = r.perform(ctx, func(ctx context.Context, _ *state.State) error {
		return r.newRedacting(state.Redaction{Receipt: lakefmt.Receipt{ID: id}}, w).carryOn(ctx, lakefmt.Changing)
	})
	if err != nil {
		err = fmt.Errorf("erasure %s has begun, and the compactor goes on with it, but its rows may not be deleted yet: %w", id, err)
	}
	return sv.receipt(id), err
}

// MaskHistory begins a masking of history, unless one with the same masks is under way.
func (sv *Services) MaskHistory(ctx context.Context) (lakefmt.Receipt, error) {
	head, err := sv.table.Head(ctx)
	if err != nil {
		return lakefmt.Receipt{}, err
	}
	for _, r := range head.Redacting() {
		if r.Keys == 0 && maps.Equal(r.Masks, head.Config.Mask) {
			return r.Receipt, nil
		}
	}
	id, err := sv.begin(ctx, func(head *state.State, first *state.Revision) (lakefmt.Audit, error) {
		masks, err := mask.New(head, head.Config, sv.table.Masks())
		if masks == nil && err == nil {
			err = lakefmt.Errorf(lakefmt.ErrInvalid, "table %s has no masks: give it the setting mask first", head.Name())
		}
		first.Masks = head.Config.Mask
		return lakefmt.Audit{Operation: "mask-history", Detail: fmt.Sprintf("columns: %q", head.Config.Mask.Hidden())}, err
	})
	return sv.receipt(id), err
}

// begin commits a redaction's first revision, which fill completes.
func (sv *Services) begin(ctx context.Context, fill func(*state.State, *state.Revision) (lakefmt.Audit, error)) (lakefmt.Instant, error) {
	entry, err := sv.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
		if len(head.Redacting()) >= state.MaxRedactions {
			return nil, lakefmt.Errorf(lakefmt.ErrConflict, "table %s has %d erasures under way: let cdclake compact finish them, and give one many keys", head.Name(), state.MaxRedactions)
		}
		first := &state.Revision{}
		first.Stage = lakefmt.Changing
		audit, err := fill(head, first)
		return state.Audited{Body: first, Audit: audit}, err
	})
	if entry == nil {
		return 0, err
	}
	return entry.Instant, err
}

func (sv *Services) receipt(id lakefmt.Instant) lakefmt.Receipt {
	if r := sv.table.Journal.Known().Redaction(id); r != nil {
		return r.Receipt
	}
	return lakefmt.Receipt{}
}
