package state

import (
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
)

// MaxNotices keeps a flood of notices out of the checkpoint.
const MaxNotices = 100

// Apply returns the state after the next entry. It appends to slices that it shares
// with s, so a state must be given only one successor, and by one goroutine.
func (s *State) Apply(e *Entry) *State {
	next := *s
	next.Version, next.Instant, next.EntryID = e.Version, e.Instant, e.ID
	next.applySettings(e)
	next.applyIngest(e)
	if e.Write != nil {
		next.applyWrite(e)
	}
	next.applyService(e)
	return &next
}

func (s *State) applySettings(e *Entry) {
	if e.Create != nil {
		s.Table = *e.Create
	}
	if e.Config != nil {
		// New settings are the remedy that notices ask for. Those that still hold come back.
		s.Config, s.Notices, s.Reshaped = e.Config, nil, e.Version
	}
	if e.Schema != nil {
		s.Schemas = append(s.Schemas, lakefmt.SchemaVersion{Version: e.Version, Instant: e.Instant, Schema: e.Schema})
		s.Reshaped = e.Version
	}
	if e.Exact != nil {
		s.Exact, s.Reshaped = append(s.Exact, e.Exact...), e.Version
	}
	for name, value := range e.Marks {
		s.Marks = with(s.Marks, name, value, value != "")
	}
	for name, after := range e.Holds {
		if after == nil {
			s.Holds = with(s.Holds, name, 0, false)
		} else {
			s.Holds = with(s.Holds, name, *after, true)
		}
	}
}

// with returns a copy of m in which name has a value, or is absent.
func with[V any](m map[string]V, name string, value V, present bool) map[string]V {
	edited := map[string]V{}
	maps.Copy(edited, m)
	if edited[name] = value; !present {
		delete(edited, name)
	}
	return edited
}

func (s *State) applyIngest(e *Entry) {
	if e.Keys != nil {
		s.Runs = append(s.Runs, index.Run{From: e.Version, Through: e.Version, Instant: e.Instant, Shards: []index.Shard{*e.Keys}})
	}
	if e.Keys != nil || e.Write != nil || e.Reserve != nil {
		s.Reservation = e.Reserve
	}
	if e.Watermark != nil {
		s.Watermark, s.Reshaped = *e.Watermark, e.Version
	}
	if e.Waiting != nil {
		s.Waiting, s.Reshaped = *e.Waiting, e.Version
	}
	if e.Letters != nil {
		s.applyLetters(e)
	}
	for _, notice := range e.Notices {
		notice.Instant = e.Instant
		kept := without(s.Notices, func(n lakefmt.Notice) bool { return n.Code == notice.Code && n.Subject == notice.Subject })
		s.Notices = slices.Concat(kept[max(len(kept)+1-MaxNotices, 0):], []lakefmt.Notice{notice})
	}
	s.Figures.Replays += e.Tally.Replays
	s.Figures.Truncated += e.Tally.Truncated
	s.Figures.Log = max(s.Figures.Log, e.Tally.Log)
	if e.Tally.SourceTime != 0 {
		s.Figures.SourceTime, s.Figures.SourceCommit = e.Tally.SourceTime, e.Instant
	}
}

// without is slices.DeleteFunc on a copy.
func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

func (s *State) applyLetters(e *Entry) {
	removed := func(p Parcel) bool { return slices.Contains(e.Letters.Remove, p.Object) }
	at := slices.IndexFunc(s.Letters, removed)
	if at < 0 {
		at = len(s.Letters)
	} else {
		s.Reshaped = e.Version
	}
	s.Letters = without(s.Letters, removed)
	if added := e.Letters.Add; added.Count > 0 {
		added.Since = e.Instant
		s.Letters = slices.Insert(s.Letters, at, added)
	}
}

func (s *State) applyWrite(e *Entry) {
	w := e.Write
	commit := &Commit{Version: e.Version, Instant: e.Instant, Content: w.Content, Replace: w.Replace, Files: len(w.Files)}
	s.Groups = slices.Clone(s.Groups)
	for _, id := range w.Dropped {
		g := s.edit(id)
		g.Retired, g.Dropped, s.Reshaped = e.Instant, true, e.Version
		commit.DroppedRows += g.Rows
	}
	for _, file := range w.Files {
		if file.Partition != nil {
			s.add(&Group{ID: file.Group, Partition: *file.Partition, Bulk: w.Bulk, Rows: file.Rows, Bytes: file.Bytes, Written: e.Instant})
			continue
		}
		g := s.edit(file.Group)
		g.Written, g.Rows, g.Bytes = e.Instant, g.Rows+file.Rows, max(g.Bytes+file.Bytes, 0)
		g.Logs = append(g.Logs, Log{Instant: e.Instant, Bytes: file.LogBytes, Checksum: file.Checksum})
	}
	if commit.AllCounts().Total() > 0 {
		s.Commits, s.LastWrite = append(s.Commits, commit), e.Instant
		s.Figures.Add(commit.AllCounts())
	}
	s.Timeline = append(s.Timeline, &Action{TimelineEntry: commit.TimelineEntry(), CDC: w.Total() > 0 && !w.OmitAfter})
}

// TimelineEntry describes the commit as an instant.
func (c *Commit) TimelineEntry() lakefmt.TimelineEntry {
	action := timeline.ActionDeltaCommit
	if c.Replace {
		action = timeline.ActionReplace
	}
	return lakefmt.TimelineEntry{
		Instant: c.Instant, Completed: c.Instant + 1, Action: string(action), State: completed,
		Version: c.Version, Operation: c.Operation, Counts: c.AllCounts(), Files: c.Files,
	}
}

const completed = "completed"

// edit replaces a group with a copy that may be changed. s.Groups must be a copy already.
func (s *State) edit(id uint64) *Group {
	i, _ := s.groupIndex(id)
	s.Groups[i] = new(*s.Groups[i])
	return s.Groups[i]
}

// add gives a group its first base file, at the state's instant. s.Groups must be a copy already.
func (s *State) add(g *Group) {
	g.Created, g.Bases = s.Instant, []Base{{Instant: s.Instant, Done: s.Instant, Bytes: g.Bytes}}
	i, _ := s.groupIndex(g.ID)
	s.Groups = slices.Insert(s.Groups, i, g)
}
