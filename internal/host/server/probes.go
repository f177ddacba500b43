package server

import (
	"context"
	"net/http"
	"time"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const probeTime = 3 * time.Second

// withProbes answers machines' routine calls outside the request log and the limit on requests.
func (s *Server) withProbes(next http.Handler) http.Handler {
	metrics := Metrics(s.app.Metrics, s.app.Settings.Tokens)
	return httpapi.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		switch r.URL.Path {
		case "/readyz":
			if err := s.ready(r.Context()); err != nil {
				return err
			}
			fallthrough
		case "/healthz":
			return httpapi.WriteJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		case "/metrics":
			metrics.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
		return nil
	})
}

// ready holds from the store's first answer until the process is told to stop. A later outage
// of the store is no reason to leave the rotation: every replica would, and callers would get no explanation.
func (s *Server) ready(ctx context.Context) error {
	select {
	case <-s.app.Stopping:
		return httpapi.Errorf(http.StatusServiceUnavailable, "stopping", "this replica is stopping: call another")
	default:
	}
	if s.reached.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	if _, err := s.app.Lake.Store().List(ctx, storage.Listing{Limit: 1, Shallow: true}); err != nil {
		s.app.Log.Error("the store cannot be reached", "error", err.Error())
		return httpapi.Errorf(http.StatusServiceUnavailable, "unavailable", "the store cannot be reached: the log says why")
	}
	s.reached.Store(true)
	return nil
}
