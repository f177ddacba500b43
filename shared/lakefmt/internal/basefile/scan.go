package basefile

import (
	"bytes"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Scan streams a whole file's rows with keys above after, encoded by s, the schema that wrote it.
// Unless columns is nil, those not marked in it come back null. A record is valid until the next.
// A scan from the start to the end checks every byte of the file.
func Scan(data []byte, s *schema.Schema, after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return func(yield func(*groupfile.Record, error) bool) {
		if err := scan(data, s, after, columns, yield); err != nil {
			yield(nil, err)
		}
	}
}

func scan(data []byte, s *schema.Schema, after []byte, columns []bool, yield func(*groupfile.Record, error) bool) error {
	x, err := decodeIndex(data, s)
	if err != nil {
		return err
	}
	if x.footerAt > int64(len(data)) || checksum(data[x.footerAt:]) != x.footerSum {
		return errDamaged
	}
	r := newBlockReader(x, columns)
	defer r.release()
	g, b := x.locate(after)
	for g = max(g, 0); g < len(x.groups); g, b = g+1, 0 {
		group := data[x.groups[g].offset:][:x.groups[g].size]
		if err := x.groups[g].check(group); err != nil {
			return err
		}
		for ; b < len(x.groups[g].blocks); b, after = b+1, nil {
			r.open(&x.groups[g], group, b)
			for r.next() {
				if after != nil && bytes.Compare(r.record.Key, after) <= 0 {
					continue
				}
				if record, err := r.read(); err != nil || !yield(record, nil) {
					return err
				}
			}
		}
	}
	return nil
}
