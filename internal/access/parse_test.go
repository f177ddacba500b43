package access_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/access"
)

func TestGrants(t *testing.T) {
	entries, err := access.Parse(`
support:  {token: [old, new], read: [orders, "ticket*", "*_x1"], hide: {orders: [card], "*": ssn}}
shop-cdc:
  token: 0123
  write: shop_*
`, nil)
	if err != nil {
		t.Fatal(err)
	}
	support, shop := entries[0], entries[1]
	for _, c := range []struct{ got, want string }{
		{fmt.Sprint(support.Tokens, shop.Tokens), "[old new] [0123]"},
		{fmt.Sprint(support.Reads("orders"), support.Reads("tickets"), support.Reads("orders2"), support.Reads("Orders"), support.Writes("orders")), "true true false false false"},
		{fmt.Sprint(support.Reads("a_x1"), support.Reads("_view_a_ABCDEFGH_x1")), "true false"},
		{fmt.Sprint(shop.Writes("shop_a"), shop.Writes("myshop_a"), shop.Reads("shop_a")), "true false false"},
		{fmt.Sprint(support.Hidden("ORDERS"), support.Hidden("tickets"), shop.Hidden("orders")), "[card ssn] [ssn] []"},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
	for _, none := range []string{"", "{}\n"} {
		if entries, err := access.Parse(none, nil); entries != nil || err != nil {
			t.Errorf("%q gave %v, %v", none, entries, err)
		}
	}
}

func TestMistakesNameTheirLineAndNoToken(t *testing.T) {
	const first = "a: {token: s3cret-a, read: [t]}\n"
	for text, want := range map[string]string{
		"s3cret":                     "line 1: write a line for each token",
		"# s3cret":                   "line 1: there are only comments",
		"a: {token: s3cret, read: [": "line 1: this is not YAML",
		first + "b: {token: *s3cret, read: [t]}\nc: {}":            "line 2: this is not YAML",
		first + "b: {token: s3cret, read: [*]}":                    "line 2: this is not YAML",
		first + "b: {token: \"s3cret, read: [t]}\nc: {}":           "line 2: this is not YAML",
		first + "---\nb: {token: s3cret, read: [t]}":               "line 2: a second document",
		first + "b: s3cret":                                        "line 2: give the name its settings",
		first + "b: {token:s3cret, read: [t]}":                     "line 2: a setting is unknown",
		first + "s3cret: {read: [t]}":                              "line 2: the name has no token",
		first + "s3cret: {token: s3cret, read: [t]}":               "line 2: the token is also another's, or is its own name",
		first + "b: {token: s3cret-a, read: [t]}":                  "line 2: the token is also another's",
		first + "b: {token: s3cret-of-all, read: [t]}":             "line 2: the token is also another's",
		first + "a: {token: s3cret, read: [t]}":                    "line 2: a name comes twice",
		first + "LAKE_READ_TOKEN: {token: s3cret, read: [t]}":      "line 2: a token's name has",
		first + "b: {token: '', read: [t]}":                        "line 2: a token is ASCII text",
		first + "b: {token: , read: [t]}":                          "line 2: a token is ASCII text",
		first + "b: {token: s3cret too, read: [t]}":                "line 2: a token is ASCII text",
		first + "b: {token: s3cret}":                               "line 2: the token may do nothing",
		first + "b:\n  token: s3cret\n  read: [public.t]":          "line 4: write tables as a list",
		first + "b: {token: s3cret, read: [t], hide: [c]}":         "line 2: hide takes a list",
		first + "b: {token: s3cret, read: [t], hide: {t: }}":       "line 2: hide takes a list",
		first + "b: {token: s3cret, read: [t], hide: {t: ['c*']}}": "line 2: hide takes a list of whole column names",
		first + "b: {token: s3cret, read: [t], hide: {u: [c]}}":    "line 2: hide names a table that the token does not read",
	} {
		_, err := access.Parse(text, []string{"s3cret-of-all"})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "LAKE_ACCESS, "+want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
