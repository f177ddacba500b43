// Package catalog keeps the definitions of scans, streams and views in the lake.
package catalog

import (
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Catalog is all definitions at one moment. Like SQL's other names, theirs ignore case.
type Catalog struct {
	Scans []Scan `json:"scans"`
	// Streams is in dependency order: each comes after those that write a table that it reads.
	Streams []Stream `json:"streams"`
	Views   []View   `json:"views,omitempty"`
	// Materialized is in the order of creation, so each comes after those that it reads.
	Materialized []Materialized `json:"materialized,omitempty"`
}

// Scan is a name for a table's changes if it is Streaming, and otherwise for its rows.
type Scan struct {
	Name      string `json:"name"`
	Table     string `json:"table"`
	Streaming bool   `json:"streaming,omitempty"`
	Net       bool   `json:"net,omitempty"`
}

// Stream is a statement that is run over each new range of a table's changes.
type Stream struct {
	Name string `json:"name"`
	// ID distinguishes the stream from a dropped one of the same name.
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	SQL     string    `json:"sql"`
	// Token is the named token that defined it, if one did.
	Token string `json:"token,omitempty"`
	// Feed is the one stream scan that it reads, and Target the table that it writes.
	Feed   Scan   `json:"feed"`
	Target string `json:"target"`
	// Scans, Tables and Views list all that it reads, also through a scan or a view.
	Scans  []string `json:"scans"`
	Tables []string `json:"tables"`
	Views  []string `json:"views,omitempty"`
}

// Scan returns the scan of that name, or nil.
func (c *Catalog) Scan(name string) *Scan {
	if i := slices.IndexFunc(c.Scans, func(s Scan) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return &c.Scans[i]
	}
	return nil
}

// Stream returns the stream of that name, or nil.
func (c *Catalog) Stream(name string) *Stream {
	if i := slices.IndexFunc(c.Streams, func(s Stream) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return &c.Streams[i]
	}
	return nil
}

// AddScan fails with ErrConflict if the name is taken.
func (c *Catalog) AddScan(scan Scan) error {
	if c.Scan(scan.Name) != nil {
		return conflict("scan %s exists: drop it first, or choose another name", scan.Name)
	}
	if c.View(scan.Name) != nil {
		return conflict("view %s exists: choose another name", scan.Name)
	}
	c.Scans = append(c.Scans, scan)
	return nil
}

// DropScan fails with ErrConflict while a stream or a view reads the scan.
func (c *Catalog) DropScan(scan Scan) error {
	for _, s := range c.Streams {
		if slices.Contains(s.Scans, scan.Name) {
			return conflict("stream %s reads scan %s: drop the stream first", s.Name, scan.Name)
		}
	}
	if err := c.checkNoViewReads("scan", scan.Name); err != nil {
		return err
	}
	c.Scans = slices.DeleteFunc(c.Scans, func(s Scan) bool { return s == scan })
	return nil
}

// AddStream fails with ErrConflict if the name is taken, a scan or a view has gone, or the stream closes a cycle.
func (c *Catalog) AddStream(stream Stream) error {
	if c.Stream(stream.Name) != nil {
		return conflict("stream %s exists: drop it first, or choose another name", stream.Name)
	}
	if !slices.Contains(c.Scans, stream.Feed) || slices.ContainsFunc(stream.Scans, func(name string) bool { return c.Scan(name) == nil }) {
		return conflict("a scan that stream %s reads was dropped meanwhile: create it again", stream.Name)
	}
	if slices.ContainsFunc(stream.Views, func(name string) bool { return c.View(name) == nil }) {
		return conflict("a view that stream %s reads was dropped meanwhile: create it again", stream.Name)
	}
	sorted, err := c.order(stream)
	if err == nil {
		c.Streams = slices.DeleteFunc(sorted, func(s Stream) bool { return s.Feed.Table == "" })
	}
	return err
}

// Order lists the IDs of the streams and the materialized views, each after those that write a table that it reads.
func (c *Catalog) Order() (ids []string, _ error) {
	sorted, err := c.order()
	for _, s := range sorted {
		ids = append(ids, s.ID)
	}
	return ids, err
}

// order sorts the streams, with some more. A materialized view counts as a stream with no feed.
func (c *Catalog) order(more ...Stream) ([]Stream, error) {
	o := sorter{all: slices.Concat(c.Streams, more)}
	for _, m := range c.Materialized {
		o.all = append(o.all, Stream{Name: m.Name, ID: m.ID, Target: m.Name, Tables: m.Inputs})
	}
	for i := range o.all {
		if err := o.visit(&o.all[i], nil); err != nil {
			return nil, err
		}
	}
	return o.sorted, nil
}

// DropStream removes the stream with that ID, if it is there.
func (c *Catalog) DropStream(id string) {
	c.Streams = slices.DeleteFunc(c.Streams, func(s Stream) bool { return s.ID == id })
}

// needs reports whether s reads what other writes. Looking rows up in its own target is no dependency.
func (s *Stream) needs(other *Stream) bool {
	return s.Feed.Table == other.Target || other.Target != s.Target && slices.Contains(s.Tables, other.Target)
}

type sorter struct{ all, sorted []Stream }

// visit adds a stream to the order, after those that it needs. path names the streams that led here, to report a cycle.
func (o *sorter) visit(s *Stream, path []string) error {
	if i := slices.Index(path, s.Name); i >= 0 {
		return conflict("the streams would form a cycle (%s reads from %s): write to a table that none of them reads",
			strings.Join(path[i:], " reads from "), s.Name)
	}
	if slices.ContainsFunc(o.sorted, func(done Stream) bool { return done.ID == s.ID }) {
		return nil
	}
	for i := range o.all {
		if !s.needs(&o.all[i]) {
			continue
		}
		if err := o.visit(&o.all[i], append(path, s.Name)); err != nil {
			return err
		}
	}
	o.sorted = append(o.sorted, *s)
	return nil
}

func conflict(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrConflict, format, args...)
}
