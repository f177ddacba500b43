package paging

import (
	"bytes"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const threshold = 64 << 10

// pageAbove ends by waiting for every buffer's file to go, so that each test also finds a leak.
func pageAbove(t *testing.T) {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	Above(threshold)
	t.Cleanup(func() {
		Above(0)
		awaitNoFiles(t)
	})
}

func awaitNoFiles(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); mappedFiles(t) > 0 || bytesOnDisk() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d files are still mapped", mappedFiles(t))
		}
		runtime.GC()
	}
}

func bytesOnDisk() int64 {
	limit.Lock()
	defer limit.Unlock()
	return limit.onDisk
}

// mappings returns what the system says of each mapped buffer.
func mappings(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(text), "cdclake-row-")[1:]
}

func mappedFiles(t *testing.T) int { return len(mappings(t)) }

func random(seed byte, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func TestALargeBufferLeavesMemoryAndKeepsItsBytes(t *testing.T) {
	pageAbove(t)
	want := random(1, 4<<20)
	small, large := Clone(want[:threshold]), Clone(want)
	runtime.GC()
	evict()
	all := mappings(t)
	if len(all) != 1 {
		t.Fatalf("%d files are mapped for one large buffer and a small one", len(all))
	}
	if _, after, _ := strings.Cut(all[0], "Rss:"); strings.Fields(after)[0] != "0" {
		t.Errorf("%s kB of an evicted buffer are resident", strings.Fields(after)[0])
	}
	if !bytes.Equal(large, want) || !bytes.Equal(small, want[:threshold]) {
		t.Error("the bytes have changed")
	}
}

func TestAPartOfABufferKeepsItsFile(t *testing.T) {
	pageAbove(t)
	want := random(2, 1<<20)
	tail := Clone(want)[len(want)-10:]
	for range 3 {
		runtime.GC()
		evict()
	}
	if mappedFiles(t) != 1 || !bytes.Equal(tail, want[len(want)-10:]) {
		t.Errorf("with %d files mapped, the tail is %x", mappedFiles(t), tail)
	}
}

// Plain objects take the addresses of dead buffers. An eviction that still reached those would zero them.
func TestBuffersAndPlainObjectsShareTheHeap(t *testing.T) {
	pageAbove(t)
	source := random(3, 8*threshold)
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		workers.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			var paged, plain [4][]byte
			for range 300 {
				i, more := r.IntN(len(paged)), source[r.IntN(len(source)):]
				switch r.IntN(4) {
				case 0:
					paged[i], plain[i] = Make(len(more)), make([]byte, len(more))
				case 1:
					paged[i], plain[i] = Clone(more), bytes.Clone(more)
				case 2:
					paged[i], plain[i] = Append(paged[i], more), append(plain[i], more...)
				default:
					runtime.GC()
				}
				if !slices.EqualFunc(paged[:], plain[:], bytes.Equal) {
					t.Errorf("seed %d: a buffer differs from its plain copy", seed)
					return
				}
			}
		})
	}
	workers.Wait()
}

func TestDoubleKeepsTheElements(t *testing.T) {
	pageAbove(t)
	got := make([][3]int32, 0, 1)
	for i := range int32(threshold) {
		if len(got) == cap(got) {
			got = Double(got)
		}
		got = append(got, [3]int32{i, -i, 1})
	}
	if mappedFiles(t) == 0 {
		t.Error("no file is mapped")
	}
	for i := range int32(threshold) {
		if got[i] != [3]int32{i, -i, 1} {
			t.Fatalf("element %d is %v", i, got[i])
		}
	}
}

func TestABufferStaysInMemoryWithAWarningIfTheFolderFails(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	pageAbove(t)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	want := random(4, 1<<20)
	if got := Clone(want); !bytes.Equal(got, want) || mappedFiles(t) > 0 {
		t.Errorf("the copy has %d bytes, and %d files are mapped", len(got), mappedFiles(t))
	}
	if !strings.Contains(logged.String(), "point TMPDIR at") {
		t.Errorf("the log has %q", &logged)
	}
}

func TestTheCollectorsLimitRisesWhileBuffersAreOnDisk(t *testing.T) {
	const own = 48 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(own))
	pageAbove(t)
	buffer := Make(own)
	repay := Lend(own / 4)
	repay()
	if now := debug.SetMemoryLimit(-1); now <= own || now >= 2*own {
		t.Errorf("beside a buffer as large as the limit of %d, that is %d", own, now)
	}
	runtime.KeepAlive(buffer)
	awaitNoFiles(t)
	if now := debug.SetMemoryLimit(-1); now != own {
		t.Errorf("afterwards the limit is %d, not %d", now, own)
	}
}
