//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/cdclake/cdclake/internal/testbed"
)

const token = "e2e-token"

// hurried makes the services do within a minute what they would do within hours.
const hurried = `
defaults:
  retain: {snapshots: 2s, timeline: 2s}
  compact: {pack_after: 5s, pack_commits: 20}
  publish: {every: 1s}
  clean: {archive_batch: 10}
`

// deployment is the functions' own binaries behind a proxy that routes as the gateway does.
type deployment struct {
	world
	gateway  testbed.Server
	store    *testbed.MinIO
	replicas map[string][]*replica
	// ingesting offers each ingestor just as a batch goes to it.
	ingesting chan *replica
}

type replica struct {
	*testbed.Process
	name, address string
	env           []string
}

func (w world) deploy() *deployment {
	must(testbed.Build(w.dir))(w)
	d := &deployment{world: w, store: must(testbed.StartMinIO(w.dir))(w), replicas: map[string][]*replica{}, ingesting: make(chan *replica)}
	w.Cleanup(d.store.Kill)
	for name, count := range map[string]int{"cdc-ingestor": 2, "cdc-query": 1, "compactor": 1, "cleaner": 1} {
		build := exec.Command("go", "build", "-o", filepath.Join(w.dir, name), "./functions/"+name+"/cmd")
		build.Dir = testbed.Root()
		w.run(build)
		for range count {
			r := &replica{name: name, address: must(testbed.FreeAddress())(w), env: d.settings(name != "cdc-query")}
			d.replicas[name] = append(d.replicas[name], r)
			d.launch(r)
		}
	}
	var turn atomic.Uint64
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			name, path, _ := strings.Cut(strings.TrimPrefix(r.In.URL.Path, "/function/"), "/")
			target := d.replicas[name][0]
			if name == "cdc-ingestor" && r.In.ContentLength > int64(len("[]")) {
				target = d.replicas[name][turn.Add(1)%2]
				select {
				case d.ingesting <- target:
				default:
				}
			}
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = "http", target.address, "/"+path
		},
	})
	w.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	d.gateway.URL = proxy.URL
	return d
}

// settings gives keys that allow only what deploy/s3-policy.json does, for a reader without its last statement.
func (d *deployment) settings(writes bool) []string {
	var policy struct {
		Version   string
		Statement []json.RawMessage
	}
	d.check(json.Unmarshal(must(os.ReadFile(shipped("s3-policy.json")))(d.world), &policy))
	if !writes {
		policy.Statement = policy.Statement[:len(policy.Statement)-1]
	}
	session := must(credentials.NewSTSAssumeRole(d.store.Endpoint, credentials.STSAssumeRoleOptions{
		AccessKey: testbed.AccessKey, SecretKey: testbed.SecretKey, Policy: string(must(json.Marshal(policy))(d.world)),
	}))(d.world)
	keys := must(session.GetWithContext(nil))(d.world)
	return []string{
		"LAKE_URL=" + d.store.URL("cdc"), "S3_ENDPOINT_URL=" + d.store.Endpoint, "S3_REGION=" + testbed.Region,
		"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey, "AWS_SESSION_TOKEN=" + keys.SessionToken,
		"LAKE_TABLES=" + string(must(os.ReadFile(shipped("compose/tables.yml")))(d.world)) + hurried,
		"LAKE_WRITE_TOKEN=" + token, "LAKE_MEMORY=512MiB", "LAKE_LEASE=3s",
	}
}

func (d *deployment) launch(r *replica) {
	r.Process = d.start(testbed.Command(slices.Concat(r.env, []string{"LAKE_LISTEN=" + r.address}), filepath.Join(d.dir, r.name)))
	d.check(r.Await(testbed.Answers("http://" + r.address + "/readyz")))
}

func (d *deployment) connect(kafka string) *testbed.Process {
	return d.start(testbed.Command([]string{"LAKE_WRITE_TOKEN=" + token}, filepath.Join(d.dir, "cdclake"),
		"connect", "--brokers", kafka, "--topics", "postgres.public.*", "--gateway", d.gateway.URL))
}

func (d *deployment) call(result any, method, function string) error {
	return d.gateway.Call(result, method, function, nil, "Authorization", "Bearer "+token)
}

// schedule runs a service again and again, with its thresholds off, until ctx is done.
func (d *deployment) schedule(ctx context.Context, service string) error {
	for ticks := time.Tick(2 * time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := d.call(new(any), http.MethodPost, service+"?force=true"); err != nil && !transient(err) {
				return fmt.Errorf("%s: %w", service, err)
			}
		}
	}
}

// transient tells an answer that asks to be tried again, as starved cores can cause under so short a lease.
func transient(err error) bool {
	refusal, ok := errors.AsType[*testbed.StatusError](err)
	return ok && refusal.Status == http.StatusServiceUnavailable && strings.Contains(refusal.Body, `"code":"unavailable"`)
}
