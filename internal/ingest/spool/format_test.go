package spool

import (
	"reflect"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
)

func TestFormat1(t *testing.T) {
	const (
		key  = ".cdclake/spool/t/0000000002-0000000000000000007-02862f98.v1"
		body = `{"Topic":"t","Partition":2,"Offset":7,"Key":"MQ==","Value":"e30=","Headers":{"h":"v"},"Table":"orders","Input":"rows","Configured":true}`
	)
	want := &Entry{
		Record: ingest.Record{Topic: "t", Partition: 2, Offset: 7, Key: []byte("1"), Value: []byte("{}"), Headers: map[string]string{"h": "v"}},
		Table:  "orders", Input: "rows", Configured: true,
	}
	if got, err := decode(key, []byte(body)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if gotKey, gotBody, err := want.encode(); err != nil || gotKey != key || string(gotBody) != body {
		t.Errorf("wrote %s: %s, %v", gotKey, gotBody, err)
	}
}
