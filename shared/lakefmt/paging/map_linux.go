package paging

import (
	"errors"
	"os"
	"syscall"
)

func mapFile(file *os.File, offset int64, size int) ([]byte, error) {
	return syscall.Mmap(int(file.Fd()), offset, size, syscall.PROT_READ, syscall.MAP_SHARED)
}

// Write puts data at an offset of a file, where a part of its mapping starts.
// It goes through the file, so that a full disk is an error and not a signal.
func Write(file *os.File, offset int64, _, data []byte) error {
	_, err := file.WriteAt(data, offset)
	return err
}

// overlay maps an empty file in place of the region. It takes the file's space first, since a write to a mapping has no way to fail.
func (r region) overlay(file *os.File) error {
	err := syscall.Fallocate(int(file.Fd()), 0, 0, int64(r.size))
	if err != nil && !errors.Is(err, syscall.ENOSPC) {
		err = writeZeros(file, int64(r.size)) // Not every file system has that call.
	}
	if err != nil {
		return err
	}
	err = r.replace(syscall.MAP_SHARED, file.Fd())
	if err != nil {
		r.restore() // The failure may have left a hole.
	}
	return err
}

func writeZeros(file *os.File, size int64) (err error) {
	zeros := make([]byte, evictEvery)
	for ; size > 0 && err == nil; size -= evictEvery {
		_, err = file.Write(zeros[:min(size, evictEvery)])
	}
	return err
}

// restore makes the region plain memory again. The heap would be unsound without it.
func (r region) restore() {
	if err := r.replace(syscall.MAP_PRIVATE|syscall.MAP_ANON, ^uintptr(0)); err != nil {
		panic("paging: restore memory: " + err.Error())
	}
}

func (r region) replace(flags, fd uintptr) error {
	_, _, errno := syscall.Syscall6(syscall.SYS_MMAP, r.start, r.size, syscall.PROT_READ|syscall.PROT_WRITE, flags|syscall.MAP_FIXED, fd, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// These fail only for an address that is not mapped.

func (r region) evict() {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, r.start, r.size, syscall.MADV_DONTNEED)
}

func unmap(mapping []byte) { _ = syscall.Munmap(mapping) }
