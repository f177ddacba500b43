// Package server runs functions over HTTP: one behind OpenFaaS's watchdog, or all at the gateway's paths.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/settings"
)

// Function describes one function. Its handler checks tokens and keeps to the time budget itself.
type Function struct {
	Name string
	New  func(*app.App) (http.Handler, error)
	// Needs is the access that some token must give, or the function refuses to start.
	Needs httpapi.Access
	// Waits selects the requests that wait their turn instead of getting a 429.
	Waits func(*http.Request) bool
	// Background runs beside the handler, and is stopped after the last request.
	Background func(context.Context, *app.App)
	// Every is the period of its schedule where there is no cron connector, or zero.
	Every time.Duration
	// First, if not zero, is how soon after the start that schedule begins. Otherwise it is one period.
	First time.Duration
}

// Main runs one function as the process, until SIGTERM.
func Main(f Function) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	level := new(slog.LevelVar)
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	err := run(ctx, f, log, level)
	stop()
	if err != nil {
		log.Error("cannot run", "function", f.Name, "error", err.Error())
		os.Exit(1) // after a zero, the watchdog would stay up and fail every call
	}
}

func run(ctx context.Context, f Function, log *slog.Logger, level *slog.LevelVar) error {
	s, err := settings.Load(settings.Environ())
	if err := errors.Join(err, RequireToken(s, f.Needs)); err != nil {
		return err
	}
	level.Set(s.LogLevel)
	app.TuneRuntime(s)
	a, err := app.New(ctx, s, app.Options{Log: log, Background: true})
	if err != nil {
		return err
	}
	server, err := Alone(a, f)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("LAKE_LISTEN: %w", err)
	}
	log.Info("listening", "function", f.Name, "address", listener.Addr().String(), "memory", s.Memory, "disk_cache", s.DiskCache)
	err = server.Serve(ctx, listener)
	return errors.Join(err, a.Close())
}

// RequireToken returns an error unless some token gives the access, or the settings ask for none.
func RequireToken(s *settings.Settings, access httpapi.Access) error {
	if s.NoAuth || s.Tokens.Grants(access) {
		return nil
	}
	return fmt.Errorf("anybody could call this, because no token is set: set %s, or LAKE_AUTH=none to run without", access.Settings())
}
