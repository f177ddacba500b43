package rows

import (
	"bytes"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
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

func (b *Builder) spellPartition() (*placement.Partition, error) {
	var path []byte
	for i, l := range b.levels {
		if i > 0 {
			path = append(path, '/')
		}
		var text []byte
		column, start := &b.schema.Columns[l.column], len(path)
		if v := b.values[l.column]; v != nil {
			text = column.Type.AppendText(nil, v)
		}
		if !utf8.Valid(text) {
			return nil, fmt.Errorf("column %q names a partition folder, and its value is not UTF-8: correct the value", column.Name)
		}
		path = groupfile.AppendPartitionLevel(path, column.Field, text)
		if len(path)-start > keys.MaxFolder {
			return nil, fmt.Errorf("column %q would name a partition folder of over %d bytes: partition by shorter values", column.Name, keys.MaxFolder)
		}
	}
	return b.placer.Partition(string(path))
}

// derive appends a transform of a date or timestamp. An infinite one gives null, like a null.
func derive(dst schema.Row, transform lakefmt.Transform, source schema.Kind, v schema.Value) schema.Row {
	const secondsPerDay = 24 * 60 * 60
	if v == nil {
		return dst.AppendNull(schema.String)
	}
	var t time.Time
	switch n := v.Int(); {
	case source == schema.Date && n != schema.DateInfinity && n != schema.DateNegativeInfinity:
		t = time.Unix(n*secondsPerDay, 0).UTC()
	case source == schema.Timestamp && n != schema.TimestampInfinity && n != schema.TimestampNegativeInfinity:
		t = time.UnixMicro(n).UTC()
	default:
		return dst.AppendNull(schema.String)
	}
	var text [24]byte
	switch transform {
	case lakefmt.Year:
		return dst.AppendInt(int64(t.Year()))
	case lakefmt.Month:
		return dst.AppendBytes(t.AppendFormat(text[:0], "2006-01"))
	case lakefmt.Hour:
		return dst.AppendBytes(t.AppendFormat(text[:0], "2006-01-02-15"))
	default:
		seconds := t.Unix()
		return dst.AppendInt((seconds - (seconds%secondsPerDay+secondsPerDay)%secondsPerDay) / secondsPerDay)
	}
}
