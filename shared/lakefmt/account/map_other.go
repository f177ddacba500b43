//go:build !linux

package account

import (
	"errors"
	"io"
	"os"
)

// On other systems an arena's mappings are copies on the heap.

func mapFile(file *os.File, offset int64, size int) ([]byte, error) {
	mapping := make([]byte, size)
	if _, err := file.ReadAt(mapping, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return mapping, nil
}

func writeMapped(_ *os.File, _ int64, mapped, data []byte) error {
	copy(mapped, data)
	return nil
}

func evictPages([]byte) {}

func unmap([]byte) {}
