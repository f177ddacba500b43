package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/read/encode"
)

// formatFlags is --format and --raw.
type formatFlags struct {
	name    string
	raw     bool
	choices []string
}

// add offers a verb's own formats, which are JSON, and those of files.
func (f *formatFlags) add(cmd *cobra.Command, own ...string) {
	f.choices = encode.Choices(own...)
	cmd.Flags().StringVar(&f.name, "format", "", strings.Join(f.choices, ", "))
	cmd.Flags().BoolVar(&f.raw, "raw", false, "write CSV values exactly, with no apostrophe before what a spreadsheet would run")
	completeFlag(cmd, "format", f.choices...)
}

// fileFormat returns the format that the flags choose, or nil if it is not a file's.
func (c *console) fileFormat(f formatFlags) (*encode.Format, error) {
	if !slices.Contains(f.choices, cmp.Or(f.name, f.choices[0])) {
		return nil, fmt.Errorf("format is %.40q%s: use one of %s", f.name, nearmatch.Hint(f.name, f.choices), strings.Join(f.choices, ", "))
	}
	format, err := encode.Choose(f.name, f.raw)
	if format != nil && format.Name != encode.CSV && c.pretty {
		return nil, fmt.Errorf("%s is not text: send it to a file, as with > out.%s", format.Name, format.Extension)
	}
	return format, err
}
