package catalog

import "slices"

// Derived lists the tables that streams and materialized views compute from one, directly or not, sorted.
func (c *Catalog) Derived(table string) []string {
	found := []string{table}
	add := func(inputs []string, from, target string) {
		if slices.Contains(inputs, from) && !slices.Contains(found, target) {
			found = append(found, target)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, s := range c.Streams {
			add(append([]string{s.Feed.Table}, s.Tables...), found[i], s.Target)
		}
		for _, m := range c.Materialized {
			add(m.Inputs, found[i], m.Name)
		}
	}
	return slices.Sorted(slices.Values(found[1:]))
}
