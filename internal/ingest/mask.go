package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/registry"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// A table masks its rows itself. This file masks the records that are stored as records: in dead letters, beside waiting events, and in the spool.

var errWithheld = errors.New(lake.WithheldReason)

// parsed is one record that has been read, and not applied.
type parsed struct {
	*decoder
	// message is never nil. With err, it holds what could be read.
	message *debezium.Message
	err     error
}

// parseOnly gives one record to a decoder that stops once it has the message.
func (s *Service) parseOnly(ctx context.Context, read func(*decoder)) *parsed {
	j, end := s.lookingJob(ctx, Request{})
	defer end()
	p := &parsed{decoder: newDecoder(j, false, nil)}
	p.inspect = func(m *debezium.Message, err error) { p.message, p.err = m, err }
	read(p.decoder)
	if j.ctx.Err() != nil {
		p.err = context.Cause(j.ctx)
	}
	return p
}

// lookingJob returns a job that builds no events.
func (s *Service) lookingJob(ctx context.Context, req Request) (_ *job, end func()) {
	j := &job{Service: s, req: req, byName: map[string]*target{}, arena: account.NewArena(account.From(ctx))}
	j.ctx, j.stop = context.WithCancelCause(ctx)
	return j, func() {
		j.stop(nil)
		j.arena.Close()
	}
}

// mask returns the record in JSON, with only the headers that still mean something.
func (p *parsed) mask(masker *lake.Masker, notices func() []lakefmt.Notice) (Record, []debezium.HiddenValue, error) {
	a := &p.arrival
	table := debezium.Table{Config: masker.Config, Schema: masker.Schema, Notices: notices}
	builder, err := debezium.NewBuilder(table, debezium.InferredTypes{}, p.job.unavailable, &p.arena)
	if err != nil {
		return Record{}, nil, err
	}
	masked, err := builder.MaskRecord(&a.input, p.message, masker.AppendText)
	// The headers of a change of key hold the other key.
	r := Record{Key: masked.Key, Value: masked.Value, Headers: map[string]string{}}
	for name, present := range map[string]bool{newKeyHeader: a.headers.newKey, oldKeyHeader: a.headers.oldKey} {
		if present {
			r.Headers[name] = ""
		}
	}
	if a.headers.unchanged != "" {
		r.Headers[p.job.unchangedHeader] = a.headers.unchanged
	}
	return r, masked.Hidden, err
}

// maskLetter is the lake's function for masking a dead letter.
func (s *Service) maskLetter(ctx context.Context, masker *lake.Masker, letter *lakefmt.DeadLetter) (bool, error) {
	p := s.parseOnly(ctx, func(d *decoder) { d.replay(letter) })
	// A record is not given up because this process cannot reach its schema.
	if errors.Is(p.err, lakefmt.ErrRetry) || errors.Is(p.err, registry.ErrSetting) || ctx.Err() != nil {
		return false, errors.Join(p.err, ctx.Err())
	}
	if p.err != nil || p.message.Skip != "" {
		return false, nil
	}
	// A renamed column would be kept clear.
	notice, renamed := masker.Watch().See(p.message.Columns())
	r, hidden, err := p.mask(masker, nil)
	if notice != nil || renamed != nil || err != nil {
		return false, nil //nolint:nilerr // The letter then keeps no bytes.
	}
	f, record := p.arrival.form, &r
	f.as = asValue
	if r.Key == nil && len(r.Headers) == 0 {
		record = nil
	}
	letter.Raw, letter.Format = r.Value, f.format(record, s.unchangedHeader)
	if slices.ContainsFunc(hidden, func(h debezium.HiddenValue) bool { return quotes(letter.Reason, h) }) {
		letter.Reason = "the reason is not kept, since it quotes a masked value: replay the letter, which applies it or says what is still wrong"
	}
	return true, nil
}

// quotes reports whether a reason has the start of a value. A short one is in many texts by chance, so its column must be there too.
func quotes(reason string, h debezium.HiddenValue) bool {
	const short, start = 4, 20
	return strings.Contains(reason, h.Text[:min(len(h.Text), start)]) && (len(h.Text) >= short || strings.Contains(reason, strconv.Quote(h.Column)))
}

