package stream

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// within returns a context that draws on an account of its own, of which nothing may stay held.
func within(t *testing.T, window int64, scratch string) (context.Context, *account.Memory) {
	memory := account.New(account.Options{Total: 1 << 30, Window: window, Scratch: scratch})
	t.Cleanup(func() {
		if held := memory.Held(account.Reading); held != 0 {
			t.Errorf("%d bytes stay held", held)
		}
	})
	return account.With(t.Context(), memory.Open(account.Reading)), memory
}

func TestBufferGivesBackItsBytesAtAnyWindow(t *testing.T) {
	for _, window := range []int64{0, 700, 1 << 20} {
		ctx, memory := within(t, window, t.TempDir())
		b, want, rng := NewBuffer(ctx), []byte("head"), rand.NewChaCha8([32]byte{})
		for size := range 60 {
			part := make([]byte, size)
			_, _ = rng.Read(part)
			want = append(want, part...)
			b.Adopt(bytes.Clone(part[:size/2]))
			b.Add(part[size/2:])
			clear(part)
		}
		if err := b.Finish([]byte("head")); err != nil {
			t.Fatal(err)
		}
		if err := iotest.TestReader(io.NewSectionReader(b, 0, b.Size()), want); err != nil || memory.Peak() > window {
			t.Errorf("window %d: %v, with a peak of %d", window, err, memory.Peak())
		}
		b.Close()
	}
}

func TestBufferNamesTheRemedyWhenItCannotSpill(t *testing.T) {
	ctx, _ := within(t, 1, t.TempDir()+"/missing")
	b := NewBuffer(ctx)
	defer b.Close()
	b.Add([]byte("too long"))
	if err := b.Finish(nil); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
