// Package fanout does one job for each of many tables, so that those which hang hold up no other.
package fanout

import (
	"math/rand/v2"
	"sync"
	"time"
)

// patience is how long a job keeps others waiting for its place.
const patience = time.Second

// Each calls job for 0 to n-1, and returns once all calls have. It runs atOnce at a time, not counting those that
// have taken over a second. The order is random, so that a deadline does not always cut off the same ones.
func Each(n, atOnce int, job func(i int)) {
	var jobs sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for _, i := range rand.Perm(n) {
		places <- struct{}{}
		jobs.Go(func() {
			leave := sync.OnceFunc(func() { <-places })
			defer leave()
			defer time.AfterFunc(patience, leave).Stop()
			job(i)
		})
	}
	jobs.Wait()
}
