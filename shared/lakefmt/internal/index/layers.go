package index

import "github.com/cdclake/cdclake/shared/lakefmt/internal/frame"

// Layers cuts a run where its shards' keys start over, oldest first. Only a rebuild's run has more than one.
func (r *Run) Layers() (layers []Run) {
	start := 0
	for end := 1; end <= len(r.Shards); end++ {
		if end == len(r.Shards) || Compare(r.Shards[end].First, r.Shards[end-1].Last) <= 0 {
			layer := *r
			layer.Shards, start = r.Shards[start:end], end
			layers = append(layers, layer)
		}
	}
	return layers
}

// Append encodes a state by itself, for a sort.
func (s *State) Append(dst []byte) []byte { return appendState(dst, s, &numbers{}) }

// Decode reads what Append wrote. The state points into the fields.
func (s *State) Decode(f *frame.Fields) { readState(f, numbers{}, s) }
