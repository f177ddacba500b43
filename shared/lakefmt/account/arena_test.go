package account_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

func TestArenaKeepsValuesWithinAnyAccount(t *testing.T) {
	source := make([]byte, 70<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source[:8<<20])
	for _, total := range []int64{0, 4 << 20, 1 << 30} {
		memory := account.New(account.Options{Total: total, Window: total / 16, Scratch: t.TempDir()})
		arena := account.NewArena(memory.Open(account.Committing))
		var keepers sync.WaitGroup
		for seed := range uint64(3) {
			keepers.Go(func() {
				keeper, rng := account.Keeper{Arena: arena}, rand.New(rand.NewPCG(seed, 0))
				var want, kept [][]byte
				for i := range 300 {
					value := source[rng.IntN(1<<20):][:rng.IntN(1<<rng.IntN(20))]
					if seed == 0 && i == 150 {
						value = source // It is longer than one mapping.
					}
					want, kept = append(want, value), append(kept, keeper.Keep(value[:len(value)/3], value[len(value)/3:]))
				}
				for i := range want {
					if !bytes.Equal(kept[i], want[i]) {
						t.Errorf("of %d bytes: value %d differs", total, i)
					}
				}
			})
		}
		keepers.Wait()
		if peak := memory.Peak(); peak == 0 || peak > total/2+256<<10 || arena.Err() != nil {
			t.Errorf("of %d bytes: it held %d, with error %v", total, peak, arena.Err())
		}
		arena.Close()
		if held := memory.Held(account.Committing); held != 0 {
			t.Errorf("of %d bytes: %d stay held", total, held)
		}
	}
}

func TestArenaNamesADiskThatFails(t *testing.T) {
	arena := account.NewArena(account.New(account.Options{Scratch: t.TempDir() + "/missing"}).Open(account.Committing))
	defer arena.Close()
	keeper, value := account.Keeper{Arena: arena}, bytes.Repeat([]byte("v"), 1<<20)
	if kept := keeper.Keep(value); !bytes.Equal(kept, value) || arena.Err() == nil || !strings.Contains(arena.Err().Error(), "TMPDIR") {
		t.Errorf("got %d bytes and %v", len(kept), arena.Err())
	}
}
