package s3_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

func TestALongKeyIsABadKey(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	defer server.Close()
	config := s3.Config{Endpoint: server.URL, Bucket: "lake", Prefix: strings.Repeat("p", 199), Region: "us-east-1", Credentials: s3.Credentials{AccessKey: "key", SecretKey: "secret"}}
	store, err := s3.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	table := storage.Sub(store, "orders/")
	limit := storage.KeyLimit(table)
	if limit != 1024-200-7 {
		t.Errorf("the limit is %d", limit)
	}
	key := strings.Repeat("k", limit+1)
	_, statErr := table.Stat(t.Context(), key)
	_, getErr := table.Get(t.Context(), key)
	config.Prefix = strings.Repeat("p", 900)
	_, openErr := s3.Open(config)
	for _, err := range []error{statErr, getErr, openErr, table.Create(t.Context(), key, nil)} {
		if !errors.Is(err, storage.ErrBadKey) {
			t.Errorf("got %v", err)
		}
	}
}
