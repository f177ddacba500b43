package state

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Seal ends a journal: no entry follows it. With neither To nor From, the table is dropped.
type Seal struct {
	// To is the table's new name. Reservation is the ID of the entry that holds that name for it.
	To          string `json:"to,omitempty"`
	Reservation uint64 `json:"reservation,omitempty"`
	// From is set in that entry, the first of the new folder, and is the old name. Arrived is the table's Arrival.Version there.
	From    string          `json:"from,omitempty"`
	Arrived lakefmt.Version `json:"arrived,omitempty"`
}

// Arrival says how a table came to its folder, if it was not created there.
type Arrival struct {
	// Version is that of the checkpoint with which the folder's journal begins.
	Version lakefmt.Version `json:"version"`
	// Name is set if the table has been renamed. Its Identity keeps the first name, which the Avro schemas in its files bear.
	Name string `json:"name,omitempty"`
	// Copy means that the table lives on where it came from. Branch is its Branch there.
	Copy   bool            `json:"copy,omitempty"`
	Branch lakefmt.Version `json:"branch,omitempty"`
}

// Name returns the table's present name.
func (s *State) Name() string {
	if s.Arrival.Name != "" {
		return s.Arrival.Name
	}
	return s.Table.Name
}

// JustArrived reports whether the table has had no entry in this folder.
func (s *State) JustArrived() bool { return s.Version > 0 && s.Version == s.Arrival.Version }

// UntouchedCopy reports whether the table is a copy that nothing has written to.
func (s *State) UntouchedCopy() bool { return s.Arrival.Copy && s.JustArrived() }

// Branch is the last version at which the table was a copy that then went its own way, or zero.
func (s *State) Branch() lakefmt.Version {
	if s.Arrival.Copy && !s.JustArrived() {
		return s.Arrival.Version
	}
	return s.Arrival.Branch
}

// Continues reports whether an earlier copy is of this table's past.
func (s *State) Continues(copied *State) bool {
	if copied.Table != s.Table || copied.Version > s.Version || copied.Version == s.Version && copied.EntryID != s.EntryID {
		return false
	}
	recovered := s.Arrival.Copy && s.Arrival.Branch == copied.Branch() && s.Arrival.Version >= copied.Version
	return recovered || s.Branch() == copied.Branch()
}

// Replaceable reports whether a checkpoint may take the state's place, with no entry to tell of that.
func (s *State) Replaceable() bool { return s.Seal != nil || s.UntouchedCopy() }

// CheckPresent fails for a table that has left its folder, or has yet to arrive there.
func (s *State) CheckPresent() error {
	switch seal := s.Seal; {
	case seal == nil:
		return nil
	case seal.From != "":
		return s.checkUnsealed()
	case seal.To != "":
		return lakefmt.Errorf(lakefmt.ErrNoTable, "table %q has been renamed to %s", s.Name(), seal.To)
	}
	return lakefmt.Errorf(lakefmt.ErrNoTable, "table %q has been dropped", s.Name())
}

func (s *State) checkUnsealed() error {
	const remedy = "try again in a minute. If this lasts, its process has ended: the compactor finishes the work, or run cdclake compact"
	switch seal := s.Seal; {
	case seal == nil:
		return nil
	case seal.From != "":
		return lakefmt.Errorf(lakefmt.ErrRetry, "table %s is being moved to this name: %s", seal.From, remedy)
	case seal.To != "":
		return lakefmt.Errorf(lakefmt.ErrRetry, "table %s is being renamed to %s, and its old name is not free yet: write to the new one, or %s", s.Name(), seal.To, remedy)
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "table %s is being dropped, and its name is not free yet: %s", s.Name(), remedy)
}

// Tombstone returns all that a sealed table's folder still has to say, which is nothing about its rows.
func (s *State) Tombstone() *State {
	return &State{
		Version: s.Version, Instant: s.Instant, EntryID: s.EntryID, Format: s.Format, FormatSince: s.FormatSince,
		Table: s.Table, Config: s.Config, Seal: s.Seal, Arrival: s.Arrival, Audit: s.Audit[max(len(s.Audit)-1, 0):],
	}
}

// Place is a folder that a table is to arrive in.
type Place struct {
	Arrival
	// Format is the one to write. Location and NoHints are as in a [Snapshot].
	Format   int
	Location string
	NoHints  bool
}

// Placed returns a state of its own for another folder. There the objects have the keys that keyOf gives for those in Needs.
// Iceberg's names are absolute, so only its newest version stays, and that counts as unpublished.
func (s *State) Placed(at Place, keyOf func(string) string) (*State, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	for key := range s.Needs() {
		if to := keyOf(key); to != key {
			text = bytes.ReplaceAll(text, []byte(`"`+key+`"`), []byte(`"`+to+`"`))
		}
	}
	next, err := Decode(s.Format, text)
	if err != nil {
		return nil, err
	}
	at.Version = s.Version
	next.Arrival, next.Seal, next.Reservation = at.Arrival, nil, nil
	next.Format, next.FormatSince, next.Checkpoint = at.Format, s.Version, s.Version
	for _, snapshot := range next.Views.Snapshots {
		snapshot.Location, snapshot.NoHints = at.Location, at.NoHints
	}
	if newest := next.Newest(lakefmt.Iceberg); newest != nil {
		series := next.Views.Series[lakefmt.Iceberg]
		series.Sequences = slices.Clone(series.Sequences[len(series.Sequences)-1:])
		next.Views.Series[lakefmt.Iceberg] = series
		next.Cursors = with(next.Cursors, lakefmt.Iceberg, newest.Version-1, true)
		next.Views.prune()
	}
	return next, nil
}
