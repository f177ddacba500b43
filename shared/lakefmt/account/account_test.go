package account

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// begin starts a Hold, and returns a function that reports whether it has been granted.
func begin(t *testing.T, s *Share, bytes int64) func() bool {
	done := make(chan struct{})
	go func() {
		if s.Hold(t.Context(), bytes) == nil {
			close(done)
		}
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}

func TestWorkWaitsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(Options{Total: 1000})
		first := m.Open(Reading)
		if !begin(t, first, 400)() {
			t.Fatal("an empty account made a reader wait")
		}
		second := m.Open(Reading)
		large, small := begin(t, second, 450), begin(t, m.Open(Reading), 60)
		if large() || small() {
			t.Fatal("readers passed half of the account, or one another")
		}
		if !begin(t, m.Open(Committing), 500)() {
			t.Fatal("a commit waited for readers")
		}
		first.Close()
		if !large() || small() {
			t.Fatal("the freed bytes did not go to the first in the queue alone")
		}
		second.Drop(10)
		if !small() || m.Held(Reading) != 500 {
			t.Fatalf("readers hold %d", m.Held(Reading))
		}
	})
}

func TestWhatIsLargerThanTheAccountGoesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(Options{Total: 1000})
		commit, huge := m.Open(Committing), m.Open(Receiving)
		commit.Count(300)
		granted := begin(t, huge, 5000)
		if granted() {
			t.Fatal("it did not wait for the commit")
		}
		commit.Close()
		if !granted() || begin(t, m.Open(Receiving), 1)() {
			t.Fatal("it did not go alone")
		}
		if !begin(t, m.Open(Committing), 700)() {
			t.Fatal("its own commit had to wait for it")
		}
	})
}

func TestNobodyWaitsForALastingShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(Options{Total: 1000})
		if !m.OpenLasting(Receiving).TryHold(250) || !begin(t, m.Open(Tending), 600)() {
			t.Fatal("a large task waits for a queue to go")
		}
	})
}

func TestOptionalBytesLeaveRoomAndAReservationIsKept(t *testing.T) {
	m := New(Options{Total: 1000})
	a, b := m.Open(Reading), m.Open(Reading)
	if err := b.Reserve(t.Context(), 100); err != nil {
		t.Fatal(err)
	}
	if !a.TryHold(150) || a.TryHold(1) {
		t.Error("optional bytes do not end at a quarter of the account")
	}
	if !b.TryHold(100) || b.TryHold(1) {
		t.Error("a reservation does not cover exactly its bytes")
	}
	b.Drop(100)
	if m.Held(Reading) != 250 {
		t.Errorf("readers hold %d", m.Held(Reading))
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(Options{Total: 1000})
		m.Open(Reading).Count(400)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		behind := make(chan func() bool, 1)
		time.AfterFunc(time.Millisecond, func() { behind <- begin(t, m.Open(Reading), 50) })
		if err := m.Open(Reading).Hold(ctx, 400); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		if granted := <-behind; !granted() || m.Held(Reading) != 450 {
			t.Errorf("readers hold %d", m.Held(Reading))
		}
	})
}

func TestCachesGiveWay(t *testing.T) {
	m := New(Options{Total: 1600})
	m.AddCache(func() { m.Cache(-m.Excess()) })
	m.Cache(900)
	commit := m.Open(Committing)
	for _, step := range []struct{ more, cached int64 }{{700, 900}, {300, 600}, {600, 100}} {
		if err := commit.Hold(t.Context(), step.more); err != nil || m.Cache(0) != step.cached {
			t.Errorf("beside %d bytes the cache has %d, not %d: %v", m.Held(Committing), m.Cache(0), step.cached, err)
		}
	}
}

// A deadlock fails the bubble. No stage may have more than one share that overdraws.
func TestNestedWorkAlwaysEnds(t *testing.T) {
	const total, largest, steps = 1000, 120, 3
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			m := New(Options{Total: total})
			var work func(ctx context.Context, rng *rand.Rand, from Stage)
			work = func(ctx context.Context, rng *rand.Rand, from Stage) {
				ctx, leave := m.Enter(ctx, from)
				defer leave()
				for range steps {
					if err := From(ctx).Hold(ctx, rng.Int64N(largest)); err != nil {
						t.Error(err)
					}
					time.Sleep(time.Duration(rng.IntN(10)))
				}
				if from < Publishing {
					work(ctx, rng, from+1+Stage(rng.IntN(int(Publishing-from))))
				}
			}
			var all sync.WaitGroup
			for i := range uint64(30) {
				rng := rand.New(rand.NewPCG(seed, i))
				all.Go(func() { work(t.Context(), rng, Stage(rng.IntN(int(Stages)))) })
			}
			all.Wait()
			if m.held.Load() != 0 || m.Peak() > total+int64(Stages)*steps*largest {
				t.Errorf("seed %d: %d bytes stay held, and the peak was %d", seed, m.held.Load(), m.Peak())
			}
		})
	}
}

func TestNobodyWaitsForAShareThatWaitsForOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(Options{Total: 1000})
		holder := m.Open(Tending)
		holder.Count(400)
		granted := begin(t, m.Open(Tending), 300)
		if granted() {
			t.Fatal("the services passed half of the account")
		}
		_ = holder.While(func() error {
			if !granted() {
				t.Error("the two wait for each other")
			}
			return nil
		})
	})
}
