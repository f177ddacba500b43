package plan

import (
	"encoding/json"
	"slices"
	"strconv"
)

// The plan knows names by their offsets, so each view's query gets a range of its own, which is longer than any script.
const (
	// MaxViews is how many may be included.
	MaxViews  = 100
	viewRange = 1 << 23
)

// Include takes a ref for a view with that syntax tree and those names for its columns, and returns the refs in it.
// From then on the plan treats it as it does an entry of WITH, which sees no other.
func (p *Plan) Include(ref *Ref, tree []byte, columns []string) ([]*Ref, error) {
	root, err := decode(tree)
	if err != nil {
		return nil, err
	}
	p.views++
	start := p.views * viewRange
	root.All(func(n node) bool {
		if offset := n.Offset(); offset >= 0 {
			n["query_location"] = json.Number(strconv.Itoa(start + offset))
		}
		return true
	})
	var aliases []any
	for _, name := range columns {
		aliases = append(aliases, name)
	}
	query := root.Children("statements")[0].Child("node")
	p.named[ref.node.Offset()] = &cte{name: ref.Name, entry: node{"value": node{"query_node": query, "aliases": aliases}}}
	p.Refs = slices.DeleteFunc(p.Refs, func(r *Ref) bool { return r == ref })
	known := len(p.Refs)
	err = p.walk(root, scope{})
	refs := slices.Clone(p.Refs[known:])
	for _, r := range refs {
		r.Offset -= start
	}
	for _, w := range p.windows {
		w.Offset -= start
	}
	return refs, err
}
