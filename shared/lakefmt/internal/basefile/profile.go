package basefile

import "github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"

// profile trades the speed of writing and of lookups against a file's size and the speed of scans.
// A lookup fetches a row group and decodes a block. All sizes count encoded rows.
type profile struct {
	codec                     columnar.Codec
	blockBytes, rowGroupBytes int
}

// maxBlockLength keeps a block of tiny rows small too, since each row also has its meta columns.
const maxBlockLength = 16 << 10

// light is for the files that a commit waits for, and dense for those that table services write. A dense
// block is a whole row group, because other engines set up Zstandard anew for each page.
//
//	                                    light   dense   dense in blocks of 350 rows
//	size against DuckDB's with zstd      2.5    1.22    1.45
//	DuckDB's time against its own file           1.3    4.2
//	ms to look up one key                        1.3    0.15
//	ms to look up 50 of 33,000 keys              6.3    4.2
//
// Size is that of all TPC-H tables at scale 0.1, from `go test -tags sql ./bench -run TPCH -v -tpch 0.1`.
// DuckDB reads every column of the bench's orders, and the lookups are BenchmarkLookup's.
var (
	light = profile{codec: columnar.Snappy, blockBytes: 32 << 10, rowGroupBytes: 512 << 10}
	dense = profile{codec: columnar.Zstd, blockBytes: 1 << 20, rowGroupBytes: 1 << 20}
)

func (p *profile) blockIsFull(rows, bytes int) bool {
	return bytes >= p.blockBytes || rows >= maxBlockLength
}
