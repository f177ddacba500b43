package paging

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
)

// A very large row passes through a dozen buffers, which are shared and dropped in ways that only the garbage collector knows.
// So such a buffer is an object of Go's heap, with a file mapped over its pages until the collector finds it unused.

// largest is the size of the largest buffer that stays in memory, or zero for any.
var largest atomic.Int64

// Above has the functions of this package put buffers of over size bytes in the system's temporary folder.
// It is a setting of the whole process, and only for Linux. If that folder fails, a buffer stays in memory and a warning is logged.
func Above(size int64) {
	if runtime.GOOS == "linux" {
		largest.Store(size)
	}
}

// Grow is [slices.Grow] for a buffer that one row can make very large.
func Grow[B ~[]byte](b B, n int) B {
	if n <= cap(b)-len(b) {
		return b
	}
	return grow(b, n)
}

func grow(b []byte, n int) []byte {
	if size := len(b) + n; IsLarge(size) {
		// What is to spare takes small values that are appended in the usual way.
		if buffer := onDisk(size + max(size/8, len(b)/2)); buffer != nil {
			return Append(buffer[:0], b)
		}
	}
	return slices.Grow(b, n)
}

// IsLarge reports whether a buffer of a size goes to disk.
func IsLarge(size int) bool {
	most := largest.Load()
	return most > 0 && int64(size) > most
}

// Make returns so many zeros.
func Make(size int) []byte {
	if IsLarge(size) {
		if buffer := onDisk(size); buffer != nil {
			return buffer
		}
	}
	return make([]byte, size)
}

// Double doubles the capacity of a slice whose elements hold no pointers.
func Double[E any](s []E) []E {
	each, count := int(unsafe.Sizeof(s[0])), 2*cap(s)
	if IsLarge(count * each) {
		if buffer := onDisk(count * each); buffer != nil {
			Append(buffer[:0], unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*each))
			return unsafe.Slice((*E)(unsafe.Pointer(&buffer[0])), count)[:len(s)]
		}
	}
	return append(make([]E, 0, count), s...)
}

// Append is append for bytes that may be very large.
func Append[B ~[]byte](dst B, src []byte) B {
	if len(src) <= evictEvery && len(src) <= cap(dst)-len(dst) {
		return append(dst, src...)
	}
	return appendLarge(dst, src)
}

// appendLarge copies bit by bit, since the evictor cannot interrupt a copy.
func appendLarge(dst, src []byte) []byte {
	dst = Grow(dst, len(src))
	for bit := range Bits(src) {
		dst = append(dst, bit...)
	}
	return dst
}

// Clone is [bytes.Clone] for bytes that may be very large.
func Clone[B ~[]byte](b B) B { return Append(b[:0:0], b) }

// Concat is [slices.Concat] for bytes that may be very large.
func Concat(a, b []byte) []byte { return Append(Append(Make(len(a) + len(b))[:0], a), b) }

// onDisk returns zeros that lie in a file, or nil.
func onDisk(size int) []byte {
	buffer, err := mapOverHeap(size)
	if errors.Is(err, syscall.ENOSPC) {
		// Dead buffers keep their files until a collection, and a moment longer.
		runtime.GC()
		time.Sleep(idleTick)
		buffer, err = mapOverHeap(size)
	}
	if err != nil {
		slog.Warn("a very large row stays in memory, which may pass LAKE_MEMORY", "bytes", size, "error", tempfile.Explain(err))
	}
	return buffer
}

func mapOverHeap(size int) ([]byte, error) {
	file, err := tempfile.Create("", "cdclake-row-")
	if err != nil {
		return nil, err
	}
	defer tempfile.Discard(file)
	page := os.Getpagesize()
	length := (size + page - 1) / page * page
	exempt(int64(length))
	object := untouched(length + page)
	buffer := object[-regionOf(object).start&uintptr(page-1):][:length]
	r := regionOf(buffer)
	if err := r.overlay(file); err != nil {
		exempt(-int64(length))
		return nil, err
	}
	r.add()
	// One long step is about to fill it, during which the evictor may not get its turn.
	evict()
	enforceLimit()
	// A cleanup would not do, since it may run after the memory has gone to another object.
	runtime.SetFinalizer(&object[0], func(*byte) {
		r.remove()
		r.restore()
		exempt(-int64(length))
	})
	return buffer[:size:size], nil
}

// untouched allocates bytes without clearing them, which would bring every page into memory. Only a Builder does that.
func untouched(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), size)
}
