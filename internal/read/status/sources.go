package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/source/cut"
)

// maxHeld is how much WAL a slot may keep on its server before that is a warning.
const maxHeld = 4 << 30

// Source is a database that cdclake sync reads, as its last run left it.
type Source struct {
	Name string `json:"name"`
	// Cut is the newest cut's number, which the bound cut:NUMBER takes. Tables lists those that are in it.
	Cut      uint64   `json:"cut"`
	Position string   `json:"position"`
	Tables   []string `json:"tables"`
	cut.Health
}

func (m *Monitor) readSources(ctx context.Context) (sources []Source, failures error) {
	names, failures := cut.Names(ctx, m.Lake.Store())
	for _, name := range names {
		stored, err := cut.Load(ctx, m.Lake.Store(), name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		s := Source{Name: name, Cut: stored.Cut.Number, Position: stored.Cut.Position, Tables: []string{}, Health: stored.Health}
		for table := range stored.Cut.Tables {
			s.Tables = append(s.Tables, table)
		}
		slices.Sort(s.Tables)
		sources = append(sources, s)
	}
	return sources, failures
}

func (s *Source) warnings(now time.Time) (warnings []Warning) {
	warn := func(holds, advice bool, code, format string, args ...any) {
		if holds {
			warnings = append(warnings, Warning{Code: code, Subject: s.Name, Advice: advice, Message: "Source " + s.Name + " " + fmt.Sprintf(format, args...)})
		}
	}
	if s.Removed {
		warn(true, true, "sync_removed", "has had its slot removed, so its tables no longer change. To go on, run: cdclake sync --name %s --resync", s.Name)
		return warnings
	}
	silent, behind := now.Sub(s.Seen).Truncate(time.Second), time.Duration(s.LagSeconds)*time.Second
	warn(s.Error != "", false, "sync_stopped", "has stopped: %s", s.Error)
	warn(s.Error == "" && silent > tolerance, s.Once, "sync_silent",
		"was last read %s ago, and its slot holds back the server's WAL meanwhile. Run cdclake sync, or end it for good with: cdclake sync --name %s --remove", silent, s.Name)
	warn(behind > tolerance, false, "sync_behind", "is %s behind. Read the sync's log. If it is only slow, raise LAKE_MEMORY.", behind)
	warn(s.HeldBytes > maxHeld, false, "wal_held", "holds back %s of WAL, which could fill the server's disk. "+
		"Check that the sync keeps up, and end any transaction that has been open for long.", humanize.IBytes(uint64(s.HeldBytes)))
	return warnings
}

// addSources puts each note with its table, or with the lake if that is not among the report's.
// With only one table, it keeps only that table's source.
func (r *Report) addSources(sources []Source, oneTable bool, now time.Time) {
	r.Sources = []Source{}
	for _, s := range sources {
		if oneTable && r.Tables[0].source != s.Name {
			continue
		}
		r.Sources, r.Warnings = append(r.Sources, s), append(r.Warnings, s.warnings(now)...)
		for _, note := range s.Notes {
			warning := Warning{Code: note.Code, Subject: note.Table, Message: note.Message, Advice: note.Advice}
			at := slices.IndexFunc(r.Tables, func(t Table) bool { return t.Table == note.Table && t.source == s.Name })
			switch {
			case s.Removed:
			case at >= 0:
				t := &r.Tables[at]
				t.Warnings, t.Healthy = append(slices.Clip(t.Warnings), warning), t.Healthy && note.Advice
			case !oneTable || note.Table == "":
				r.Warnings = append(r.Warnings, warning)
			}
		}
	}
}
