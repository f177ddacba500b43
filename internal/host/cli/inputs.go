package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/source/tabular"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
)

const standardInput, standardInputName = "-", "standard input"

// input is a file or a pipe to ingest.
type input struct {
	// File's Form is empty for JSON, and its Content nil for a pipe.
	ingest.File
	reader io.Reader
}

// inputs is all that one command ingests.
type inputs struct {
	all     []input
	closers []func()
}

func csvFlags(cmd *cobra.Command, o *tabular.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Delimiter, "delimiter", "", "CSV: the character between cells, or tab (default: what the file shows)")
	flags.StringVar(&o.Decimal, "decimal", "", "CSV: the decimal mark, . or , (default: what the file shows)")
	flags.StringVar(&o.Dates, "dates", "", "CSV: dmy or mdy, for dates such as 01/02/2026 (default: what the file shows)")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "CSV: the line of the column names (default: what the file shows)")
	flags.StringArrayVar(&o.Nulls, "null", nil, "CSV: a text that means null, such as NA; may be repeated")
	flags.BoolVar(&o.Raw, "raw", false, "CSV: keep the apostrophe that an export puts before a formula")
	completeFlag(cmd, "dates", "dmy", "mdy")
}

// open opens all inputs and tells their forms, so that a mistyped name stops the command before it has written.
func (s *inputs) open(ctx context.Context, stdin io.Reader, names []string, namedForm string) error {
	for _, name := range names {
		in := input{ingest.File{Name: standardInputName}, stdin}
		if name != standardInput {
			file, err := openInput(name)
			if err != nil {
				return err
			}
			s.closers = append(s.closers, func() { _ = file.Close() })
			in = input{ingest.File{Name: name}, file}
		}
		start, err := in.peek(ctx)
		if err == nil {
			in.Form, err = tabular.FormOf(namedForm, start, name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
		s.all = append(s.all, in)
		if first := s.all[0]; (first.Form == "") != (in.Form == "") {
			return fmt.Errorf("of %s and %s, one is JSON and the other CSV or Parquet: ingest them with separate commands", first.Name, in.Name)
		}
	}
	return nil
}

func (s *inputs) close() {
	for _, closer := range s.closers {
		closer()
	}
}

func openInput(name string) (*os.File, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder: name the files in it", name)
	}
	return os.Open(name)
}

// peek returns an input's first bytes. Of a pipe it takes what comes at once, since the rest may be slow.
func (in *input) peek(ctx context.Context) (start []byte, err error) {
	if in.Content = sectionOf(in.reader); in.Content != nil {
		return io.ReadAll(io.NewSectionReader(in.Content, 0, tabular.SampleSize))
	}
	buffered := bufio.NewReaderSize(in.reader, tabular.SampleSize)
	in.reader = buffered
	const magicSize = 8
	err = unlessInterrupted(ctx, func() error {
		_, err := buffered.Peek(magicSize)
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return buffered.Peek(buffered.Buffered())
}

// sectionOf returns what is left of a regular file, or nil.
func sectionOf(r io.Reader) *io.SectionReader {
	file, ok := r.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return io.NewSectionReader(file, offset, info.Size()-offset)
}

// unlessInterrupted runs a read that nothing can cancel. If ctx ends first the read goes on, until the process exits.
func unlessInterrupted(ctx context.Context, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// files returns the inputs as files that can be read again, for which a pipe is spooled.
func (s *inputs) files(ctx context.Context) ([]ingest.File, error) {
	files := make([]ingest.File, len(s.all))
	for i, in := range s.all {
		if in.Content == nil {
			spool := export.NewSpool(ctx)
			err := unlessInterrupted(ctx, func() (err error) {
				if _, err = io.Copy(spool, in.reader); err == nil {
					in.Content, err = spool.Finish()
				}
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.all[i].Name, err)
			}
			s.closers = append(s.closers, spool.Close)
		}
		files[i] = in.File
	}
	return files, nil
}
