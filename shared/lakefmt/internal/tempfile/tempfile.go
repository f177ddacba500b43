// Package tempfile makes files that last no longer than their process.
package tempfile

import (
	"fmt"
	"os"
)

// Create is os.CreateTemp. Where an open file can be removed it has no name, so a killed process leaves nothing behind.
func Create(folder, prefix string) (*os.File, error) {
	file, err := os.CreateTemp(folder, prefix)
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

// Discard closes a file, and removes it where Create could not.
func Discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

// Explain adds the remedy to the failure of such a file. It returns nil for nil.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spill to disk: %w: point TMPDIR at a folder with space, or raise LAKE_MEMORY", err)
}
