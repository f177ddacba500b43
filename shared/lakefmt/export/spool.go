package export

import (
	"context"
	"io"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Spool holds a file whose length must be known before it is used: in memory while
// the account can spare that, and otherwise in a temporary file.
type Spool struct{ buffer *stream.Buffer }

// NewSpool returns an empty spool that draws on the context's share. The caller closes it.
func NewSpool(ctx context.Context) *Spool { return &Spool{stream.NewBuffer(ctx)} }

// Write implements [io.Writer]. Finish reports a failure.
func (s *Spool) Write(p []byte) (int, error) {
	s.buffer.Add(p)
	return len(p), nil
}

// Finish returns all that was written, which can be read until the spool is closed.
func (s *Spool) Finish() (*io.SectionReader, error) {
	if err := s.buffer.Finish(nil); err != nil {
		return nil, err
	}
	return io.NewSectionReader(s.buffer, 0, s.buffer.Size()), nil
}

// Close frees the memory or the file.
func (s *Spool) Close() { s.buffer.Close() }
