// Package cdcsync is the function that reads PostgreSQL's logical replication, for one time budget at each call.
package cdcsync

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/pgsync"
	"github.com/cdclake/cdclake/internal/source/cut"
)

// Function follows the database of LAKE_SOURCE_URL. With none, it does nothing.
var Function = server.Function{Name: "cdc-sync", New: newHandler, Needs: httpapi.Write, Every: time.Minute, First: time.Second}

type handler struct {
	app *app.App
	// turn keeps a replica's runs apart, so that calls which anybody can make open no more connections.
	turn sync.Mutex
}

func newHandler(a *app.App) (http.Handler, error) {
	return httpapi.HandlerFunc((&handler{app: a}).serve), nil
}

// serve lets the call through with no token, since the cron connector cannot send one. It then names no table.
func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != "/" {
		return httpapi.UnknownRoute(r, "/")
	}
	if err := httpapi.RequireMethod(w, r, http.MethodPost); err != nil {
		return err
	}
	needs := httpapi.Anonymous
	if r.Header.Get("Authorization") != "" {
		needs = httpapi.Read
	}
	tokens := h.app.Settings.Tokens
	if err := tokens.Require(r, needs); err != nil {
		return err
	}
	if err := httpapi.ParseParams(r).Err(); err != nil {
		return err
	}
	report, err := h.run(r.Context())
	if err != nil {
		h.app.Log.Error("the sync failed", "error", err.Error())
	}
	switch named := tokens.Access(r) >= httpapi.Read; {
	case err != nil && named:
		return err
	case err != nil:
		return httpapi.Withhold(err)
	case !named:
		report.Source = ""
		for i, note := range report.Notes {
			report.Notes[i] = cut.Note{Code: note.Code, Advice: note.Advice}
		}
	}
	return httpapi.WriteJSON(w, http.StatusOK, report)
}

// run leaves the last fifth of the time budget for storing what it has read.
func (h *handler) run(ctx context.Context) (pgsync.Report, error) {
	idle := pgsync.Report{Notes: []cut.Note{}}
	if h.app.Settings.Source.URL == "" {
		idle.Notes = append(idle.Notes, cut.Note{Code: "no-source", Advice: true, Message: "There is nothing to read: set the secret LAKE_SOURCE_URL."})
		return idle, nil
	}
	if idle.Busy = !h.turn.TryLock(); idle.Busy {
		return idle, nil
	}
	defer h.turn.Unlock()
	budget := h.app.Settings.TimeBudget
	reading, stop := context.WithTimeout(ctx, budget/5*4)
	defer stop()
	// A caller that leaves, or a process that is told to stop, ends the reading and not the last commit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), budget)
	defer cancel()
	go func() {
		select {
		case <-h.app.Stopping:
			stop()
		case <-reading.Done():
		}
	}()
	opts := h.app.SyncOptions()
	opts.Stop, opts.Budgeted = reading.Done(), true
	s, err := pgsync.New(opts)
	if err != nil {
		return idle, err
	}
	defer s.Close()
	return s.Run(ctx)
}
