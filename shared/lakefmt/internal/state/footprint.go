package state

// Footprint is about how much memory the state takes.
func (s *State) Footprint() int64 {
	const perItem, perFile, perColumn = 256, 64, 160
	items := len(s.Groups) + len(s.Packs) + len(s.Commits) + len(s.Pending) + len(s.Timeline) + len(s.History) + len(s.Letters)
	size := 0
	for i := range s.Runs {
		items += len(s.Runs[i].Shards)
	}
	for _, g := range s.Groups {
		size += len(g.Partition) + perFile*(len(g.Bases)+len(g.Logs))
	}
	for _, version := range s.Schemas {
		size += perColumn * len(version.Schema.Columns)
	}
	return int64(size + perItem*items + perFile*len(s.Successors))
}
