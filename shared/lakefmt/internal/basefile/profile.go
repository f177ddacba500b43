package basefile

import "github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"

// profile trades the speed of writing and of lookups against a file's size.
// A lookup fetches a row group and decodes a block. All sizes count encoded rows.
type profile struct {
	codec columnar.Codec
	// blockRows is how many rows a block should have, as far as the limits on its size allow.
	// Each page has a header and code tables of its own, which fewer rows do not repay.
	blockRows     int
	rowGroupBytes int
}

const (
	minBlockBytes = 28 << 10
	maxBlockBytes = 96 << 10
)

var (
	// light is for the files that a commit waits for, and dense for those that table services write.
	light = profile{codec: columnar.Snappy, rowGroupBytes: 512 << 10}
	dense = profile{codec: columnar.Zstd, blockRows: 350, rowGroupBytes: 1 << 20}
)

func (p *profile) blockIsFull(rows, bytes int) bool {
	return bytes >= maxBlockBytes || bytes >= minBlockBytes && rows >= p.blockRows
}
