package state

// A schema that other engines cannot lay over the older files is committed alone, and publishes nothing.
// One compaction then rewrites every file group, and publishes the schema together with the new files.
// No rows are written in between, since their publication would bring the schema too early.

// Outdated reports whether a group's base file is from before the last such schema.
func (s *State) Outdated(g *Group) bool {
	return s.Recoded != 0 && g.Created < s.Recoded && g.Current().Base.Instant < s.Recoded
}

// Recoding reports whether that compaction has yet to complete.
func (s *State) Recoding() bool {
	if s.Recoded == 0 {
		return false
	}
	for g := range s.Live() {
		if s.Outdated(g) {
			return true
		}
	}
	return false
}
