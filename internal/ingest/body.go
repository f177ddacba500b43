package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"mime"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/internal/source/tabular"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Body ingests a body. Tables commit independently, so an error may come with commits.
func (s *Service) Body(ctx context.Context, req Request, body Body) (Answer, error) {
	req, err := s.checked(req)
	if err != nil {
		return newAnswer(), err
	}
	ctx, leave := s.lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	text, release, err := s.body.Read(ctx, intake.Source{Reader: body.Reader, Length: body.Length, Encoding: body.Encoding})
	if err != nil {
		return newAnswer(), err
	}
	defer release()
	if file := fileForm(text, body.ContentType); file != "" {
		return newAnswer(), invalid("the body is a %s file, and only JSON can be posted: load it with cdclake ingest TABLE FILE", file)
	}
	answer, _, err := s.text(ctx, req, &chunk{text: text, form: formOf(req, body.ContentType), final: true, whole: true})
	return answer, err
}

// fileForm names a body that is surely a file of rows, each line of which would become a dead letter.
// Cells alone do not show that, since they may be one bad record, and nor does a Content-Type, which may be wrong.
func fileForm(text []byte, contentType string) tabular.Form {
	media, _, _ := mime.ParseMediaType(contentType)
	if media != "text/csv" && media != "text/tab-separated-values" && !bytes.HasPrefix(text, []byte("PAR1\x15")) {
		return ""
	}
	file, _ := tabular.FormOf("", text[:min(len(text), tabular.SampleSize)], "") // Any other kind of file is left to the decoder.
	return file
}

func errBodyTooLarge(limit int64) error {
	return tooLarge("the body is over %s once decompressed, which is a quarter of LAKE_MEMORY: send it in parts, or raise that setting",
		humanize.IBytes(uint64(limit)))
}

func formOf(req Request, contentType string) form {
	f := form{asText, req.Input == inputRows, req.operation() == lakefmt.OpDelete}
	switch media, _, _ := mime.ParseMediaType(contentType); media {
	case "application/vnd.kafka.json.v2+json":
		f.as = asKafkaJSON
	case "application/vnd.kafka.binary.v2+json":
		f.as = asKafkaBinary
	}
	return f
}

// chunk is a part of a text. It starts at the start of a record.
type chunk struct {
	text []byte
	form form
	// final means that nothing follows, and whole that all of it must go into one batch.
	final, whole bool
	splitter     framing.Splitter
	// before counts the records of earlier chunks. most, if not zero, bounds a batch's, since more did not fit once decoded.
	before, most int
}

// text ingests the records of a chunk as one batch, and returns the text that is left.
func (s *Service) text(ctx context.Context, req Request, p *chunk) (answer Answer, rest []byte, err error) {
	const sliceSize, shortRecord = 24, 8
	drop, err := intake.Hold(ctx, sliceSize*int64(min(len(p.text)/shortRecord, s.maxRecords)))
	if err != nil {
		return newAnswer(), nil, err
	}
	defer drop()
	p.splitter.Scanned = paging.Touch
	start, most := p.splitter, cmp.Or(p.most, s.maxRecords)
	records, rest, byLines := p.splitter.Lines(p.text, p.final, most)
	for ; ; byLines = false {
		if !byLines {
			if records, rest, err = p.splitter.Split(p.text, p.final, most); err != nil {
				return newAnswer(), nil, err
			}
		}
		if p.whole && len(rest) > 0 {
			return newAnswer(), nil, tooLarge("there are more than %d records for one commit: send them in parts, or raise LAKE_MEMORY", s.maxRecords)
		}
		in := input{count: len(records), byLines: byLines, divisible: !p.whole}
		for _, record := range records {
			in.largest = max(in.largest, len(record))
		}
		in.read = func(d *decoder, i int) {
			defer paging.MakeRoom(len(records[i]))()
			d.text(records[i], p.form, lakefmt.Place{Record: p.before + i + 1})
			paging.Touch(len(records[i]))
		}
		if req.IdempotencyKey != "" {
			in.digest = digest(p.text[:len(p.text)-len(rest)])
		}
		switch answer, err = s.run(ctx, req, in); {
		case errors.Is(err, errDecodedTooLarge) && !p.whole && len(records) > 1:
			most = len(records) / 2
			p.splitter, p.most = start, most
		case !errors.Is(err, errNotLines):
			return answer, rest, err
		}
	}
}

// digest goes through a text in parts, since it may be mapped.
func digest(text []byte) uint64 {
	hash := xxhash.New()
	for part := range paging.Bits(text) {
		_, _ = hash.Write(part) // It never fails.
	}
	return hash.Sum64()
}
