package connect_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/sleep"
	"github.com/cdclake/cdclake/internal/source/connect"
)

func TestBusyTopicsShareTheRateFairly(t *testing.T) {
	simulate(t, func(p *paced) {
		p.start()
		p.keepBusy(20*time.Second, p.config.Topics...)
		p.expectCount(78, 80)
		for _, topic := range p.config.Topics {
			p.expectCount(3, 4, topic)
		}
	})
}

func TestARateOfZeroIsNoLimit(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate = 0
		p.start()
		p.produce(p.config.Topics...)
		time.Sleep(p.config.BatchWait)
		p.expectCount(20, 20)
	})
}

func TestTheOldestBatchGoesFirst(t *testing.T) {
	simulate(t, func(p *paced) {
		p.start()
		want := []string{"t7", "t3", "t9", "t1", "t5"}
		p.produce(want...)
		p.produce("t5", "t5", "t1")
		time.Sleep(2 * time.Second)
		var got []string
		for _, batch := range p.batches() {
			got = append(got, batch.topic)
		}
		if !slices.Equal(got, want) {
			p.Errorf("the order was %v, want %v", got, want)
		}
	})
}

func TestAQuietTopicWaitsOnlyForItsBatch(t *testing.T) {
	simulate(t, func(p *paced) {
		p.start()
		for range 3 {
			p.produce("t0")
			time.Sleep(time.Second)
		}
		p.expectCount(3, 3)
		for _, batch := range p.batches() {
			if batch.waited != p.config.BatchWait {
				p.Errorf("a record waited %v", batch.waited)
			}
		}
	})
}

func TestAFullBatchGoesRegardless(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate, p.config.BatchRecords = 0.1, 50
		p.start()
		p.keepBusy(5*time.Second, "t0")
		p.expectCount(10, 11)
	})
}

func TestNoBatchWaitsMoreThan30sForItsTurn(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate = 0.001
		p.start()
		p.produce("t0", "t1", "t2")
		time.Sleep(29 * time.Second)
		p.expectCount(1, 1)
		time.Sleep(time.Second)
		p.expectCount(3, 3)
	})
}

func TestALongerBatchWaitStillHolds(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.BatchWait = time.Minute
		p.start()
		p.produce("t0")
		time.Sleep(59 * time.Second)
		p.expectCount(0, 0)
		time.Sleep(time.Second)
		p.expectCount(1, 1)
	})
}

func TestATableThatPublishesAtOnceGoesRegardless(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate = 1
		p.answer = func(_ context.Context, topic string) (connect.Receipt, error) {
			return connect.Receipt{Commits: 1, Immediate: topic == "t0"}, nil
		}
		p.start()
		p.keepBusy(10*time.Second, "t0", "t1")
		p.expectCount(44, 50, "t0")
		p.expectCount(9, 9, "t1")
	})
}

func TestABatchForSeveralTablesTakesATurnForEach(t *testing.T) {
	simulate(t, func(p *paced) {
		p.answer = func(context.Context, string) (connect.Receipt, error) { return connect.Receipt{Commits: 4}, nil }
		p.start()
		p.keepBusy(10*time.Second, "t0")
		p.expectCount(10, 10)
	})
}

// The failing topics hold the oldest records, and between them fill the buffer.
func TestFailingTopicsNeitherTakeTurnsNorLiftTheRate(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate, p.config.Buffer = 2, 400_000
		healthy, failing := p.config.Topics[:2], p.config.Topics[2:]
		p.answer = func(_ context.Context, topic string) (connect.Receipt, error) {
			if slices.Contains(failing, topic) {
				return connect.Receipt{}, errors.New("down")
			}
			return connect.Receipt{}, nil
		}
		p.start()
		p.keepBusy(30*time.Second, failing...)
		for range 100 {
			p.produce(healthy...)
			time.Sleep(80 * time.Millisecond)
		}
		p.expectCount(19, 20)
	})
}

func TestShutdownSendsWhatWaitsForItsTurn(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate = 0.1
		stop := p.start()
		p.produce(p.config.Topics...)
		stop()
		if took := time.Since(p.began); took > time.Second {
			p.Errorf("stopping took %v", took)
		}
		p.expectCount(20, 20)
		p.config.CommitRate = 0
		p.start()
		p.expectCount(20, 20) // the offsets were committed
	})
}

func TestShutdownGivesUpOnASinkThatHangs(t *testing.T) {
	simulate(t, func(p *paced) {
		p.answer = func(ctx context.Context, _ string) (connect.Receipt, error) {
			sleep.For(ctx, time.Hour)
			return connect.Receipt{}, ctx.Err()
		}
		stop := p.start()
		p.produce(p.config.Topics...)
		stop()
		if took := time.Since(p.began); took > 11*time.Second {
			p.Errorf("stopping took %v", took)
		}
		p.answer, p.config.CommitRate = nil, 0
		p.start()
		p.expectCount(20, 20)
	})
}

func TestARebalanceHandsOverWhatWaitsForItsTurn(t *testing.T) {
	simulate(t, func(p *paced) {
		p.config.CommitRate = 1
		p.start()
		p.produce(p.config.Topics...)
		p.start()
		time.Sleep(10 * time.Second)
		for _, topic := range p.config.Topics {
			p.expectCount(1, 1, topic)
		}
	})
}
