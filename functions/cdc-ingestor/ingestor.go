// Package ingestor is the function that takes change events: batches into commits, and single Kafka records into the spool.
package ingestor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Function is cdc-ingestor.
var Function = server.Function{
	Name:       "cdc-ingestor",
	New:        func(a *app.App) (http.Handler, error) { return New(a), nil },
	Needs:      httpapi.Write,
	Waits:      isRecord,
	Background: func(ctx context.Context, a *app.App) { a.Spool.Run(ctx) },
}

type handler struct {
	app *app.App
	// large bounds a single record.
	large intake.Limit
}

// New returns the handler. Spooled records are committed only while the app's spool runs.
func New(a *app.App) http.Handler {
	h := &handler{app: a, large: recordLimit(a.Settings.Memory)}
	return httpapi.HandlerFunc(h.serve)
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != "/" {
		return httpapi.UnknownRoute(r, "/")
	}
	if err := httpapi.RequireMethod(w, r, http.MethodPost); err != nil {
		return err
	}
	deadline := time.Now().Add(h.app.Settings.TimeBudget)
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // without a connection, nothing can stall
	ctx, serve := r.Context(), h.serveBatch
	if isRecord(r) {
		// Its connector counts the record as delivered even if it hangs up.
		ctx, serve = context.WithoutCancel(ctx), h.serveRecord
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := serve(w, r.WithContext(ctx))
	// The connection's deadline also cancels the request, and a body that it cuts short is no bad input.
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.Canceled) && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return err
}

func (h *handler) serveBatch(w http.ResponseWriter, r *http.Request) error {
	if err := h.app.Settings.Tokens.Admit(r, httpapi.Write); err != nil {
		return err
	}
	p := httpapi.ParseParams(r, "table", "op", "input", "publish", "partition...")
	request := ingest.Request{
		Op: p.String("op"), Input: p.String("input"), Partitions: p.Strings("partition"),
		IdempotencyKey: r.Header.Get("Idempotency-Key"), PublishLater: p.OneOf("publish", "now", "later") == "later",
	}
	if p.Has("table") {
		request.Table = p.Required("table")
	}
	if err := errors.Join(p.Err(), h.acceptLags(access.From(r.Context()), r.Header.Get(status.LagHeader))); err != nil {
		return err
	}
	answer, err := h.app.Ingest.Body(r.Context(), request, ingest.Body{
		Reader: r.Body, Length: r.ContentLength,
		ContentType: r.Header.Get("Content-Type"), Encoding: r.Header.Get("Content-Encoding"),
	})
	if err != nil {
		return err
	}
	if answer.Immediate {
		w.Header().Set(ingest.ImmediateHeader, "true")
	}
	return httpapi.WriteJSON(w, http.StatusOK, answer)
}

// acceptLags passes on what a connector says of itself, since it has no way to the store but through us.
func (h *handler) acceptLags(caller access.Caller, header string) error {
	const maxText = 1000
	if header == "" {
		return nil
	}
	var lags []status.Lag
	if err := json.Unmarshal([]byte(header), &lags); err != nil {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "header %s is not a JSON array of lags (%v): leave it out", status.LagHeader, err)
	}
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }
	for _, lag := range lags {
		lag.Kind, lag.Name, lag.Table, lag.Error = status.KafkaLag, clip(lag.Name), clip(lag.Table), clip(lag.Error)
		if caller.Writes(h.app.Status.TableOf(lag)) {
			h.app.Status.SetLags(lag)
		}
	}
	return nil
}
