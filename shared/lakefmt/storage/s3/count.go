package s3

import (
	"net/http"
	"net/http/httptrace"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// countingTransport counts a request as it is sent, so one that finds no server is left out.
type countingTransport struct {
	next    http.RoundTripper
	counter storage.Counter
}

func (t countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	kind := kindOf(r)
	trace := &httptrace.ClientTrace{WroteHeaders: func() { t.counter.Count(kind) }}
	return t.next.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}

func kindOf(r *http.Request) storage.Request {
	switch {
	case r.Method == http.MethodHead:
		return storage.Head
	case r.Method == http.MethodDelete:
		return storage.Delete
	case r.Method != http.MethodGet:
		return storage.Put
	case r.URL.Query().Has("list-type"):
		return storage.List
	}
	return storage.Get
}
