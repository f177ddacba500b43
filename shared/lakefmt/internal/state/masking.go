package state

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Masking is what a table remembers about its masks, beside the setting.
type Masking struct {
	// Key is a fingerprint of the key with which values have been hashed.
	Key string `json:"key,omitempty"`
	// Withheld lists the source's columns that drop keeps out of the schema.
	Withheld []string `json:"withheld,omitempty"`
	// Clear lists the masks that are newer than some of what the table stores.
	Clear []string `json:"clear,omitempty"`
}

// applyMasking comes before the entry's settings and schema, since it compares them with what was there.
func (in *Ingest) applyMasking(s *State) {
	if in.Masking != nil {
		s.Masking, s.Reshaped = *in.Masking, s.Version
	}
	if in.Config == nil || s.Config == nil {
		return
	}
	var stillClear []string
	for _, name := range in.Config.Mask.Hidden() {
		wasClear := slices.ContainsFunc(s.Masking.Clear, func(c string) bool { return strings.EqualFold(c, name) })
		if wasClear || s.MayShow(name, in.Config.Mask[name]) {
			stillClear = append(stillClear, name)
		}
	}
	s.Masking.Clear = stillClear
}

// MayShow reports whether the table may store values of a column that a new mask would hide.
func (s *State) MayShow(column string, next lakefmt.Mask) bool {
	if s.Config == nil || s.Config.Mask.Of(column).Covers(next) {
		return false
	}
	if len(s.Letters) > 0 || s.Waiting.Count > 0 {
		return true
	}
	for _, c := range s.Schema().Columns {
		if strings.EqualFold(c.Name, column) || strings.EqualFold(c.Was, column) {
			return s.Figures.Inserted > 0
		}
	}
	return false
}

// SourceHas reports whether the source still sends a column, as far as the table knows.
func (s *State) SourceHas(column string) bool {
	for _, c := range s.Schema().Columns {
		if !c.Dropped && strings.EqualFold(c.Name, column) {
			return true
		}
	}
	return slices.ContainsFunc(s.Masking.Withheld, func(name string) bool { return strings.EqualFold(name, column) })
}

// MaskNotices returns the warnings that last as long as a mask hides less than it seems to.
func (s *State) MaskNotices() (notices []lakefmt.Notice) {
	warn := func(code, column, format string, args ...any) {
		notices = append(notices, lakefmt.Notice{Code: code, Subject: column, Instant: s.Instant, Urgent: true, Message: fmt.Sprintf(format, args...)})
	}
	for _, name := range s.Masking.Clear {
		warn("mask-pending", name, "column %.80q is masked in new changes, but older rows, history and dead letters are still clear. "+
			"To mask them, run: cdclake apply --rewrite %s", name, s.Name())
	}
	for _, name := range s.Config.Mask.Hidden() {
		if len(s.Schemas) > 0 && !s.SourceHas(name) {
			warn("mask-unused", name, "setting mask names %.80q, but the records have no such column, so it hides nothing. "+
				"Correct the name in the tables file, or remove it, and run: cdclake apply %s", name, s.Name())
		}
	}
	return notices
}
