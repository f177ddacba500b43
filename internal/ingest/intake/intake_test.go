package intake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

const limit = 1 << 20

var errTooLarge = errors.New("too large")

// budget has the memory for one body of the largest size.
type budget struct{ memory *account.Memory }

func newBudget(t *testing.T) budget {
	memory := account.New(account.Options{Total: 4 * limit, Window: limit / 4})
	t.Cleanup(func() {
		if held := memory.Held(account.Receiving); held != 0 {
			t.Errorf("%d bytes stay held", held)
		}
	})
	return budget{memory}
}

func (b budget) read(ctx context.Context, source intake.Source) ([]byte, func(), error) {
	return intake.Limit{Bytes: limit, Passed: errTooLarge}.Read(account.With(ctx, b.memory.Open(account.Receiving)), source)
}

func numbers(size int) []byte {
	var text []byte
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendln(text, i/100)
	}
	return text[:size]
}

func expect(t *testing.T, b budget, source intake.Source, want []byte) {
	t.Helper()
	text, release, err := b.read(t.Context(), source)
	if err != nil {
		t.Error(err)
		return
	}
	defer release()
	if !bytes.Equal(text, want) {
		t.Errorf("the text has %d bytes, and differs from the %d that were sent", len(text), len(want))
	}
}

// slowReader gives 50,000 bytes after each pause.
type slowReader struct {
	io.Reader
	pause time.Duration
}

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(r.pause)
	return r.Reader.Read(p[:min(len(p), 50_000)])
}

func TestSlowClientsGetThroughAndHoldNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, text := newBudget(t), numbers(limit)
		var clients sync.WaitGroup
		for i := range 24 {
			clients.Go(func() {
				prompt, pause := []int{9, limit / 4, limit - 1}[i%3], []time.Duration{time.Second, time.Hour}[i/3%2]
				body := io.MultiReader(bytes.NewReader(text[:prompt]), slowReader{bytes.NewReader(text[prompt:]), pause})
				expect(t, budget, intake.Source{Reader: body, Length: int64(limit * (1 - i/12))}, text)
			})
		}
		for range 10 {
			synctest.Wait()
			start := time.Now()
			expect(t, budget, intake.Source{Reader: bytes.NewReader(text), Length: limit}, text)
			if waited := time.Since(start); waited > 0 {
				t.Errorf("a prompt client waits %v", waited)
			}
			time.Sleep(time.Second)
		}
		clients.Wait()
	})
}

func TestADiskThatFailsIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	synctest.Test(t, func(t *testing.T) {
		budget, text := newBudget(t), numbers(limit)
		_, _, err := budget.read(t.Context(), intake.Source{Reader: slowReader{bytes.NewReader(text), time.Second}, Length: limit})
		if err == nil || !strings.Contains(err.Error(), "TMPDIR") {
			t.Errorf("got %v", err)
		}
		expect(t, budget, intake.Source{Reader: bytes.NewReader(text), Length: limit}, text)
	})
}

// wideWindow compresses as a pipe would, with no size, and claims a window of 128 MiB.
func wideWindow(text []byte) []byte {
	var frame bytes.Buffer
	w, _ := zstd.NewWriter(&frame, zstd.WithEncoderConcurrency(1))
	_, _ = w.Write(text)
	_ = w.Flush()
	_ = w.Close()
	const descriptor, exponent = 5, 27 - 10
	frame.Bytes()[descriptor] = exponent << 3
	return frame.Bytes()
}

func TestZstdTakesNoMemoryForItsWindow(t *testing.T) {
	budget, text := newBudget(t), numbers(limit)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	for _, sent := range [][]byte{wideWindow(text), append(wideWindow(text[:10]), wideWindow(text[10:])...), wideWindow(utf16), utf16} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect(t, budget, intake.Source{Reader: bytes.NewReader(sent)}, text)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16*limit {
			t.Errorf("%d bytes of text take %d", limit, allocated)
		}
	}
	if _, _, err := budget.read(t.Context(), intake.Source{Reader: bytes.NewReader(wideWindow(numbers(limit + 1)))}); !errors.Is(err, errTooLarge) {
		t.Errorf("a byte past the limit gives %v", err)
	}
	whole := wideWindow(text)
	for _, size := range []int{4, 5, 6, 8, len(whole) / 2, len(whole) - 4, len(whole) - 1} {
		if _, _, err := budget.read(t.Context(), intake.Source{Reader: bytes.NewReader(whole[:size])}); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%d of %d bytes give %v", size, len(whole), err)
		}
	}
}
