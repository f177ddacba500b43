package connect_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/cdclake/cdclake/internal/source/connect"
)

// deliveries lists which function took which topic.
func (r *rig) deliveries() string {
	seen := map[string]bool{}
	for _, batch := range r.taken() {
		seen[batch[0].Topic+">"+batch[0].function] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), " ")
}

func TestPatternsMatchWholeNamesAndLaterTopics(t *testing.T) {
	topics := []string{"pg.orders", "pgXorders", "old.pg.orders", "my7", "my7x"}
	r := newRig(t, kfake.SeedTopics(1, topics...))
	r.config.Topics, r.config.Pattern, r.gateway.Function = []string{"pg.*"}, `my\d|none`, "f"
	for _, topic := range topics {
		r.produce(topic, 1, 0)
	}
	r.start()
	r.awaitCommit("pg.orders", 1, 0)
	r.awaitCommit("my7", 1, 0)
	r.must(r.cluster.CreateTopic("pg.later", 1, nil))
	r.produce("pg.later", 1, 0)
	r.awaitCommit("pg.later", 1, 0)
	if got := r.deliveries(); got != "my7>f pg.later>f pg.orders>f" {
		t.Errorf("delivered %s", got)
	}
}

// deploy gives the gateway its own routes. The returned value is the topic annotation of cdc-ingestor.
func (r *rig) deploy(topics string) *atomic.Value {
	var annotation atomic.Value
	annotation.Store(topics)
	r.routes.HandleFunc("GET /system/{route}", func(w http.ResponseWriter, request *http.Request) {
		user, password, _ := request.BasicAuth()
		switch {
		case user != "admin" || password != "sesame":
			http.Error(w, "invalid credentials", http.StatusUnauthorized)
		case request.PathValue("route") == "namespaces":
			_, _ = fmt.Fprint(w, `["fn","staging"]`)
		case request.FormValue("namespace") == "staging":
			_, _ = fmt.Fprint(w, `[{"name":"cdc-ingestor-b","namespace":"staging","annotations":{"topic":"users"}}]`)
		default:
			_, _ = fmt.Fprintf(w, `[{"name":"cdc-ingestor","namespace":"fn","annotations":{"topic":%q}}, {"name":"plain","namespace":"fn"},
				{"name":"cdc-ingestor-cron","namespace":"fn","annotations":{"topic":"cron-function"}},
				{"name":"mailer","namespace":"fn","annotations":{"topic":"orders,mail"}}]`, annotation.Load())
		}
	})
	r.config.Topics, r.gateway.User, r.gateway.Password = nil, "admin", "sesame"
	return &annotation
}

func TestTopicsFollowTheAnnotations(t *testing.T) {
	topics := []string{"orders", "users", "items", "mail"}
	r := newRig(t, kfake.SeedTopics(1, topics...))
	for _, topic := range topics {
		r.produce(topic, 2, 0)
	}
	annotation := r.deploy("orders , users,users")
	r.gateway.Function = "cdc-ingestor*"
	r.start()
	r.awaitCommit("orders", 2, 0)
	r.awaitCommit("users", 2, 0)
	annotation.Store("orders,items")
	r.awaitCommit("items", 2, 0)
	const want = "items>cdc-ingestor.fn orders>cdc-ingestor.fn users>cdc-ingestor-b.staging users>cdc-ingestor.fn"
	if got := r.deliveries(); got != want {
		t.Errorf("delivered %s", got)
	}
	r.expect("orders", 0, 0, 2)
}

func TestBadSettingsFailAtTheStart(t *testing.T) {
	for want, spoil := range map[string]func(*rig){
		"401 Unauthorized: invalid credentials": func(r *rig) { r.deploy("orders"); r.gateway.Password = "wrong" },
		"no function named cdc-ingestor":        func(r *rig) { r.deploy("") },
		"cannot name a topic":                   func(r *rig) { r.config.Topics = []string{`pg\..+`} },
		"--topic-pattern: error parsing":        func(r *rig) { r.config.Pattern = "(" },
		"no broker is named":                    func(r *rig) { r.config.Kafka.Brokers = nil },
		"SASL takes all of":                     func(r *rig) { r.config.Kafka.User = "alice" },
		"holds no PEM certificate":              func(r *rig) { r.config.Kafka.CA = "kafka.go" },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			spoil(r)
			r.expectFailure(want)
		})
	}
	for _, url := range []string{"gateway:8080", "http://admin:sesame@gateway", "http://gateway/async-function/cdc-ingestor"} {
		if _, err := connect.NewGateway(connect.GatewayConfig{URL: url}); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func (r *rig) expectFailure(want string) {
	r.Helper()
	if err := r.prepare()(r.Context()); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("got the error %v, want %q in it", err, want)
	}
}
