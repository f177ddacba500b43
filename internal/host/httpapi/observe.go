package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/felixge/httpsnoop"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cdclake/cdclake/internal/access"
)

// Observer logs one line for each request, and counts it.
type Observer struct {
	log           *slog.Logger
	requests, cut *prometheus.CounterVec
	seconds       *prometheus.HistogramVec
	inFlight      *prometheus.GaugeVec
}

// NewObserver registers the metrics of requests.
func NewObserver(log *slog.Logger, registry prometheus.Registerer) *Observer {
	metrics := promauto.With(registry)
	return &Observer{
		log: log,
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "cdclake_requests_total", Help: "Requests answered, by status.",
		}, []string{"function", "code"}),
		cut: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "cdclake_answers_cut_total", Help: "Answers that failed after their status was sent, by the error's code.",
		}, []string{"function", "error"}),
		seconds: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cdclake_request_duration_seconds", Help: "Time to the end of the answer.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 16),
		}, []string{"function"}),
		inFlight: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cdclake_requests_in_flight", Help: "Requests being answered.",
		}, []string{"function"}),
	}
}

type failureKey struct{}

// LogError records a failure for the request's log line. [WriteError] does so itself;
// call it for an error that ends a stream.
func LogError(r *http.Request, e *Error) {
	if failure, ok := r.Context().Value(failureKey{}).(**Error); ok {
		*failure = e
	}
}

// Wrap observes the requests of one function.
func (o *Observer) Wrap(function string, next http.Handler) http.Handler {
	inFlight, seconds := o.inFlight.WithLabelValues(function), o.seconds.WithLabelValues(function)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inFlight.Inc()
		defer inFlight.Dec()
		var failure *Error
		answer, began := httpsnoop.Metrics{Code: http.StatusOK}, time.Now()
		// A handler breaks its connection by panicking, and that request counts too.
		defer func() {
			answer.Duration = time.Since(began)
			seconds.Observe(answer.Duration.Seconds())
			o.requests.WithLabelValues(function, strconv.Itoa(answer.Code)).Inc()
			if failure != nil && answer.Code < http.StatusBadRequest {
				o.cut.WithLabelValues(function, failure.Code).Inc()
			}
			o.logRequest(function, r, answer, failure)
		}()
		answer.CaptureMetrics(w, func(w http.ResponseWriter) {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), failureKey{}, &failure)))
		})
	})
}

// logRequest leaves out the query and the message of a caller's mistake, which can quote rows and keys.
func (o *Observer) logRequest(function string, r *http.Request, answer httpsnoop.Metrics, failure *Error) {
	level := slog.LevelInfo
	attrs := []slog.Attr{
		slog.String("function", function), slog.String("method", clip(r.Method)), slog.String("path", clip(r.URL.Path)),
		slog.Int("status", answer.Code), slog.Float64("ms", float64(answer.Duration.Microseconds())/1000),
		slog.Int64("bytes", answer.Written),
	}
	if id := r.Header.Get("X-Call-Id"); id != "" {
		attrs = append(attrs, slog.String("call_id", clip(id)))
	}
	if table := r.URL.Query().Get("table"); table != "" {
		attrs = append(attrs, slog.String("table", clip(table)))
	}
	caller := access.From(r.Context())
	if caller.Token != "" {
		attrs = append(attrs, slog.String("token", caller.Token))
	}
	if tables := caller.Tables(); len(tables) > 0 {
		attrs = append(attrs, slog.Any("tables", clipList(tables)))
	}
	if failure != nil {
		level, attrs = slog.LevelWarn, append(attrs, slog.String("code", failure.Code))
		if failure.Status >= http.StatusInternalServerError {
			level, attrs = slog.LevelError, append(attrs, slog.String("error", clip(failure.Message)))
		}
	}
	o.log.LogAttrs(r.Context(), level, "request", attrs...)
}

// clip keeps a line far below the length at which the watchdog stops reading the log.
func clip(text string) string { return text[:min(len(text), 1000)] }

// clipList does so for names, and ends with the number that it has left out.
func clipList(names []string) []string {
	const most, longest = 50, 200
	for i, name := range names {
		names[i] = name[:min(len(name), longest)]
	}
	if len(names) > most {
		return append(names[:most], "and "+strconv.Itoa(len(names)-most)+" more")
	}
	return names
}
