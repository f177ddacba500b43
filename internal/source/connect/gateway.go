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
	"github.com/cdclake/cdclake/internal/read/status"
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
func (g *Gateway) Send(ctx context.Context, records []*kgo.Record) error {
	functions := []string{g.Function}
	if subscribers := g.subscribers.Load(); subscribers != nil {
		if functions = (*subscribers)[records[0].Topic]; len(functions) == 0 {
			return errors.New("no function lists the topic in its annotation any more")
		}
	}
	body := encode(records)
	for _, function := range functions {
		if err := g.post(ctx, function, body, len(records), ""); err != nil {
			return err
		}
	}
	return nil
}

// Note implements [Sink], with batches of no records.
func (g *Gateway) Note(ctx context.Context, lags []status.Lag) error {
	const maxHeader = 6 << 10 // proxies commonly allow 8 KiB
	header, err := json.Marshal(lags)
	if err != nil {
		return err
	}
	if half := len(lags) / 2; len(header) > maxHeader && half > 0 {
		return cmp.Or(g.Note(ctx, lags[:half]), g.Note(ctx, lags[half:]))
	}
	functions := []string{g.Function}
	if subscribers := g.subscribers.Load(); subscribers != nil {
		functions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(*subscribers))...))))
	}
	for _, function := range functions {
		err = errors.Join(err, g.post(ctx, function, encode(nil), 0, string(header)))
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
		w.RawStr(`,"key":`)
		w.Base64(r.Key)
		w.RawStr(`,"value":`)
		w.Base64(r.Value)
		w.RawStr(`,"headers":{`)
		for j, header := range r.Headers {
			if j > 0 {
				w.Comma()
			}
			w.FieldStart(strings.ToValidUTF8(header.Key, "\uFFFD"))
			w.ByteStr(bytes.ToValidUTF8(header.Value, []byte("\uFFFD")))
		}
		w.RawStr("}}")
	}
	w.ArrEnd()
	return w.Buf
}

// post takes a 2xx for an answer only if it counts the records: a proxy's
// login page and a function that died are answered with 200 as well.
func (g *Gateway) post(ctx context.Context, function string, body []byte, records int, lags string) error {
	target := g.base.JoinPath("function", url.PathEscape(function)).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/vnd.kafka.binary.v2+json")
	if g.Token != "" {
		request.Header.Set("Authorization", "Bearer "+g.Token)
	}
	if lags != "" {
		request.Header.Set(status.LagHeader, lags)
	}
	receipt := struct{ Received int }{-1}
	if err := g.do(request, &receipt); err != nil {
		return err
	}
	if receipt.Received != records {
		return fmt.Errorf("%s did not confirm the %d records: check that --gateway and --function lead to the ingestor", target, records)
	}
	return nil
}

// do decodes the body of a 2xx into answer. Any other status is an [httpapi.Error].
func (g *Gateway) do(request *http.Request, answer any) error {
	const maxAnswer = 32 << 20
	response, err := g.client.Do(request)
	if err != nil {
		return httpapi.Errorf(http.StatusBadGateway, "unreachable", "%v", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode/100 == 2 {
		if err = cmp.Or(err, json.Unmarshal(body, answer)); err != nil {
			return fmt.Errorf("%s answered %s without the JSON expected (%w): check --gateway", request.URL, response.Status, err)
		}
		return nil
	}
	var failure struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &failure) // the gateway's own errors are text
	refusal := httpapi.Errorf(response.StatusCode, cmp.Or(failure.Error.Code, "gateway"), "%s answered %s: %.1000s",
		request.URL, response.Status, cmp.Or(failure.Error.Message, strings.Join(strings.Fields(string(body)), " ")))
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		return &retryAfter{refusal, time.Duration(seconds) * time.Second}
	}
	return refusal
}

// retryAfter is a failure that came with the time to wait.
type retryAfter struct {
	error
	pause time.Duration
}

func (r *retryAfter) Unwrap() error { return r.error }
