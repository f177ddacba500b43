package account

import (
	"os"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Arena keeps bytes that one piece of work needs all at once, such as the rows of a commit. They lie in memory
// while the share can spare that, and then in a temporary file that is mapped for reading, so they are slices either way.
// Nobody may change them, or use them once the arena is closed. It is safe for concurrent use.
type Arena struct {
	share *Share
	loan  spare.Loan

	mu   sync.Mutex
	held int64
	// file is nil until the first spill. Its next bytes go to offset, where unused begins.
	file     *os.File
	offset   int64
	unused   []byte
	mappings [][]byte
	err      error
}

const (
	// An arena of up to smallArena, or a value of up to smallValue, is never worth a write to the disk.
	smallArena, smallValue   = 128 << 10, 128
	scrapBlock, largestBlock = 8 << 10, 256 << 10
	// segment is how much of the file one mapping covers, at least.
	segment = 64 << 20
)

// NewArena returns an empty arena. The caller closes it.
func NewArena(share *Share) *Arena { return &Arena{share: share} }

// Keeper copies values into an arena for one goroutine, and takes its lock only once for many.
// The zero value keeps them on the heap.
type Keeper struct {
	Arena *Arena
	// block takes any value, and scraps the small ones that come once no more blocks can be spared.
	block, scraps []byte
}

// Keep returns a copy of the parts, joined. If the disk fails the copy is on the heap, and [Arena.Err] says so.
func (k *Keeper) Keep(parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	into := k.room(size)
	if into == nil {
		return k.Arena.spill(parts, size)
	}
	start := len(*into)
	for _, part := range parts {
		*into = append(*into, part...)
	}
	return slices.Clip((*into)[start:])
}

// room returns a block that has space for a value, or nil if that must spill.
func (k *Keeper) room(size int) *[]byte {
	switch {
	case size <= cap(k.block)-len(k.block):
		return &k.block
	case size <= smallValue && size <= cap(k.scraps)-len(k.scraps):
		return &k.scraps
	}
	if block := k.Arena.block(max(size, min(4*cap(k.block)+1024, largestBlock)), false); block != nil {
		k.block = block
		return &k.block
	}
	if size > smallValue {
		return nil
	}
	k.scraps = k.Arena.block(scrapBlock, true)
	return &k.scraps
}

// block returns empty memory, or nil if it is not needed and cannot be spared.
func (a *Arena) block(size int, needed bool) []byte {
	if a == nil {
		return make([]byte, 0, size)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch bytes := int64(size); {
	case needed || a.held+bytes <= smallArena:
		a.share.Count(bytes)
	case a.file != nil || bytes > max(a.share.Window(), largestBlock) || !a.share.TryHold(bytes):
		return nil
	}
	a.held += int64(size)
	paging.Touch(size)
	if size == largestBlock {
		return spare.Bytes.Make(&a.loan, size)[:0]
	}
	return make([]byte, 0, size)
}

func (a *Arena) spill(parts [][]byte, size int) []byte {
	paging.Touch(size)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil && size > len(a.unused) {
		a.err = a.addSegment(size)
	}
	kept := a.unused
	for i := 0; a.err == nil && i < len(parts); i++ {
		a.err = paging.Write(a.file, a.offset, a.unused, parts[i])
		a.offset, a.unused = a.offset+int64(len(parts[i])), a.unused[len(parts[i]):]
	}
	if a.err != nil {
		return slices.Concat(parts...)
	}
	return kept[:size:size]
}

// addSegment leaves the rest of the last one as a hole in the file.
func (a *Arena) addSegment(size int) (err error) {
	if a.file == nil {
		if a.file, err = tempfile.Create(a.share.Scratch(), "cdclake-rows-"); err != nil {
			return err
		}
	}
	a.offset += int64(len(a.unused))
	if a.unused, err = paging.Map(a.file, a.offset, (size+segment-1)/segment*segment); err == nil {
		a.mappings = append(a.mappings, a.unused)
	}
	return err
}

// Map returns the first bytes of a file, of which there must be some. The caller may close the file, but not change it.
func (a *Arena) Map(file *os.File, size int64) ([]byte, error) {
	mapping, err := paging.Map(file, 0, int(size))
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mappings = append(a.mappings, mapping)
	return mapping, nil
}

// Err is the disk's first failure. Work that has one must end, since its bytes no longer keep to the account.
func (a *Arena) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return tempfile.Explain(a.err)
}

// Close frees the memory and the file. It must be the last call.
func (a *Arena) Close() {
	for _, mapping := range a.mappings {
		paging.Unmap(mapping)
	}
	if a.file != nil {
		tempfile.Discard(a.file)
	}
	a.loan.Return()
	a.share.Drop(a.held)
}
