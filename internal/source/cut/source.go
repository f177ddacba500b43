// Package cut stores what the lake knows of a database that cdclake reads itself: its slot, its cursor, and its cuts.
//
// Tables commit separately. A cut is a position in the database's log, with each table's last commit at that position.
// So the tables, read at a cut, are in a state that the database really had.
package cut

import (
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Source is one record of a database. Each change of it is stored under the next Number.
type Source struct {
	Name   string `json:"name"`
	Number uint64 `json:"number"`
	// ID starts the names of the slot and the publications. Epoch counts the slots that the source has had.
	ID    string `json:"id"`
	Epoch int    `json:"epoch"`
	// Include and Exclude are the patterns of its tables, for a run that gives none.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Server says whose log the Cursor is in. All transactions before that are stored. Both are zero until the slot exists.
	Server Server `json:"server"`
	Cursor uint64 `json:"cursor"`
	Cut    Cut    `json:"cut"`
	// Followed names the tables that have taken their changes up to the Cursor. Any other may have missed some.
	Followed []string `json:"followed,omitempty"`
	Health
}

// Server identifies a log.
type Server struct {
	System   string `json:"system"`
	Timeline int32  `json:"timeline"`
	Database string `json:"database"`
}

// Cut is a state of the database.
type Cut struct {
	// Number is that of the record which first had it.
	Number uint64 `json:"number"`
	// Position is spelled as the database spells it. Time is that of the last transaction before it, if that is known.
	Position string    `json:"position"`
	Time     time.Time `json:"time,omitzero"`
	// Tables has those that are copied.
	Tables map[string]lakefmt.Instant `json:"tables,omitempty"`
}

// Health is what the last run has to tell the status.
type Health struct {
	Seen time.Time `json:"seen"`
	// Once means that the run was meant to stop when it had caught up, and Removed that its slot has been dropped on purpose.
	Once    bool `json:"once,omitempty"`
	Removed bool `json:"removed,omitempty"`
	// LagSeconds is the age of what has yet to be read, and HeldBytes the log that the slot keeps on the server.
	LagSeconds float64 `json:"lag_seconds"`
	HeldBytes  int64   `json:"wal_held_bytes"`
	Copies     []Copy  `json:"copies,omitempty"`
	Notes      []Note  `json:"notes,omitempty"`
	// Error says why the run has stopped, and what to do.
	Error string `json:"error,omitempty"`
}

// Copy is the progress of a table's copy. Estimate is the database's guess at its rows, or zero.
type Copy struct {
	Table    string `json:"table"`
	Rows     int64  `json:"rows"`
	Estimate int64  `json:"estimate"`
}

// Note is a warning or advice. Table is empty if it is about the whole source. Path is the database's name for it.
type Note struct {
	Path    string `json:"source_table,omitempty"`
	Table   string `json:"table,omitempty"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Advice  bool   `json:"advice,omitempty"`
}

const labelPrefix = "sync:"

// Label is the Config.Source of the table that holds a source's table.
func Label(source, table string) string { return labelPrefix + source + " (" + table + ")" }

// ParseLabel undoes Label. It returns nothing for a table that no sync feeds.
func ParseLabel(label string) (source, table string) {
	rest, ok := strings.CutPrefix(label, labelPrefix)
	if !ok {
		return "", ""
	}
	source, table, _ = strings.Cut(rest, " (")
	return source, strings.TrimSuffix(table, ")")
}
