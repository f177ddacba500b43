// Package spare lends one commit's large slices to the next. New memory costs a page
// fault for every few rows, and brings the garbage collector round again.
package spare

import (
	"math/bits"
	"sync"
	"weak"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Pool holds slices of one type, by size. It holds them weakly, so they count against no budget.
// A sync.Pool would keep a copy for each core. The zero value is ready for use.
type Pool[T any] struct {
	mu      sync.Mutex
	classes map[int][]weak.Pointer[[]T]
}

// Bytes is the pool of byte slices.
var Bytes Pool[byte]

// roundUp keeps three binary digits of a size, which wastes less than a fifth.
func roundUp(n int) int {
	shift := max(bits.Len(uint(n))-3, 0)
	return (n + 1<<shift - 1) >> shift << shift
}

func (p *Pool[T]) take(size int) *[]T {
	p.mu.Lock()
	defer p.mu.Unlock()
	for free := p.classes[size]; len(free) > 0; {
		held := free[len(free)-1].Value()
		if free = free[:len(free)-1]; held != nil || len(free) == 0 {
			p.classes[size] = free
			return held
		}
	}
	return nil
}

func (p *Pool[T]) give(held *[]T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.classes == nil {
		p.classes = map[int][]weak.Pointer[[]T]{}
	}
	p.classes[len(*held)] = append(p.classes[len(*held)], weak.Make(held))
}

// Loan is slices that go back together. It is safe for concurrent use, and the zero value is ready.
type Loan struct {
	mu      sync.Mutex
	returns []func()
}

// Make is make([]T, n), valid until the loan is returned. A nil loan never is.
func (p *Pool[T]) Make(l *Loan, n int) []T {
	if l == nil || n == 0 {
		return make([]T, n)
	}
	held := p.take(roundUp(n))
	if held == nil {
		held = new(make([]T, roundUp(n)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.returns = append(l.returns, func() {
		clear((*held)[:n])
		p.give(held)
	})
	return (*held)[:n:n]
}

// RowBytes is Bytes.Make for a buffer that one row can make very large. Such a one lies on disk, and is not lent again.
func RowBytes(l *Loan, n int) []byte {
	if paging.IsLarge(n) {
		return paging.Make(n)
	}
	return Bytes.Make(l, n)
}

// Return zeroes the slices and gives them back.
func (l *Loan) Return() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, giveBack := range l.returns {
		giveBack()
	}
	l.returns = nil
}

// Reuse empties a buffer for its next use. It lets go of one that a large row has made grow,
// so that the many buffers which a row passes through do not each keep its size.
func Reuse[B ~[]byte](buffer B) B {
	const largest = 2 << 20
	if cap(buffer) > largest {
		return nil
	}
	return buffer[:0]
}
