package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Features names what a release must know, beyond the table's format, to read it and to write it.
type Features struct {
	Reader []string `json:"reader,omitempty"`
	Writer []string `json:"writer,omitempty"`
}

// The features: the index may hold moves; a range writes base files, and no logs.
const (
	featureMoves       = "moves"
	featureCopyOnWrite = "copy_on_write"
)

// knownFeatures lists what this release knows beyond format 2.
var knownFeatures = []string{featureMoves, featureCopyOnWrite}

// CopyOnWrite reports whether that is the table's type, which only a rebuild changes.
func (s *State) CopyOnWrite() bool { return s.Config != nil && s.Config.Type == lakefmt.CopyOnWrite }

// Requiring returns the features that the table needs once it has an entry, or nil if that adds none.
func (s *State) Requiring(body Body) *Features {
	var feature string
	if rewrite, ok := body.(*Rewrite); ok && rewrite.Order != nil {
		feature = featureMoves
	}
	if in, ok := body.(*Ingest); ok && in.Config != nil && in.Config.Type == lakefmt.CopyOnWrite {
		feature = featureCopyOnWrite
	}
	if feature == "" || slices.Contains(s.Requires.Reader, feature) {
		return nil
	}
	return &Features{Reader: append(slices.Clip(s.Requires.Reader), feature), Writer: append(slices.Clip(s.Requires.Writer), feature)}
}

func unknownOf(features []string) []string {
	return without(features, func(name string) bool { return slices.Contains(knownFeatures, name) })
}

// CheckReadable fails if this release could misread the table. A member that it does not
// know is harmless only if the table says that it has features which concern writers alone.
func (s *State) CheckReadable() error {
	if missing := unknownOf(s.Requires.Reader); len(missing) > 0 {
		return lakefmt.Errorf(lakefmt.ErrUnsupported, "reading the table needs the features %.60q, which this release lacks: upgrade cdclake", missing)
	}
	if s.unknown != "" && len(unknownOf(s.Requires.Writer)) == 0 {
		return lakefmt.Errorf(lakefmt.ErrUnsupported, "the table's journal uses a feature that this release lacks (%.100s): upgrade cdclake", s.unknown)
	}
	return nil
}

// CheckWritable fails if this release could damage the table by writing or deleting any object.
func (s *State) CheckWritable() error {
	if missing := unknownOf(s.Requires.Writer); len(missing) > 0 {
		return lakefmt.Errorf(lakefmt.ErrUnsupported, "writing the table needs the features %.60q, which this release lacks: upgrade cdclake", missing)
	}
	return cmp.Or(s.CheckReadable(), s.checkUnsealed())
}

func (s *State) applyFormat(h *Header) {
	if h.Format != s.Format {
		s.Format, s.FormatSince = h.Format, h.Version
	}
	if h.Requires != nil {
		s.Requires = *h.Requires
	}
	s.unknown = cmp.Or(s.unknown, h.unknown)
}

// publishAtOnce gives the settings of format 1 the policy that it had no name for.
// The upgrade keeps it, so that the table's readers notice nothing.
func publishAtOnce(config *lakefmt.Config) {
	if config != nil {
		config.Publish = lakefmt.PublishPolicy{Every: new(time.Duration(0)), Formats: []lakefmt.Format{Primary}}
	}
}

// Visible returns the state that queries answer from. That is s, except in a table of format 1, whose
// commits count once they are published: replicas of both releases then give the same answers.
func (s *State) Visible() *State {
	if s.Format == 1 && len(s.Pending) > 0 {
		return s.Pending[0].before
	}
	return s
}
