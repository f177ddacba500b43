package tables_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestMasksOfAFile(t *testing.T) {
	stored := &lakefmt.Config{Key: []string{"id"}, Mask: lakefmt.Masks{"old": lakefmt.MaskHash}}
	for text, want := range map[string]string{
		"tables: {t: {cdc: op_key_only}}":                                        "map[old:hash]",
		"tables: {t: {mask: }}":                                                  "map[old:hash]",
		"tables: {t: {mask: {}}}":                                                "map[]",
		"tables: {t: {mask: {a: DROP, b: Keep_Last( 4 )}}}":                      "map[a:drop b:keep_last(4)]",
		"defaults: {mask: {a: drop}}":                                            "map[a:drop old:hash]",
		"defaults: {mask: {old: drop}}":                                          "map[old:drop]",
		"defaults: {mask: {old: none}}":                                          "map[old:hash]",
		"{defaults: {mask: {a: drop, b: drop}}, tables: {t: {mask: {A: none}}}}": "map[A:none b:drop]",
		"tables: {t: {mask: {a: hsah}}}":                                         `did you mean "hash"`,
		"tables: {t: {mask: {a: }}}":                                             "write drop, blank",
		"tables: {t: {mask: {a: keep_last(0)}}}":                                 "with N from 1",
		"tables: {t: {mask: [a]}}":                                               "give each column its mask",
		"tables: {t: {mask: {a: drop, A: hash}}}":                                "twice",
		"tables: {t: {key: [a], mask: {a: keep_last(4)}}}":                       "use hash",
		"tables: {t: {partition: [day(a)], mask: {a: hash}}}":                    "derived from the column",
		"tables: {t: {precombine: a, mask: {a: blank}}}":                         "no order",
	} {
		set, err := tables.Load(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(set.Config("t", stored).Mask)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
