package server_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func function(name string, serve http.HandlerFunc) server.Function {
	return server.Function{Name: name, New: func(*app.App) (http.Handler, error) { return serve, nil }}
}

func echo(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintf(w, "<%s>", r.URL) }

func gateway(t *testing.T, a *app.App, functions ...server.Function) *server.Server {
	t.Helper()
	s, err := server.Gateway(a, functions...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestGatewayPaths(t *testing.T) {
	s := gateway(t, apptest.New(t, "LAKE_READ_TOKEN=r"), function("echo", echo))
	apptest.Call(t, s, "POST /function/echo?x=1", "").Expect(200, "</?x=1>")
	apptest.Call(t, s, "GET /function/echo.openfaas-fn/a/b/", "").Expect(200, "</a/b/>")
	apptest.Call(t, s, "GET /function/other", "").Expect(404, "/function/echo")
	apptest.Call(t, s, "GET /", "").Expect(302, server.PagePath)
	apptest.Call(t, s, "POST /function/echo", "", "Sec-Fetch-Site: cross-site").Expect(403, "cross_origin")
	for _, prefix := range []string{"GET ", "GET /function/echo"} {
		apptest.Call(t, s, prefix+"/healthz", "").Expect(200)
		apptest.Call(t, s, prefix+"/readyz", "").Expect(200)
		apptest.Call(t, s, prefix+"/metrics", "").Expect(401)
		apptest.Call(t, s, prefix+"/metrics", "", "Authorization: Bearer r").Expect(200, `cdclake_requests_total{code="200",function="echo"} 2`)
	}
}

type deniedStore struct{ storage.Store }

func (deniedStore) List(context.Context, storage.Listing) ([]storage.Object, error) {
	return nil, fmt.Errorf("bucket private: %w", storage.ErrDenied)
}

func TestAStoreThatRefusesMakesItAliveButNotReady(t *testing.T) {
	s := gateway(t, apptest.With(t, app.Options{Store: deniedStore{}}))
	apptest.Call(t, s, "GET /healthz", "").Expect(200)
	apptest.Call(t, s, "GET /readyz", "").Expect(503, "!private")
}

func TestAFunctionNeedsItsToken(t *testing.T) {
	for variable, want := range map[string][2]bool{
		"LAKE_AUTH=": {false, false}, "LAKE_READ_TOKEN=r": {true, false}, "LAKE_WRITE_TOKEN=w": {true, true}, "LAKE_AUTH=none": {true, true},
	} {
		s := apptest.New(t, variable).Settings
		if got := [2]bool{server.RequireToken(s, httpapi.Read) == nil, server.RequireToken(s, httpapi.Write) == nil}; got != want {
			t.Errorf("with %s, a reader and a writer start: %v, want %v", variable, got, want)
		}
	}
}

func TestStoppingFinishesRequestsAndThenTheBackground(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	a := apptest.New(t, "LAKE_LINGER=0s")
	a.Stopping = ctx.Done()
	var s *server.Server
	events := make(chan string, 2)
	f := function("slow", func(w http.ResponseWriter, r *http.Request) {
		stop()
		apptest.Call(t, s, "GET /readyz", "").Expect(503, "stopping")
		events <- fmt.Sprint("request ", r.Context().Err())
		echo(w, r)
	})
	f.Background = func(ctx context.Context, _ *app.App) { <-ctx.Done(); events <- "background" }
	s, err := server.Alone(a, f)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()

	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listener.Addr().String(), nil)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if got, want := fmt.Sprintln(string(body), <-served, <-events, <-events), "</> <nil> request <nil> background\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestAFunctionPublishesWhileItLingers(t *testing.T) {
	a := apptest.With(t, app.Options{Background: true}, "LAKE_LINGER=1ms", "LAKE_TABLES=defaults: {key: [id]}")
	apptest.Write(t, a, "t", `{"id":1}`)
	apptest.WriteLater(t, a, "t", `{"id":2}`)
	s, err := server.Alone(a, function("echo", echo))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stop()
	before := apptest.Behind(t, a, "t")
	if err := s.Serve(ctx, listener); err != nil || before != 1 || apptest.Behind(t, a, "t") != 0 {
		t.Errorf("%d commits waited, and %d still do: %v", before, apptest.Behind(t, a, "t"), err)
	}
}

func TestSchedules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		count := func(http.ResponseWriter, *http.Request) { calls.Add(1) }
		scheduled := function("scheduled", count)
		scheduled.Every = time.Minute
		ctx, stop := context.WithTimeout(t.Context(), 210*time.Second)
		defer stop()
		gateway(t, apptest.New(t), scheduled, function("called", count)).RunSchedules(ctx)
		if calls.Load() != 3 {
			t.Errorf("%d calls in three and a half minutes", calls.Load())
		}
	})
}

func TestAScheduleMayBeginEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		start := time.Now()
		early := function("early", func(http.ResponseWriter, *http.Request) { at = append(at, time.Since(start)) })
		early.Every, early.First = time.Minute, time.Second
		ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
		defer stop()
		gateway(t, apptest.New(t), early).RunSchedules(ctx)
		if !slices.Equal(at, []time.Duration{time.Second, 61 * time.Second}) {
			t.Errorf("it was called after %v", at)
		}
	})
}
