package intake

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// patience is how long a body that is still arriving may hold memory, or a place in the queue for it.
const patience = 2 * time.Second

// chunk is all that a client holds while it is waited for.
type chunk [64 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// arrival collects a body: in memory, and in a file once its patience or the memory has run out.
type arrival struct {
	// mu guards all, since the timer spills while the client is waited for.
	mu sync.Mutex
	*share
	blocks [][]byte
	total  int64
	file   *os.File
	// err is the file's first.
	err error
}

// receive returns a body as it was sent, counted in the share.
func (s *share) receive(ctx context.Context, source Source) ([]byte, error) {
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	data, err := framing.Fill(source.Reader, buffer[:0], len(buffer))
	if errors.Is(err, io.EOF) {
		if err := s.grow(ctx, int64(len(data))); err != nil {
			return nil, err
		}
		return append(s.borrow(int64(len(data))), data...), nil
	} else if err != nil {
		return nil, framing.Unreadable(err)
	}
	a := &arrival{share: s}
	defer a.removeFile()
	if err := a.collect(ctx, source, data); err != nil {
		return nil, err
	}
	if a.file == nil {
		return join(a.blocks, a.total), nil
	}
	if err := s.grow(ctx, a.total); err != nil {
		return nil, err
	}
	data = s.borrow(a.total)[:a.total]
	_, a.err = a.file.ReadAt(data, 0)
	return data, a.failure()
}

// collect reads the body that begins with a full buffer, into which it reads the rest.
func (a *arrival) collect(ctx context.Context, source Source, buffer []byte) (err error) {
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if size := max(source.Length, int64(len(buffer))); a.grow(patient, size) == nil {
		a.blocks = [][]byte{a.borrow(size)}
	} else {
		a.spill()
	}
	spilled := make(chan struct{})
	stop := context.AfterFunc(patient, func() {
		defer close(spilled)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.spill()
	})
	defer func() {
		if !stop() {
			<-spilled
		}
		if err == nil {
			err = a.failure()
		}
	}()
	most := a.most(buffer)
	for data, ended := buffer, error(nil); ; data, ended = framing.Fill(source.Reader, buffer[:0], len(buffer)) {
		if err := a.add(data, most); err != nil || errors.Is(ended, io.EOF) {
			return err
		} else if ended != nil {
			return framing.Unreadable(ended)
		}
	}
}

func (a *arrival) add(data []byte, most int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.total+int64(len(data)) > most {
		return a.tooLarge
	}
	for len(data) > 0 && len(a.blocks) > 0 {
		last := &a.blocks[len(a.blocks)-1]
		n := min(len(data), cap(*last)-len(*last))
		*last, data, a.total = append(*last, data[:n]...), data[n:], a.total+int64(n)
		if len(data) > 0 {
			a.extend()
		}
	}
	if len(data) > 0 && a.err == nil {
		_, a.err = a.file.Write(data)
		a.total += int64(len(data))
	}
	return a.failure()
}

// extend adds a block if there is memory for it at once. To wait for it while holding some could deadlock.
func (a *arrival) extend() {
	size := min(a.total, largestBlock)
	if !a.bytes.TryAcquire(size) {
		a.spill()
		return
	}
	a.size, a.blocks = a.size+size, append(a.blocks, make([]byte, 0, size))
}

// spill moves what has come to a file, and gives its memory back.
func (a *arrival) spill() {
	if a.file != nil || a.err != nil {
		return
	}
	if a.file, a.err = os.CreateTemp("", "cdclake-body-"); a.err == nil {
		_ = os.Remove(a.file.Name()) // Where an open file can be removed, not even a crash leaves it behind.
	}
	for i := 0; a.err == nil && i < len(a.blocks); i++ {
		_, a.err = a.file.Write(a.blocks[i])
	}
	a.blocks = nil
	a.release()
}

func (a *arrival) removeFile() {
	if a.file != nil {
		_ = a.file.Close()
		_ = os.Remove(a.file.Name())
	}
}

func (a *arrival) failure() error {
	if a.err == nil {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "the body had to wait on the disk, which failed (%v): send it again, or point TMPDIR at a folder with space", a.err)
}
