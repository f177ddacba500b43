package cron

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

type handler struct {
	service Service
	app     *app.App
	// turn keeps one replica's runs apart: cron's calls overlap, and two runs would do the same work.
	turn chan struct{}

	lastRun, failed prometheus.Gauge
	steps           *prometheus.CounterVec
}

// Handler serves the service's one route.
func (s Service) Handler(a *app.App) (http.Handler, error) {
	metrics := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"service": s.Name}, a.Metrics))
	h := &handler{
		service: s, app: a, turn: make(chan struct{}, 1),
		lastRun: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "cdclake_service_last_run_timestamp_seconds", Help: "When this replica last ran over the whole lake, even with nothing to do; or zero.",
		}),
		failed: metrics.NewGauge(prometheus.GaugeOpts{Name: "cdclake_service_failures", Help: "Failures in that run."}),
		steps: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "cdclake_service_steps_total", Help: "Steps that this replica finished.",
		}, []string{"table", "task"}),
	}
	return httpapi.HandlerFunc(h.serve), nil
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	opts, err := h.parse(w, r)
	if err != nil {
		return err
	}
	report, err := h.run(r.Context(), opts)
	named := h.app.Settings.Tokens.Access(r) >= httpapi.Read || access.From(r.Context()).Restricted()
	switch {
	case err != nil && named:
		return err
	case err != nil:
		h.app.Log.Error("run failed", "service", h.service.Name, "error", err.Error())
		return httpapi.Withhold(err)
	case named:
		return httpapi.WriteJSON(w, http.StatusOK, report)
	}
	return httpapi.WriteJSON(w, http.StatusOK, report.Summary)
}

// parse lets the empty call through with no token, since the cron connector cannot send one.
func (h *handler) parse(w http.ResponseWriter, r *http.Request) (Options, error) {
	if r.URL.Path != "/" {
		return Options{}, httpapi.UnknownRoute(r, "/")
	}
	if err := httpapi.RequireMethod(w, r, http.MethodPost); err != nil {
		return Options{}, err
	}
	p := httpapi.ParseParams(r, "table", "dry_run", "force")
	opts := Options{DryRun: p.Bool("dry_run"), Force: p.Bool("force")}
	if p.Has("table") {
		opts.Table = p.Required("table")
	}
	needs, check := httpapi.Anonymous, h.app.Settings.Tokens.Require
	switch {
	case opts.Table != "":
		needs, check = httpapi.Write, h.app.Settings.Tokens.Admit
	case r.URL.RawQuery != "":
		needs = httpapi.Write
	case r.Header.Get("Authorization") != "":
		needs = httpapi.Read
	default:
		opts.Scheduled = true
	}
	if err := check(r, needs); err != nil {
		return Options{}, err
	}
	return opts, p.Err()
}

// run begins no step in the last third of the time budget, so that those under way can end.
func (h *handler) run(ctx context.Context, opts Options) (*Report, error) {
	budget := h.app.Settings.TimeBudget
	opts.Until = time.Now().Add(budget * 2 / 3)
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	if opts.DryRun {
		return h.service.Run(ctx, h.app, opts)
	}
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	log := h.app.Log.With("service", h.service.Name)
	opts.Progress = func(table string, step lakefmt.Step) {
		h.steps.WithLabelValues(table, step.Task).Inc()
		log.Info("step", "table", table, "task", step.Task, "reason", step.Reason, "files", step.Files, "bytes", step.Bytes)
	}
	report, err := h.service.Run(ctx, h.app, opts)
	if err != nil {
		return nil, err
	}
	for _, table := range report.Tables {
		// A run that is told to stop has not failed.
		if table.err != nil && !errors.Is(table.err, context.Canceled) {
			log.Error("table failed", "table", table.Table, "error", table.Error)
		}
	}
	if report.SpoolError != "" {
		log.Error("the spool cannot be drained: call with a token to see why")
	}
	if opts.Table == "" {
		h.lastRun.Set(float64(h.app.Now().Unix()))
		h.failed.Set(float64(report.Failed))
	}
	return report, nil
}
