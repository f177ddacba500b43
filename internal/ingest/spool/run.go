package spool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/sleep"
)

const (
	interval = time.Second
	// maxPause is the longest that a failing topic rests. Each attempt reads a whole batch.
	maxPause = time.Minute
	// drainTime bounds a drain, and farewell the one at the end.
	drainTime = time.Minute
	farewell  = 10 * time.Second
)

// setback is the state of a topic whose last drain failed.
type setback struct {
	pause time.Duration
	until time.Time
}

// Run drains at its start, after every Put but at most once a second, and when ctx is done.
// With nothing to do it makes no request.
func (s *Spool) Run(ctx context.Context) {
	s.signal()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.wake:
			began := time.Now()
			if !s.drainDue(ctx, drainTime) {
				s.signal()
			}
			sleep.For(ctx, interval-time.Since(began))
		}
	}
	if len(s.wake) > 0 {
		s.drainDue(context.WithoutCancel(ctx), farewell)
	}
}

// drainDue drains the topics that are not resting, and reports whether it left nothing behind.
func (s *Spool) drainDue(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	topics, err := s.topics(ctx)
	if err != nil {
		return false
	}
	waiting := len(topics)
	due := slices.DeleteFunc(topics, s.resting)
	_, err = s.drain(ctx, due, false)
	return err == nil && len(due) == waiting
}

func (s *Spool) resting(topic string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.setbacks[topic].until)
}

// finished records the outcome of a batch, unless it says nothing about the topic.
func (s *Spool) finished(ctx context.Context, topic string, err error) {
	if err != nil && ctx.Err() != nil || errors.Is(err, errUnconfigured) {
		return
	}
	s.opts.Drained(topic, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.setbacks, topic)
		return
	}
	pause := min(max(2*s.setbacks[topic].pause, interval/2), maxPause)
	s.setbacks[topic] = setback{pause: pause, until: time.Now().Add(pause)}
}
