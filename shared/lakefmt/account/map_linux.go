package account

import (
	"os"
	"syscall"
)

// mapFile may reach past the end of the file. Those bytes can be read once they are written.
func mapFile(file *os.File, offset int64, size int) ([]byte, error) {
	return syscall.Mmap(int(file.Fd()), offset, size, syscall.PROT_READ, syscall.MAP_SHARED)
}

// writeMapped goes through the file, so that a full disk is an error and not a signal.
func writeMapped(file *os.File, offset int64, _, data []byte) error {
	_, err := file.WriteAt(data, offset)
	return err
}

// These fail only for an address that is not mapped.

func evictPages(mapping []byte) { _ = syscall.Madvise(mapping, syscall.MADV_DONTNEED) }

func unmap(mapping []byte) { _ = syscall.Munmap(mapping) }
