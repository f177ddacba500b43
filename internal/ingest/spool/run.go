package spool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cdclake/cdclake/internal/sleep"
)

const (
	interval = time.Second
	// maxPause is the longest that a failing topic rests. Each attempt reads a whole batch.
	maxPause = time.Minute
	// drainTime bounds a drain, and lastDrainTime the one before the exit.
	drainTime     = time.Minute
	lastDrainTime = 10 * time.Second
)

// setback is the state of a topic whose last drain failed.
type setback struct {
	pauses backoff.BackOff
	until  time.Time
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
		s.drainDue(context.WithoutCancel(ctx), lastDrainTime)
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
	pauses := s.setbacks[topic].pauses
	if pauses == nil {
		pauses = doubling(interval/2, maxPause)
	}
	s.setbacks[topic] = setback{pauses: pauses, until: time.Now().Add(pauses.NextBackOff())}
}
