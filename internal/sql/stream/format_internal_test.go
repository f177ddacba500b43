package stream

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestFormat1StaysReadable(t *testing.T) {
	const stored = `{"format":1,"cursors":{
		"A":{"after":"19700101000001000","snapshot":{"version":4,"rows":9,"done":5,"resume":{"moment":"19700101000002000","group":3,"key":"Nw=="}}},
		"B":{"after":"00000000000000000","inside":{"instant":"19700101000003000","seq":6},"shrink":2,"error":"why"}}}`
	want := mark{Format: 1, Cursors: map[string]*cursor{
		"A": {After: 1000, Snapshot: &snapshot{Version: 4, Rows: 9, Done: 5, Resume: rowPlace{Moment: 2000, Group: 3, Key: []byte("7")}}},
		"B": {Inside: feedPlace{Instant: 3000, Seq: 6}, Shrink: 2, Error: "why"},
	}}
	var got mark
	if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
