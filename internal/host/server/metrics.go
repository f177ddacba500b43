package server

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/httpapi"
)

// Metrics serves a registry to those who may read, since its labels hold names. A named token gets only its tables' series.
func Metrics(registry prometheus.Gatherer, tokens httpapi.Tokens) http.Handler {
	return tokens.Identify(httpapi.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		if err := tokens.Admit(r, httpapi.Read); err != nil {
			return err
		}
		shown := registry
		if grant := access.From(r.Context()).Grant; grant != nil {
			shown = ofTables(registry, grant)
		}
		promhttp.HandlerFor(shown, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
		return nil
	}))
}

func ofTables(registry prometheus.Gatherer, grant *access.Grant) prometheus.GathererFunc {
	granted := func(label *dto.LabelPair) bool {
		return label.GetName() == "table" && label.GetValue() != "" && grant.Reads(label.GetValue())
	}
	return func() ([]*dto.MetricFamily, error) {
		families, _ := registry.Gather() // A failure may name any table, and what was gathered is still right.
		for _, family := range families {
			family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return !slices.ContainsFunc(m.GetLabel(), granted) })
		}
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.GetMetric()) == 0 }), nil
	}
}
