package settings

import "syscall"

// freeDisk returns the free bytes in a folder, or zero if we cannot write there, or that would take memory.
func freeDisk(folder string) int64 {
	const tmpfs, ramfs, writable = 0x01021994, 0x858458f6, 2
	var fs syscall.Statfs_t
	if syscall.Access(folder, writable) != nil || syscall.Statfs(folder, &fs) != nil || uint32(fs.Type) == tmpfs || uint32(fs.Type) == ramfs {
		return 0
	}
	return int64(fs.Bavail * uint64(fs.Bsize))
}
