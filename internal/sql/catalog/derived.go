package catalog

import "slices"

// Derived lists the tables that streams and materialized views compute from one, directly or not, sorted.
func (c *Catalog) Derived(table string) []string {
	var (
		found []string
		visit func(from string)
	)
	add := func(inputs []string, from, target string) {
		if slices.Contains(inputs, from) && target != table && !slices.Contains(found, target) {
			found = append(found, target)
			visit(target)
		}
	}
	visit = func(from string) {
		for _, s := range c.Streams {
			add(append([]string{s.Feed.Table}, s.Tables...), from, s.Target)
		}
		for _, m := range c.Materialized {
			add(m.Inputs, from, m.Name)
		}
	}
	visit(table)
	slices.Sort(found)
	return found
}