// lookupTime bounds the wait for a table's masks. The spool takes records while their table cannot be read.
const lookupTime = 5 * time.Second

// MaskRecord returns a Kafka record as it may be stored until it is ingested: as it is, unless its table has masks.
// It fails if the record can be masked only later, as when the key is missing.
func (s *Service) MaskRecord(ctx context.Context, req Request, record Record) (Record, error) {
	req, err := s.checked(req)
	if err != nil {
		return record, err
	}
	ctx = access.Unrestricted(ctx) // The masks hold whoever sends the record. Its drain checks the sender's rights.
	p := s.parseOnly(ctx, func(d *decoder) {
		d.record(&record, form{as: asValue, rows: req.Input == inputRows}, lakefmt.Place{Record: 1})
	})
	masker, notices, err := s.maskerFor(ctx, req, p)
	if masker == nil || p.err == nil && p.message.Skip != "" {
		return record, err
	}
	if errors.Is(p.err, ErrSetting) || errors.Is(p.err, lakefmt.ErrRetry) {
		return record, fmt.Errorf("the record's table has masks, and it cannot be masked: %w", p.err)
	}
	masked := Record{Value: []byte("withheld")} // This is not JSON, so it becomes a dead letter.
	if p.err == nil {
		if _, err := masker.Watch().See(p.message.Columns()); err != nil {
			return record, asSetting(err)
		}
		if masked, _, err = p.mask(masker, notices); err != nil {
			return record, asSetting(err)
		}
	}
	record.Key, record.Value, record.Headers = masked.Key, masked.Value, masked.Headers
	return record, nil
}

// maskerFor routes a record, and returns its table's masks as they are now, or else as they were last seen.
func (s *Service) maskerFor(ctx context.Context, req Request, p *parsed) (*lake.Masker, func() []lakefmt.Notice, error) {
	looking, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	topic := string(p.arrival.topic)
	name := cmp.Or(req.Table, s.tables.Route(topic))
	if name == "" {
		j, end := s.lookingJob(looking, req)
		defer end()
		name = tables.NameAfter(topic)
		if t := j.resolve(topic, string(p.message.Origin.Table)); t != nil {
			name = t.handle.Name()
		}
	}
	handle, err := s.lake.Table(name)
	if err != nil {
		return nil, nil, err
	}
	settings := func(stored *lakefmt.Config) lakefmt.Config { return s.tables.Config(name, stored) }
	masker, err := handle.Masker(looking, settings)
	if err != nil && !errors.Is(err, lakefmt.ErrMaskKey) {
		masker, err = handle.KnownMasker(settings)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("table %s: %w", name, asSetting(err))
	}
	return masker, func() []lakefmt.Notice {
		view, err := handle.View(ctx)
		if err != nil {
			return nil
		}
		return view.Status().Notices
	}, nil
}

// withholdUnreadable replaces a parser's error, which may quote the record, if the record's table has masks.
func withholdUnreadable(s *partialBatch, err error) error {
	if s != nil && s.target.hasMasks() {
		return errWithheld
	}
	return err
}

func (t *target) hasMasks() bool { return len(t.Config.Mask.Hidden()) > 0 }

// withholdStrays empties the bad records that name no table, if they may be a masked table's: they are kept by whichever is near.
func (j *job) withholdStrays() {
	hasStrays := slices.ContainsFunc(j.decoders, func(d *decoder) bool { return d.strays != nil })
	if !hasStrays || !j.tables.HasMasks() && !slices.ContainsFunc(j.targets, (*target).hasMasks) {
		return
	}
	for _, d := range j.decoders {
		withhold := func(letters []lakefmt.DeadLetter) {
			for i, letter := range letters {
				if _, stray := slices.BinarySearch(d.strays, letter.Place.Record); stray {
					letters[i] = lakefmt.DeadLetter{Place: letter.Place, Reason: lake.WithheldReason, Raw: fmt.Appendf(nil, "withheld: %s", letter.Place)}
				}
			}
		}
		withhold(d.unrouted)
		for _, s := range d.batches {
			withhold(s.bad)
		}
	}
}
