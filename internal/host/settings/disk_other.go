//go:build !linux

package settings

// freeDisk is zero where we cannot tell a disk from memory.
func freeDisk(string) int64 { return 0 }
