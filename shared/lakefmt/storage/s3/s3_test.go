package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/storetest"
)

// A fault answers a request in place of the bucket, or passes it on.
type fault func(w http.ResponseWriter, r *http.Request, bucket http.Handler)

func pass(w http.ResponseWriter, r *http.Request, bucket http.Handler) { bucket.ServeHTTP(w, r) }

func refuse(status int, code string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	}
}

func reset(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// cutOff lets the request take effect and sends half of the answer's body.
func cutOff(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
	whole := httptest.NewRecorder()
	bucket.ServeHTTP(whole, r)
	if whole.Body.Len() > 0 {
		w.Header().Set("Last-Modified", whole.Header().Get("Last-Modified"))
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}

// inTurn gives each request the next fault, and starts over after the last.
func inTurn(faults ...fault) fault {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		faults[(requests.Add(1)-1)%int64(len(faults))](w, r, bucket)
	}
}

// fake returns the way to an empty bucket that lies behind a fault.
func fake(t *testing.T, front fault) s3.Config {
	backend := s3mem.New()
	if err := backend.CreateBucket("lake"); err != nil {
		t.Fatal(err)
	}
	bucket := gofakes3.New(backend).Server()
	return s3.Config{
		Bucket: "lake", Prefix: "/some/folder/", Credentials: s3.Credentials{AccessKey: "static", SecretKey: "secret"},
		Endpoint: serve(t, func(w http.ResponseWriter, r *http.Request) { front(w, r, bucket) }),
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, config s3.Config) *s3.Store {
	t.Helper()
	store, err := s3.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func expectError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v; want %v with %q", err, kind, words)
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storage.Store { return open(t, fake(t, pass)) })
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for name, failure := range map[string]fault{
		"500": refuse(500, "InternalError"), "slow down": refuse(503, "SlowDown"), "429": refuse(429, "TooManyRequests"),
		"409": refuse(409, "ConditionalRequestConflict"), "reset": reset, "stall": stall, "cut off": cutOff,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := fake(t, inTurn(failure, pass))
			config.Timeout = 200 * time.Millisecond
			store := open(t, config)
			// A write whose answer was lost meets its own object.
			if err := store.Create(t.Context(), "a", []byte("body")); err != nil && !errors.Is(err, storage.ErrExists) {
				t.Fatal(err)
			}
			if body, err := store.Get(t.Context(), "a"); err != nil || string(body) != "body" {
				t.Errorf("get: %q, error %v", body, err)
			}
			if objects, err := store.List(t.Context(), storage.Listing{}); err != nil || len(objects) != 1 {
				t.Errorf("list: %v, error %v", objects, err)
			}
		})
	}
}

func TestLastingFaultsNameCauseAndRemedy(t *testing.T) {
	for _, c := range []struct {
		failure fault
		kind    error
		words   string
	}{
		{refuse(503, "SlowDown"), storage.ErrUnavailable, "503 SlowDown"},
		{reset, storage.ErrUnavailable, "create s3://lake/some/folder/a"},
		{refuse(403, "InvalidAccessKeyId"), storage.ErrDenied, "check the keys"},
		{refuse(400, "ExpiredToken"), storage.ErrDenied, "renew"},
		{refuse(507, "XMinioStorageFull"), storage.ErrFull, "free some space"},
		{refuse(501, "NotImplemented"), nil, "If-None-Match"},
	} {
		config := fake(t, c.failure)
		config.Patience = time.Millisecond
		expectError(t, open(t, config).Create(t.Context(), "a", []byte("body")), c.kind, c.words)
	}
}

func TestTheCallersDeadlineEndsAStall(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := open(t, fake(t, stall)).List(ctx, storage.Listing{})
	expectError(t, err, context.DeadlineExceeded, "")
}

func TestAMissingBucketIsNoEmptyLake(t *testing.T) {
	config := fake(t, pass)
	config.Bucket = "mistyped"
	store := open(t, config)
	_, getErr := store.Get(t.Context(), "a")
	_, listErr := store.List(t.Context(), storage.Listing{})
	for _, err := range []error{getErr, listErr, store.Create(t.Context(), "a", []byte("body"))} {
		expectError(t, err, s3.ErrNoBucket, `create "mistyped"`)
	}
}

func TestAStoreThatIgnoresTheConditionFailsTheProof(t *testing.T) {
	store := open(t, fake(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		r.Header.Del("If-None-Match")
		bucket.ServeHTTP(w, r)
	}))
	expectError(t, storage.Prove(t.Context(), store, "proof"), storage.ErrUnconditional, "If-None-Match")
}

func TestAnEndpointWithoutTLSMustSaySo(t *testing.T) {
	config := fake(t, pass)
	config.Endpoint = strings.TrimPrefix(config.Endpoint, "http://")
	_, err := open(t, config).Get(t.Context(), "a")
	expectError(t, err, nil, "start the endpoint with http://")
}

func TestBadConfigurations(t *testing.T) {
	for words, config := range map[string]s3.Config{
		"bucket":           {Bucket: "a/b"},
		"folder in bucket": {Bucket: "lake", Prefix: "a/../b"},
		"no path":          {Bucket: "lake", Endpoint: "http://127.0.0.1:9000/lake"},
		"set both":         {Bucket: "lake", Credentials: s3.Credentials{AccessKey: "alone"}},
	} {
		_, err := s3.Open(config)
		expectError(t, err, nil, words)
	}
}
