// Package transfer takes one state of a table to another folder, for a rename or a copy.
//
// It fetches the objects that the state needs, and no garbage. Creating the state's checkpoint there is the one commit
// point: what makes the table visible to other engines is staged before that, and installed after it (see package journal).
// The journal's entries stay behind. Those that hold rows or keys become uploads, and Iceberg's files are written anew.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Folder is a handle on a table's folder.
type Folder struct {
	*table.Table
	Publisher *publish.Publisher
}

// Look returns the folder's newest state, which may be sealed or that of no table, with all that it has published.
func (f Folder) Look(ctx context.Context) (*state.State, error) {
	head, err := f.Journal.Refresh(ctx)
	if err != nil || head.Version == 0 {
		return head, err
	}
	if err := f.Publisher.Probe(ctx); err != nil {
		return nil, err
	}
	return f.Journal.Known().Visible(), nil
}

// Settle finishes an arrival. It writes no entry.
func (f Folder) Settle(ctx context.Context) error {
	head, err := f.Journal.Refresh(ctx)
	if err != nil || !head.JustArrived() {
		return err
	}
	if err := f.Journal.Install(ctx, head); err != nil {
		return err
	}
	return f.Publisher.Views.Finish(ctx)
}

// item is an object that the target must have.
type item struct {
	key string
	// from is the source's object. If it has no key, body is the content.
	from storage.Object
	body []byte
	// visible means that readers act on it as soon as it exists. optional means that the source need not have it.
	visible, optional bool
}

// Plan is a state as it will be in the target, and its objects.
type Plan struct {
	State *state.State
	// Missing lists what the state needs and the source lacks: the cleaner has passed the state, or the table is damaged.
	Missing []string

	items      map[string]*item
	checkpoint []byte
	listed     map[string]storage.Object
}

// The uses of an entry's object. A publisher deletes the staged rows when it is done, so they cannot share one with others.
const useContent, useStaged = 0, 1

func carried(key string, use uint64) string {
	if v, ok := journal.ParseEntryKey(key); ok {
		return blob.CarriedKey(v, use)
	}
	return key
}

// NewPlan lists the source. s must be from its Look, and target is the store of the new folder.
func NewPlan(ctx context.Context, source Folder, s *state.State, target storage.Store, arrival state.Arrival) (_ *Plan, err error) {
	p := &Plan{items: map[string]*item{}, listed: map[string]storage.Object{}}
	place := state.Place{Arrival: arrival, Format: source.Limits.Format, Location: storage.Location(target), NoHints: !storage.CanUpdate(target)}
	if p.State, err = s.Placed(place, func(key string) string { return carried(key, useContent) }); err != nil {
		return nil, err
	}
	objects, err := source.Blobs.List(ctx, storage.Listing{})
	if err != nil {
		return nil, fmt.Errorf("list the folder of table %s: %w", source.Name, err)
	}
	for _, object := range objects {
		p.listed[object.Key] = object
	}
	// A source whose own arrival was cut short has the newest of some objects in its staging folder.
	for _, object := range objects {
		if key, staged := strings.CutPrefix(object.Key, journal.StagedKey(s.Version, "")); staged {
			p.listed[key] = object
		}
	}
	p.addNeeds(s)
	p.addHudi(datafile.Current(source.Blobs, p.State))
	if err := p.addDelta(ctx, source); err != nil {
		return nil, err
	}
	identity, entry := &item{key: journal.IdentityKey(s.Table)}, &item{key: journal.EntryKey(s.Version), visible: true}
	p.items[identity.key], p.items[entry.key] = identity, entry
	if p.checkpoint, entry.body, err = journal.EncodeArrival(p.State); err != nil {
		return nil, err
	}
	slices.Sort(p.Missing)
	return p, p.checkKeys(storage.KeyLimit(target))
}

func (p *Plan) add(from string, it item) {
	object, listed := p.listed[from]
	switch {
	case listed:
		it.from = object
		p.items[it.key] = &it
	case !it.optional:
		p.Missing = append(p.Missing, from)
	}
}

func (p *Plan) addNeeds(s *state.State) {
	optional := map[string]bool{}
	for file := range s.Files() {
		optional[file.StoredKey()] = s.PendingAt(file.Instant) != nil
	}
	for key := range s.Needs() {
		p.add(key, item{key: carried(key, useContent), optional: optional[key]})
	}
	for i, pending := range s.Pending {
		if from := pending.Staged.Object; from != "" {
			p.State.Pending[i].Staged.Object = carried(from, useStaged)
			p.add(from, item{key: carried(from, useStaged)})
		}
	}
}

func (p *Plan) addHudi(r datafile.Reader) {
	published := hudi.ObjectsOf(r)
	if published.Properties != nil {
		p.items[hudi.PropertiesKey] = &item{key: hudi.PropertiesKey, body: published.Properties, visible: true}
	}
	for _, key := range published.Markers {
		p.add(key, item{key: key, visible: true})
	}
	for _, key := range published.Files {
		p.add(key, item{key: key})
	}
	for _, key := range published.Possible {
		p.add(key, item{key: key, optional: true})
	}
}

func (p *Plan) checkKeys(limit int) error {
	for _, key := range p.keys() {
		if len(key) > limit {
			return lakefmt.Errorf(lakefmt.ErrInvalid, "the key %.100s… has %d bytes, and the new folder leaves room for %d: choose a shorter name or path", key, len(key), limit)
		}
	}
	return nil
}

// keys are sorted, so that a simulated run repeats.
func (p *Plan) keys() []string { return slices.Sorted(maps.Keys(p.items)) }

// ErrOvertaken means that the source has lost an object of the plan. A plan of its newest state may do without that.
var ErrOvertaken = errors.New("the source has removed an object meanwhile")
