package state

import (
	"cmp"
	"encoding/binary"
	"iter"

	"github.com/google/uuid"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// Attic holds the data files that our history needs and other engines must no longer see.
const Attic = blob.Private + "attic/"

// FileID is a group's name in its files. Half of it is the table's ID, which marks the files as ours.
func (t Identity) FileID(group uint64) string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], t.ID)
	binary.BigEndian.PutUint64(id[8:], group)
	return id.String() + "-0"
}

// Owns reports whether a data file bears the table's ID.
func (t Identity) Owns(file groupfile.DataFile) bool {
	const tableHalf = len("00000000-0000-0000-")
	return len(file.FileID) == len(t.FileID(0)) && file.FileID[:tableHalf] == t.FileID(0)[:tableHalf]
}

// File is a data file that the table keeps.
type File struct {
	groupfile.DataFile
	InAttic bool
	Bytes   int64
	// StandIn is the upload that a redaction has put in the file's place, if any.
	StandIn string
}

// Key names the file's content, and is where it is kept while other engines read it.
func (f File) Key() string { return cmp.Or(f.StandIn, f.DataFile.Key()) }

// StoredKey is the file's key, wherever it is kept.
func (f File) StoredKey() string {
	if f.InAttic && f.StandIn == "" {
		return Attic + f.Key()
	}
	return f.Key()
}

// BaseFile returns a group's base file of an instant.
func (s *State) BaseFile(g *Group, instant lakefmt.Instant) File {
	superseded := len(g.Bases) == 0 || instant < g.Bases[0].Instant
	return File{
		DataFile: groupfile.DataFile{Partition: g.Partition, FileID: s.Table.FileID(g.ID), Instant: instant},
		InAttic:  superseded || g.hidden(s.Bounds), StandIn: g.standIn(instant),
	}
}

// LogFile returns a group's log file of an instant.
func (s *State) LogFile(g *Group, instant lakefmt.Instant) File {
	file := s.BaseFile(g, instant)
	file.Log = true
	return file
}

// Files lists every data file that the table keeps.
func (s *State) Files() iter.Seq[File] {
	return func(yield func(File) bool) {
		sized := func(file File, bytes int64) bool {
			file.Bytes = bytes
			return yield(file)
		}
		for _, g := range s.Groups {
			if g.KeepsBulkBase() && !sized(s.BaseFile(g, g.Created), g.Bytes) {
				return
			}
			for _, base := range g.Bases {
				if !sized(s.BaseFile(g, base.Instant), base.Bytes) {
					return
				}
			}
			for _, log := range g.Logs {
				if !sized(s.LogFile(g, log.Instant), log.Bytes) {
					return
				}
			}
		}
	}
}

// Removed lists the files that a clean, which gave next, takes out of the partition folders.
func (s *State) Removed(next *State) (removed []File) {
	stays := map[groupfile.DataFile]bool{}
	for file := range next.Files() {
		stays[file.DataFile] = !file.InAttic
	}
	for file := range s.Files() {
		if !file.InAttic && !stays[file.DataFile] {
			removed = append(removed, file)
		}
	}
	return removed
}

// Needs returns the keys of the objects that the state refers to, apart from the timeline's.
func (s *State) Needs() map[string]bool {
	needed := map[string]bool{s.Waiting.Object: true}
	for file := range s.Files() {
		needed[file.StoredKey()] = true
	}
	for _, run := range s.Runs {
		for i := range run.Shards {
			needed[run.Shards[i].Object] = true
		}
	}
	for _, commit := range s.Commits {
		needed[commit.Changes.Object] = true
	}
	for _, pack := range s.Packs {
		needed[pack.Directory.Object] = true
	}
	for _, file := range s.Letters {
		needed[file.Object] = true
	}
	for _, p := range s.Pending {
		for _, key := range p.Uploads() {
			needed[key] = true
		}
		for i := 0; p.Order != nil && i < len(p.Order.Moves); i++ {
			needed[p.Order.Moves[i].Object] = true
		}
	}
	for _, output := range s.Rewrite.Staged() {
		needed[output.Staged.Object] = true
	}
	for _, key := range s.Rebuild.Uploads() {
		needed[key] = true
	}
	for _, r := range s.Redactions {
		if r.Stage != lakefmt.Closing {
			needed[r.List.Object] = true
		}
	}
	s.addViewNeeds(needed)
	delete(needed, "")
	return needed
}

// StoredBytes sums the data files and change sets.
func (s *State) StoredBytes() (n int64) {
	for file := range s.Files() {
		n += file.Bytes
	}
	for _, commit := range s.Commits {
		n += commit.Changes.Length
	}
	for _, pack := range s.Packs {
		n += pack.Size()
	}
	return n
}
