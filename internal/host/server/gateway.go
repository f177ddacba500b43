package server

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
)

const (
	functionPath = "/function/"
	// PagePath is where a gateway serves the web page.
	PagePath = functionPath + "cdc-query/ui/"
)

// Gateway serves the functions at /function/NAME, as OpenFaaS's gateway does.
func Gateway(a *app.App, functions ...Function) (*Server, error) {
	s := newServer(a, functions...)
	routes := gateway{}
	for _, f := range functions {
		handler, err := s.mount(f)
		if err != nil {
			return nil, err
		}
		routes[functionPath+f.Name] = handler
	}
	// With no token, any page open in a browser on this machine could otherwise post to us.
	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(httpapi.HandlerFunc(func(http.ResponseWriter, *http.Request) error {
		return httpapi.Errorf(http.StatusForbidden, "cross_origin", "a page of another site sent this request: call from a program, or from a page served here")
	}))
	s.Handler = s.withProbes(guard.Handler(httpapi.HandlerFunc(routes.serve)))
	return s, nil
}

// gateway maps each function's path to its handler.
type gateway map[string]http.Handler

func (g gateway) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == "/" || r.URL.Path == "/ui" || r.URL.Path == "/ui/" {
		http.Redirect(w, r, PagePath, http.StatusFound)
		return nil
	}
	rest, ok := strings.CutPrefix(r.URL.Path, functionPath)
	qualified, path, _ := strings.Cut(rest, "/")
	name, _, _ := strings.Cut(qualified, ".") // connectors add the namespace
	handler := g[functionPath+name]
	if !ok || handler == nil {
		return httpapi.UnknownRoute(r, append(slices.Sorted(maps.Keys(g)), "/healthz", "/metrics")...)
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+path, ""
	handler.ServeHTTP(w, r)
	return nil
}

// RunSchedules makes the cron connector's empty call to each scheduled function, until ctx is done.
// Unlike that connector, it skips a turn while the last call is running.
func (s *Server) RunSchedules(ctx context.Context) {
	var schedules sync.WaitGroup
	defer schedules.Wait()
	for _, f := range s.functions {
		if f.Every > 0 {
			schedules.Go(func() { s.runSchedule(ctx, f) })
		}
	}
}

func (s *Server) runSchedule(ctx context.Context, f Function) {
	ticker := time.NewTicker(cmp.Or(f.First, f.Every))
	defer ticker.Stop()
	for first := true; ; first = false {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if first {
			ticker.Reset(f.Every)
		}
		if r, err := http.NewRequestWithContext(ctx, http.MethodPost, functionPath+f.Name, http.NoBody); err == nil {
			s.ServeHTTP(discard{}, r)
		}
	}
}

// discard drops an answer that nobody waits for. The request log has its outcome.
type discard http.Header

func (d discard) Header() http.Header          { return http.Header(d) }
func (discard) Write(body []byte) (int, error) { return len(body), nil }
func (discard) WriteHeader(int)                {}
