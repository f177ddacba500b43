package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
)

// Server is some functions, ready to serve.
type Server struct {
	http.Handler
	app       *app.App
	functions []Function
	observer  *httpapi.Observer
	// linger is how long it keeps taking calls after it is told to stop.
	linger time.Duration
	// reached is set once the store has answered.
	reached atomic.Bool
}

func newServer(a *app.App, functions ...Function) *Server {
	return &Server{app: a, functions: functions, observer: httpapi.NewObserver(a.Log, a.Metrics)}
}

// Alone serves one function at the root. The watchdog goes on passing calls for a while after SIGTERM, so it lingers.
func Alone(a *app.App, f Function) (s *Server, err error) {
	s = newServer(a, f)
	s.linger = a.Settings.Linger
	s.Handler, err = s.mount(f)
	return s, err
}

func (s *Server) mount(f Function) (http.Handler, error) {
	handler, err := f.New(s.app)
	if err != nil {
		return nil, err
	}
	observed := s.observer.Wrap(f.Name, httpapi.Limit(s.app.Settings.MaxRequests, f.Waits, handler))
	return s.withProbes(s.app.Settings.Tokens.Identify(observed)), nil
}

// Serve answers until ctx is done, then finishes the requests in flight and the work behind them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	workers.Go(func() { s.app.Status.Run(working) })
	for _, f := range s.functions {
		if f.Background != nil {
			workers.Go(func() { f.Background(working, s.app) })
		}
	}

	server := &http.Server{
		Handler: s.Handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.app.Log.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	workers.Go(func() { failed <- server.Serve(listener) })
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.app.Log.Info("stopping")
	if s.linger > 0 {
		// The watchdog may end the container as soon as the linger is over, so publishing starts here.
		workers.Go(func() { _ = s.app.Flush() }) // the Close before the exit tries again, and reports
	}
	time.Sleep(s.linger)
	draining, cancel := context.WithTimeout(working, s.app.Settings.TimeBudget+time.Second)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
