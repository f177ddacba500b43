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
	minBlockBytes = 32 << 10
	maxBlockBytes = 96 << 10
)

// light is for the files that a commit waits for, and dense for those that table services write.
//
//	                                     light   dense
//	size against DuckDB's with zstd       2.5     1.45
//	ms to write 33,000 rows                13      36
//	ms to scan them                        17      22
//	ms to look up 30 scattered keys       1.4     2.6
//
// Size is that of all TPC-H tables at scale 0.1, from `go test -tags sql ./bench -run TPCH -v -tpch 0.1`.
// Times are the least CPU time of 15 or more runs on one core, for rows like those of bench/workload.
// A lookup in a dense file gets faster with smaller blocks, but blocks of 32 KiB, whatever
// their rows, raise the ratio to 1.57.
var (
	light = profile{codec: columnar.Snappy, rowGroupBytes: 512 << 10}
	dense = profile{codec: columnar.Zstd, blockRows: 350, rowGroupBytes: 1 << 20}
)

func (p *profile) blockIsFull(rows, bytes int) bool {
	return bytes >= maxBlockBytes || bytes >= minBlockBytes && rows >= p.blockRows
}
