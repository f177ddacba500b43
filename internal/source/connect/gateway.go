package connect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Gateway is the [Sink] that posts to an ingestor behind an OpenFaaS gateway or cdclake serve.
type Gateway struct {
	GatewayConfig
	base   *url.URL
	client *http.Client
	// subscribers holds the functions of each topic, once they have been discovered.
	subscribers atomic.Pointer[map[string][]string]
}

// GatewayConfig says where the ingestor is, and how to be let in.
type GatewayConfig struct {
	URL string
	// Function may have the wildcard * if the topics are discovered.
	Function string
	// Token goes only to functions. User and Password go only to the gateway's own routes.
	Token, User, Password string
	// PublishNow makes each commit visible to Hudi's readers before Send returns.
	PublishNow bool
}

// NewGateway makes no request.
func NewGateway(cfg GatewayConfig) (*Gateway, error) {
	base, err := url.Parse(cfg.URL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil ||
		strings.Contains(base.Path, "function/") {
		return nil, errors.New("--gateway must be a URL such as http://gateway.openfaas:8080, with no user, password or function in it")
	}
	// Following a redirect would turn the POST into a GET.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Gateway{GatewayConfig: cfg, base: base, client: client}, nil
}

// Send implements [Sink].
func (g *Gateway) Send(ctx context.Context, records []*kgo.Record) (Receipt, error) {
	functions := []string{g.Function}
	if subscribers := g.subscribers.Load(); subscribers != nil {
		functions = (*subscribers)[records[0].Topic]
	}
	if len(functions) == 0 {
		return Receipt{}, errors.New("no function lists the topic in its annotation any more")
	}
	var sum Receipt
	batch := call{body: encode(records), records: len(records), publishLater: !g.PublishNow}
	for _, function := range functions {
		receipt, err := g.post(ctx, function, batch)
		if err != nil {
			return Receipt{}, g.blame(ctx, function, err)
		}
		sum.Commits += receipt.Commits
		sum.Immediate = sum.Immediate || receipt.Immediate
	}
	return sum, nil
}

// blame tells a refusal of the records from a refusal of the parameter publish, by sending
// that with no records. Otherwise an older ingestor would make a sound record look bad.
func (g *Gateway) blame(ctx context.Context, function string, failure error) error {
	if g.PublishNow || !errors.Is(failure, ErrRefused) {
		return failure
	}
	_, err := g.post(ctx, function, call{body: encode(nil), publishLater: true})
	if errors.Is(err, ErrRefused) {
		return httpapi.Errorf(http.StatusBadGateway, "old_ingestor", "%v; upgrade the ingestor, or give --publish now", err)
	}
	return failure
}

// ReportLag implements [Sink], with batches of no records.
func (g *Gateway) ReportLag(ctx context.Context, lags []status.Lag) error {
	const maxHeader = 6 << 10 // proxies commonly allow 8 KiB
	header, err := json.Marshal(lags)
	if err != nil {
		return err
	}
	if half := len(lags) / 2; len(header) > maxHeader && half > 0 {
		return cmp.Or(g.ReportLag(ctx, lags[:half]), g.ReportLag(ctx, lags[half:]))
	}
	functions := []string{g.Function}
	if subscribers := g.subscribers.Load(); subscribers != nil {
		functions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(*subscribers))...))))
	}
	for _, function := range functions {
		_, failure := g.post(ctx, function, call{body: encode(nil), lags: string(header)})
		err = errors.Join(err, failure)
	}
	return err
}

// encode uses the binary form, which carries any converter's bytes unchanged.
func encode(records []*kgo.Record) []byte {
	w := jx.Writer{Buf: make([]byte, 0, sizeOf(records...)*4/3)}
	w.ArrStart()
	for i, r := range records {
		if i > 0 {
			w.Comma()
		}
		w.RawStr(`{"topic":`)
		w.Str(r.Topic)
		w.RawStr(`,"partition":`)
		w.Int32(r.Partition)
		w.RawStr(`,"offset":`)
		w.Int64(r.Offset)
		w.RawStr(`,"timestamp":`)
		w.Int64(timeOf(r))
		w.RawStr(`,"topic_id":`)
		w.Str(topicIDOf(r))
		w.RawStr(`,"key":`)
		w.Base64(r.Key)
		w.RawStr(`,"value":`)
		w.Base64(r.Value)
		encodeHeaders(&w, r.Headers)
		w.ObjEnd()
	}
	w.ArrEnd()
	return w.Buf
}

// call is one request to an ingestor.
type call struct {
	body         []byte
	records      int
	publishLater bool
	lags         string
}

// post accepts a 2xx only if its body counts the records: a proxy's
// login page and a function that died can answer 200 as well.
func (g *Gateway) post(ctx context.Context, function string, c call) (Receipt, error) {
	target := g.base.JoinPath("function", url.PathEscape(function))
	if c.publishLater {
		target.RawQuery = "publish=later"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(c.body))
	if err != nil {
		return Receipt{}, err
	}
	request.Header.Set("Content-Type", "application/vnd.kafka.binary.v2+json")
	if g.Token != "" {
		request.Header.Set("Authorization", "Bearer "+g.Token)
	}
	if c.lags != "" {
		request.Header.Set(status.LagHeader, c.lags)
	}
	answer := struct {
		Received int
		Commits  []struct{}
	}{Received: -1}
	header, err := g.do(request, &answer)
	if err != nil {
		return Receipt{}, err
	}
	if answer.Received != c.records {
		return Receipt{}, fmt.Errorf("%s did not confirm the %d records: check that --gateway and --function lead to the ingestor", target, c.records)
	}
	return Receipt{Commits: len(answer.Commits), Immediate: header.Get(ingest.ImmediateHeader) == "true"}, nil
}

// do decodes the body of a 2xx into answer. Any other status is an [httpapi.Error].
func (g *Gateway) do(request *http.Request, answer any) (http.Header, error) {
	const maxAnswer = 32 << 20
	response, err := g.client.Do(request)
	if err != nil {
		return nil, httpapi.Errorf(http.StatusBadGateway, "unreachable", "%v", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode/100 == 2 {
		if err = cmp.Or(err, json.Unmarshal(body, answer)); err != nil {
			return nil, fmt.Errorf("%s answered %s without the JSON expected (%w): check --gateway", request.URL, response.Status, err)
		}
		return response.Header, nil
	}
	return nil, errorOf(response, body)
}

// errorOf gives an answer that is no 2xx its kind.
func errorOf(response *http.Response, body []byte) error {
	var failure struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &failure) // the gateway's own errors are text
	answered := httpapi.Errorf(response.StatusCode, cmp.Or(failure.Error.Code, "gateway"), "%s answered %s: %.1000s",
		response.Request.URL, response.Status, cmp.Or(failure.Error.Message, strings.Join(strings.Fields(string(body)), " ")))
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge:
		return lakefmt.Errorf(ErrRefused, "%w", answered)
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		return &retryAfter{answered, time.Duration(seconds) * time.Second}
	}
	return answered
}

// retryAfter is a failure that came with the time to wait.
type retryAfter struct {
	error
	pause time.Duration
}

func (r *retryAfter) Unwrap() error { return r.error }
