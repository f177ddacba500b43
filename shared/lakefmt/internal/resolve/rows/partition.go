package rows

import (
	"bytes"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// level is a partition field, with the positions of its column and of that column's source.
type level struct {
	transform      lakefmt.Transform
	column, source int
}

// partition returns the partition of b.values. identity is its values, encoded.
func (b *Builder) partition(identity []byte) (found *placement.Partition, err error) {
	if b.lastPartition != nil && bytes.Equal(identity, b.lastIdentity) {
		return b.lastPartition, nil
	}
	if found = b.partitions[string(identity)]; found == nil {
		if found, err = b.spellPartition(); err != nil {
			return nil, err
		}
		b.partitions[string(identity)] = found
	}
	b.lastIdentity, b.lastPartition = append(b.lastIdentity[:0], identity...), found
	return found, nil
}

func sameText(t *schema.Type, v schema.Value, u *schema.Type, w schema.Value) bool {
	return w != nil && t.Kind != schema.List && bytes.Equal(t.AppendText(nil, v), u.AppendText(nil, w))
}

func (b *Builder) spellPartition() (_ *placement.Partition, err error) {
	var path []byte
	for _, l := range b.levels {
		if path, err = keys.AppendLevel(path, &b.schema.Columns[l.column], b.values[l.column]); err != nil {
			return nil, err
		}
	}
	return b.placer.Partition(string(path))
}
