package ingestor

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/intake"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// The headers of OpenFaaS's Kafka connector. Any other with the prefix is a header of the record.
const (
	topicHeader     = "X-Topic"
	headerPrefix    = "X-Kafka-"
	partitionHeader = headerPrefix + "Partition"
	offsetHeader    = headerPrefix + "Offset"
	keyHeader       = headerPrefix + "Key"
	keyCodeHeader   = headerPrefix + "Key-Enc"
)

// The watchdog hides a body's length. So every record may take smallRecord bytes,
// and one that is longer draws on the account, up to the budget divided by largeShare.
const smallRecord, largeShare = 32 << 10, 32

func isRecord(r *http.Request) bool {
	return r.Header.Get(partitionHeader) != "" || r.Header.Get(offsetHeader) != ""
}

func (h *handler) serveRecord(w http.ResponseWriter, r *http.Request) error {
	if err := h.admit(r); err != nil {
		return err
	}
	entry, err := parseEntry(r)
	if err != nil {
		return err
	}
	if err := h.app.Ingest.CheckTopic(r.Context(), entry.Topic, entry.Table); err != nil {
		return err
	}
	ctx, leave := h.app.Lake.Account().Enter(r.Context(), account.Receiving)
	defer leave()
	if entry.Value, err = io.ReadAll(io.LimitReader(r.Body, smallRecord)); err != nil {
		return framing.Unreadable(err)
	}
	if encoding := r.Header.Get("Content-Encoding"); len(entry.Value) == smallRecord || encoding != "" {
		value, release, err := h.large.Read(ctx, intake.Source{
			Reader: io.MultiReader(bytes.NewReader(entry.Value), r.Body), Encoding: encoding,
			Binary: encoding == "", // It may be Avro, whose first bytes can look like a byte order mark.
		})
		if err != nil {
			return err
		}
		defer release()
		// The spool's object is the value in base64, which the encoder holds twice.
		if _, err := intake.Hold(ctx, 3*int64(len(value))); err != nil {
			return err
		}
		entry.Value = value
	}
	if err := h.app.Spool.Put(ctx, entry); err != nil {
		if h.app.Settings.Tokens.Access(r) == httpapi.Anonymous && !errors.Is(err, lakefmt.ErrInvalid) {
			h.app.Log.Error("record lost", "error", err.Error())
			return lakefmt.Errorf(lakefmt.ErrRetry, "the record was not spooled, and the log says why: send it again")
		}
		return err
	}
	return httpapi.WriteJSON(w, http.StatusAccepted, map[string]int{"received": 1, "spooled": 1})
}

// admit takes an open topic's record with no token, unless it has parameters: those could aim it at any table.
func (h *handler) admit(r *http.Request) error {
	open := slices.ContainsFunc(h.app.Settings.OpenTopics, func(pattern string) bool {
		matches, _ := path.Match(pattern, r.Header.Get(topicHeader)) // a malformed pattern opens nothing
		return matches
	})
	if open && r.URL.RawQuery == "" {
		return nil
	}
	if err := h.app.Settings.Tokens.Admit(r, httpapi.Write); err != nil {
		return fmt.Errorf("%w, or list the topic in LAKE_OPEN_TOPICS and send no parameters", err)
	}
	return nil
}

// parseEntry refuses now whatever would fail after the answer.
func parseEntry(r *http.Request) (spool.Entry, error) {
	p := httpapi.ParseParams(r, "table", "input", "op")
	p.OneOf("op", string(lakefmt.OpUpsert))
	number := func(header string, bits int) int64 {
		n, err := strconv.ParseUint(r.Header.Get(header), 10, bits)
		if err != nil {
			p.Failf("header %s is %.100q: write a whole number of zero or more", header, r.Header.Get(header))
		}
		return int64(n)
	}
	entry := spool.Entry{Table: p.String("table"), Record: ingest.Record{
		Topic: r.Header.Get(topicHeader), Partition: int32(number(partitionHeader, 31)), Offset: number(offsetHeader, 63),
		Key: []byte(r.Header.Get(keyHeader)), Headers: recordHeaders(r.Header),
	}}
	if entry.Topic == "" {
		p.Failf("header %s is missing: a single Kafka record needs its topic, partition and offset", topicHeader)
	}
	if p.String("input") != "" {
		entry.Input = p.OneOf("input", "rows")
	}
	if code := r.Header.Get(keyCodeHeader); code != "" {
		var err error
		entry.Key, err = base64.StdEncoding.DecodeString(string(entry.Key))
		if err != nil || code != "b64" {
			p.Failf("header %s is %.100q: write b64 with the key in base64, or leave it out", keyCodeHeader, code)
		}
	}
	if p.Has("table") {
		return entry, cmp.Or(p.Err(), tables.CheckName(entry.Table))
	}
	return entry, p.Err()
}

func recordHeaders(all http.Header) map[string]string {
	headers := map[string]string{}
	for name := range all {
		own, ok := strings.CutPrefix(name, headerPrefix)
		if ok && !slices.Contains([]string{partitionHeader, offsetHeader, keyHeader, keyCodeHeader}, name) {
			headers[strings.ToLower(own)] = all.Get(name)
		}
	}
	return headers
}

func recordLimit(memory int64) intake.Limit {
	limit := memory / largeShare
	tooLarge := lakefmt.Errorf(lakefmt.ErrTooLarge, "the record is over the limit of %s: raise LAKE_MEMORY", humanize.IBytes(uint64(limit)))
	return intake.Limit{Bytes: limit, Passed: tooLarge}
}
