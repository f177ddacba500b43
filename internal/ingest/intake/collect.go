package intake

import (
	"os"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// A body is bytes, and what holds them.
type body struct {
	bytes   []byte
	release func()
}

// collector gathers a body of unknown length: in blocks, which are joined at the end, or else in a file.
type collector struct {
	share *account.Share

	// mu guards the rest, since a timer spills while the client is waited for.
	mu          sync.Mutex
	blocks      [][]byte
	loan        *spare.Loan
	total, held int64
	file        *os.File
	// err is the file's first.
	err error
}

// A block below minPooled is as cheap to allocate as to borrow.
const smallestBlock, minPooled, largestBlock = 64 << 10, 256 << 10, 4 << 20

// extend adds a block if the account can spare it, and otherwise moves to the file.
func (c *collector) extend(size int64) {
	switch {
	case !c.share.TryHold(size):
		c.spill()
		return
	case size < minPooled || len(c.blocks) > 0:
		c.blocks = append(c.blocks, make([]byte, 0, size))
	default:
		c.loan = new(spare.Loan)
		c.blocks = append(c.blocks, spare.Bytes.Make(c.loan, int(size))[:0])
	}
	c.held += size
}

func (c *collector) add(data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(data) > 0 && c.file == nil && c.err == nil {
		if len(c.blocks) == 0 || c.total == c.held {
			c.extend(min(max(c.total, smallestBlock), largestBlock))
			continue
		}
		last, n := &c.blocks[len(c.blocks)-1], min(int64(len(data)), c.held-c.total)
		*last, data, c.total = append(*last, data[:n]...), data[n:], c.total+n
	}
	if len(data) > 0 && c.err == nil {
		_, c.err = c.file.Write(data)
		c.total += int64(len(data))
	}
	return diskFailure(c.err)
}

// spill moves what has come to a file, and gives its memory back.
func (c *collector) spill() {
	if c.file != nil || c.err != nil {
		return
	}
	if c.file, c.err = os.CreateTemp(c.share.Scratch(), "cdclake-body-"); c.err == nil {
		_ = os.Remove(c.file.Name()) // Where an open file can be removed, not even a crash leaves it behind.
	}
	for i := 0; c.err == nil && i < len(c.blocks); i++ {
		_, c.err = c.file.Write(c.blocks[i])
	}
	c.dropBlocks()
}

func (c *collector) dropBlocks() {
	if c.loan != nil {
		// The answer need not wait while megabytes are zeroed, and nothing else uses them.
		go c.loan.Return()
	}
	c.share.Drop(c.held)
	c.blocks, c.loan, c.held = nil, nil, 0
}

// finish ends the collector. It passes on an error of the caller's, and then holds nothing.
func (c *collector) finish(err error) (body, error) {
	defer c.removeFile()
	if total := c.total; err == nil && len(c.blocks) > 1 {
		if c.share.TryHold(total) {
			defer c.dropBlocks()
			return body{slices.Concat(c.blocks...), func() { c.share.Drop(total) }}, nil
		}
		c.spill()
	}
	switch {
	case err != nil || c.err != nil || c.total == 0:
		c.dropBlocks()
		if err == nil {
			err = diskFailure(c.err)
		}
		return body{release: func() {}}, err
	case c.file == nil:
		return body{c.blocks[0], c.dropBlocks}, nil
	}
	arena := account.NewArena(c.share)
	bytes, err := arena.Map(c.file, c.total)
	return body{bytes, arena.Close}, diskFailure(err)
}

func (c *collector) removeFile() {
	if c.file != nil {
		_ = c.file.Close()
		_ = os.Remove(c.file.Name())
	}
}

func diskFailure(err error) error {
	if err == nil {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "the body had to wait on the disk, which failed (%v): send it again, or point TMPDIR at a folder with space", err)
}
