// Package registry reads Avro that is framed for a Confluent schema registry. It rewrites a
// key or value as the JSON that Kafka Connect would have sent, so that both are read alike.
package registry

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// An error that a retry may cure is a lakefmt.ErrRetry. Any other, except these two, means that the record is bad.
var (
	// ErrSetting marks an error that the registry's URL or credentials cause.
	ErrSetting = errors.New("the schema registry is not set up")
	// ErrNoSchema marks a record whose schema is unknown or cannot be used.
	ErrNoSchema = errors.New("no such schema")
)

const (
	timeout = 10 * time.Second
	// maxSchema bounds a schema's text, and maxCached the texts that are kept.
	maxSchema = 4 << 20
	maxCached = 32 << 20
)

// Client fetches each schema once. It is safe for concurrent use.
type Client struct {
	base    *url.URL
	fetches singleflight.Group

	mu     sync.Mutex
	plans  map[string]*plan
	cached int
}

// New returns a client for the registry at a URL. With none, it refuses all Avro.
func New(address string) (*Client, error) {
	c := &Client{plans: map[string]*plan{}}
	if address == "" {
		return c, nil
	}
	var err error
	if c.base, err = url.Parse(address); err != nil || c.base.Host == "" || c.base.Scheme != "http" && c.base.Scheme != "https" {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "LAKE_SCHEMA_REGISTRY_URL must be a URL such as http://registry:8081")
	}
	return c, nil
}

// Locate returns the registry's path for the schema of a key or value, and the datum. The path is empty
// unless data is Avro. header is the value of the Kafka header that may carry the schema's ID.
func (c *Client) Locate(data []byte, header string) (path string, datum []byte) {
	const idFrame, guidFrame = 5, 17
	switch {
	case len(data) == 0:
	case len(header) == guidFrame && header[0] == 1:
		return "schemas/guids/" + uuid.UUID([]byte(header[1:])).String(), data
	case len(data) >= idFrame && data[0] == 0 && (c.base != nil || data[1] == 0):
		// With no registry, bytes that would be an ID in the millions are more likely just a bad record.
		return "schemas/ids/" + strconv.FormatUint(uint64(binary.BigEndian.Uint32(data[1:])), 10), data[idFrame:]
	}
	return "", data
}

// AppendJSON writes a datum as an object with schema and payload, of at most limit bytes.
func (c *Client) AppendJSON(ctx context.Context, dst []byte, path string, datum []byte, limit int) ([]byte, error) {
	p, err := c.plan(ctx, path)
	if err != nil {
		return dst, err
	}
	return p.appendJSON(dst, datum, limit)
}

func (c *Client) plan(ctx context.Context, path string) (*plan, error) {
	c.mu.Lock()
	p := c.plans[path]
	c.mu.Unlock()
	if p != nil {
		return p, nil
	}
	fetched, err, _ := c.fetches.Do(path, func() (any, error) {
		// Other requests may be waiting for this one's answer.
		texts, err := c.fetchWithReferences(context.WithoutCancel(ctx), path)
		if err != nil {
			return nil, err
		}
		p, err := compile(texts...)
		if err != nil {
			return nil, lakefmt.Errorf(ErrNoSchema, "the registry's %s is not an Avro schema that Kafka Connect writes: %w", path, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cached += len(p.prefix)
		if c.cached > maxCached {
			c.plans, c.cached = map[string]*plan{}, len(p.prefix)
		}
		c.plans[path] = p
		return p, nil
	})
	p, _ = fetched.(*plan)
	return p, err
}

func (c *Client) fetch(ctx context.Context, path string) (*document, error) {
	if c.base == nil {
		return nil, lakefmt.Errorf(ErrSetting, "the records are Avro: name their schema registry in LAKE_SCHEMA_REGISTRY_URL")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address := c.base.JoinPath(path)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "reach the schema registry in LAKE_SCHEMA_REGISTRY_URL: %w", err)
	}
	defer response.Body.Close()
	var answer struct {
		document
		SchemaType string `json:"schemaType"`
		ErrorCode  int    `json:"error_code"`
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxSchema))
	const schemaNotFound = 40403
	switch status := response.StatusCode; {
	case err != nil || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "the schema registry failed to answer for %s (%s): send the records again", path, response.Status)
	case json.Unmarshal(body, &answer) == nil && answer.ErrorCode == schemaNotFound:
		return nil, lakefmt.Errorf(ErrNoSchema, "the schema registry has no %s: set LAKE_SCHEMA_REGISTRY_URL to the one that the connector uses, "+
			"or register the schema again under its ID", path)
	case status != http.StatusOK || answer.Schema == "":
		return nil, lakefmt.Errorf(ErrSetting, "%s gave no schema (%s): check the URL, user and password in LAKE_SCHEMA_REGISTRY_URL", address.Redacted(), response.Status)
	case answer.SchemaType != "" && answer.SchemaType != "AVRO":
		return nil, lakefmt.Errorf(ErrSetting, "the records are %.20s: set the connector's converters to Avro or to JsonConverter", answer.SchemaType)
	}
	return &answer.document, nil
}
