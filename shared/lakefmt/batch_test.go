package lakefmt_test

import (
	"encoding/json"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestOnlyAPlaceInATopicShowsAnOffset(t *testing.T) {
	for want, place := range map[string]lakefmt.Place{
		`{"record":2}`: {Record: 2},
		`{"record":2,"topic":"t","partition":0,"offset":0}`: {Record: 2, Topic: "t"},
	} {
		if got, err := json.Marshal(place); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
