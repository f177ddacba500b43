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
	// maxPause is the longest that a failing topic backs off. Each attempt reads a whole batch.
	maxPause = time.Minute
	// drainTime bounds a drain, and lastDrainTime the one before the exit.
	drainTime     = time.Minute
	lastDrainTime = 10 * time.Second
)

// retry is the state of a topic whose last drain failed.
type retry struct {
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

// drainDue drains the topics that are not backing off, and reports whether it left nothing behind.
func (s *Spool) drainDue(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	topics, err := s.topics(ctx)
	if err != nil {
		return false
	}
	waiting := len(topics)
	due := slices.DeleteFunc(topics, s.backingOff)
	_, err = s.drain(ctx, due, false)
	return err == nil && len(due) == waiting
}

func (s *Spool) backingOff(topic string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.retries[topic].until)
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
		delete(s.retries, topic)
		return
	}
	pauses := s.retries[topic].pauses
	if pauses == nil {
		pauses = doubling(interval/2, maxPause)
	}
	s.retries[topic] = retry{pauses: pauses, until: time.Now().Add(pauses.NextBackOff())}
}
