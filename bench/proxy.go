package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// roundTrip is what the slow store adds to each request, as Amazon S3 does.
const roundTrip = 30 * time.Millisecond

// A slowStore is MinIO behind a proxy that delays every request.
type slowStore struct {
	bucket *testbed.MinIO
	proxy  *httptest.Server

	mu sync.Mutex
	// depth is the length of the longest chain of finished requests in which each began after the one before ended.
	depth int
}

func startSlowStore(dir string) (*slowStore, error) {
	bucket, err := testbed.StartMinIO(dir)
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(bucket.Endpoint)
	if err != nil {
		bucket.Kill()
		return nil, err
	}
	s := &slowStore{bucket: bucket}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	// MinIO may hang up on a PUT that it refuses. The replica retries, as it would without us.
	forward.ErrorLog = log.New(io.Discard, "", 0)
	s.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		depth := s.deepen(0) + 1
		time.Sleep(roundTrip)
		// The chain grows before the client can have its answer.
		each := *forward
		each.ModifyResponse = func(*http.Response) error { s.deepen(depth); return nil }
		each.ServeHTTP(w, r)
	}))
	return s, nil
}

// deepen raises the depth to at least a value, and returns it.
func (s *slowStore) deepen(depth int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.depth = max(s.depth, depth)
	return s.depth
}

// sequence returns how many round trips run made one after another.
func (s *slowStore) sequence(run func()) int {
	before := s.deepen(0)
	run()
	return s.deepen(0) - before
}

func (s *slowStore) env() []string { return append(s.bucket.Env(ours), "S3_ENDPOINT_URL="+s.proxy.URL) }

func (s *slowStore) stop() {
	s.bucket.Kill()
	s.proxy.Close()
}
