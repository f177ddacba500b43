package lakefmt

import (
	"slices"
	"time"
)

// Format is a table format in which a table is published for other engines.
type Format string

// Hudi is always published, since its data files are the ones that cdclake reads too.
const Hudi Format = "hudi"

// Iceberg and Delta are views: they list Hudi's base files, with what has changed since.
const (
	Iceberg Format = "iceberg"
	Delta   Format = "delta"
)

// DefaultPublishEvery is a new table's PublishPolicy.Every.
const DefaultPublishEvery = time.Minute

// PublishPolicy says in which formats a table is published, and how soon.
// A nil member keeps the stored value, or gives a new table the default. A stored policy has Every and Formats.
type PublishPolicy struct {
	// Every is how long a batch with PublishLater may stay unpublished. With zero, every batch is published at once.
	Every   *time.Duration `json:"every,omitempty"`
	Formats []Format       `json:"formats,omitempty"`
	// DeltaFeed adds Delta's change data feed, which is a second copy of every change. A stored policy may lack it: it is then off.
	DeltaFeed *bool `json:"delta_feed,omitempty"`
}

// Or fills in the members that are nil from stored, and then from the defaults.
func (p PublishPolicy) Or(stored PublishPolicy) PublishPolicy {
	for _, fallback := range []PublishPolicy{stored, {Every: new(DefaultPublishEvery), Formats: []Format{Hudi, Iceberg, Delta}}} {
		if p.Every == nil {
			p.Every = fallback.Every
		}
		if p.Formats == nil {
			p.Formats = fallback.Formats
		}
	}
	// A stored feed goes with its format.
	if p.DeltaFeed == nil && slices.Contains(p.Formats, Delta) {
		p.DeltaFeed = stored.DeltaFeed
	}
	return p
}

// HasDeltaFeed reports whether Delta's change data feed is on.
func (p PublishPolicy) HasDeltaFeed() bool { return p.DeltaFeed != nil && *p.DeltaFeed }

// Interval is Every, or the default if that is nil.
func (p PublishPolicy) Interval() time.Duration {
	if p.Every == nil {
		return DefaultPublishEvery
	}
	return *p.Every
}

func (p PublishPolicy) validate() error {
	unknown := func(f Format) bool { return f != Hudi && f != Iceberg && f != Delta }
	switch {
	case p.Interval() < 0:
		return Errorf(ErrInvalid, "setting publish.every must be a duration of zero or more")
	case p.Formats == nil:
	case slices.ContainsFunc(p.Formats, unknown) || len(slices.Compact(slices.Sorted(slices.Values(p.Formats)))) < len(p.Formats):
		return Errorf(ErrInvalid, "setting publish.formats is %.80v: name each of hudi, iceberg and delta at most once", p.Formats)
	case !slices.Contains(p.Formats, Hudi):
		return Errorf(ErrInvalid, "setting publish.formats is %v: add hudi, which cannot be turned off, since all formats share its files", p.Formats)
	case p.HasDeltaFeed() && !slices.Contains(p.Formats, Delta):
		return Errorf(ErrInvalid, "setting publish.delta_feed is true, and publish.formats is %v: add delta, or set delta_feed to false", p.Formats)
	}
	return nil
}

// PublishStatus says how far one format is behind the table.
type PublishStatus struct {
	Format Format `json:"format"`
	// Instant is the newest commit that the format's readers see.
	Instant Instant `json:"instant"`
	// Behind counts the commits that they do not see yet. Oldest is the first of those.
	Behind int     `json:"behind"`
	Oldest Instant `json:"oldest,omitempty"`
	// Failing means that a publication has been unfinished for four leases, or that so many wait that writes are refused.
	Failing bool `json:"failing,omitempty"`
	// MovedFrom is the folder that Iceberg's metadata names, if the table is now found in another.
	MovedFrom string `json:"moved_from,omitempty"`
}
