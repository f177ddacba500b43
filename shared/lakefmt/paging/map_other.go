//go:build !linux

package paging

import (
	"errors"
	"io"
	"os"
)

// On other systems a mapping is a copy on the heap, and a buffer stays there.

func mapFile(file *os.File, offset int64, size int) ([]byte, error) {
	mapping := make([]byte, size)
	if _, err := file.ReadAt(mapping, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return mapping, nil
}

// Write puts data at an offset of a file, where a part of its mapping starts.
func Write(_ *os.File, _ int64, part, data []byte) error {
	copy(part, data)
	return nil
}

func (region) overlay(*os.File) error { return errors.ErrUnsupported }

func (region) restore() {}

func (region) evict() {}

func unmap([]byte) {}
