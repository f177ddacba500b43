// Package monitoring_test holds the alert rules, the dashboard and the manual to the metrics that exist.
package monitoring_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/source/connect"
)

var (
	description = regexp.MustCompile(`fqName: "(cdclake_\w+)".*constLabels: \{(.*)\}, variableLabels: \{(.*)\}`)
	metricUse   = regexp.MustCompile(`\bcdclake_\w+`)
	labelUse    = regexp.MustCompile(`by \(([^)]*)\)|(\w+)(?:=~?|!=)"|\$labels\.(\w+)|\{\{(\w+)\}\}`)
	word        = regexp.MustCompile(`\w+`)
)

// metrics returns the labels of every metric that a function or the connector registers.
func metrics(t *testing.T) map[string][]string {
	t.Helper()
	a := apptest.New(t)
	connect.NewMetrics(a.Metrics)
	if _, err := server.Alone(a, compactor.Function); err != nil {
		t.Fatal(err)
	}
	descs := make(chan *prometheus.Desc, 1000)
	a.Metrics.Describe(descs)
	close(descs)
	labels := map[string][]string{}
	for desc := range descs {
		if match := description.FindStringSubmatch(desc.String()); match != nil {
			labels[match[1]] = word.FindAllString(match[2]+" "+match[3], -1)
		}
	}
	return labels
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// queries returns each expression, joined to the text that shows its labels. JSON is YAML too.
func queries(t *testing.T, path string) (texts []string) {
	t.Helper()
	type query struct {
		Expr        string
		Legend      string `yaml:"legendFormat"`
		Annotations struct{ Summary string }
	}
	var file struct {
		Groups []struct{ Rules []query }
		Panels []struct{ Targets []query }
	}
	if err := yaml.Unmarshal(read(t, path), &file); err != nil {
		t.Fatal(err)
	}
	var all []query
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	for _, panel := range file.Panels {
		all = append(all, panel.Targets...)
	}
	if len(all) == 0 {
		t.Fatalf("%s has no queries", path)
	}
	for _, q := range all {
		texts = append(texts, q.Expr+" "+q.Legend+" "+q.Annotations.Summary)
	}
	return texts
}

func TestQueriesUseMetricsAndLabelsThatExist(t *testing.T) {
	known := metrics(t)
	for _, query := range slices.Concat(queries(t, "alerts.yml"), queries(t, "dashboard.json")) {
		labels := []string{"le"}
		for _, name := range metricUse.FindAllString(query, -1) {
			own, ok := known[strings.TrimSuffix(name, "_bucket")]
			labels = append(labels, own...)
			if !ok {
				t.Errorf("there is no metric %s: %s", name, query)
			}
		}
		for _, match := range labelUse.FindAllStringSubmatch(query, -1) {
			for _, label := range word.FindAllString(strings.Join(match[1:], " "), -1) {
				if !slices.Contains(labels, label) {
					t.Errorf("there is no label %s: %s", label, query)
				}
			}
		}
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	listed := metricUse.FindAllString(string(read(t, "../../docs/monitoring.md")), -1)
	for name := range metrics(t) {
		if !slices.Contains(listed, name) && !strings.HasPrefix(name, "cdclake_connect_") { // those have a page of their own
			t.Errorf("the manual lacks %s", name)
		}
	}
}
