package keys

import (
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
)

func TestDistinctValuesGiveDistinctKeys(t *testing.T) {
	values := []string{"", "a", "a,y:b", "b,y:c", "c", `\`, `a\`, `\,`, ",", "__empty__", "___empty__", "_empty__", "__null__"}
	single, composite := &lakefmt.Config{Key: []string{"x"}}, &lakefmt.Config{Key: []string{"x", "y"}}
	seen := map[string][]string{}
	add := func(config *lakefmt.Config, texts ...string) {
		key, err := Parse(config, texts)
		if other, taken := seen[string(key)]; err != nil || taken || len(key) == 0 {
			t.Errorf("%q and %q share the key %q (%v)", texts, other, key, err)
		}
		seen[string(key)] = texts
	}
	for _, x := range values {
		add(single, x)
		for _, y := range values {
			add(composite, x, y)
		}
	}
	if _, ok := seen["x:a,y:c"]; !ok {
		t.Error("plain values are not spelled as Hudi spells them")
	}
}

func TestPartitionSelectors(t *testing.T) {
	config, s := &lakefmt.Config{Partition: []lakefmt.PartitionField{{Name: "region"}, {Name: "day"}}}, rowtest.Schema("region string", "day date")
	for _, c := range []struct {
		selector, path string
		selects        bool
	}{
		{"region=eu", "region=eu/day=2026-12-01", true},
		{"region=eu", "region=eu-west/day=2026-12-01", false},
		{"region=a/b/day=2026-12-01", "region=a%2Fb/day=2026-12-01", true},
		{"region=eu/day=2026-12-01", "region=eu/day=2026-12-02", false},
		{"region=", "region=__HIVE_DEFAULT_PARTITION__/day=2026-12-01", true},
	} {
		for selector, want := range map[string]bool{c.selector: c.selects, Selector(config, c.path): true} {
			if selects, err := Partitions(config, s, []string{selector}); err != nil || selects(c.path) != want {
				t.Errorf("%s on %s: want %v (%v)", selector, c.path, want, err)
			}
		}
	}
	if _, err := Partitions(config, s, []string{"day=2026-12-01"}); err == nil {
		t.Error("a selector may skip the first level")
	}
}
