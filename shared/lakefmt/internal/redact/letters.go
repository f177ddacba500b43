package redact

import (
	"bytes"
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Letters returns the dead letters that stay, and counts those that have gone or now differ.
func (r *Rule) Letters(ctx context.Context, letters []lakefmt.DeadLetter) (kept []lakefmt.DeadLetter, n int64, err error) {
	mentions := r.newSearch()
	for _, letter := range letters {
		staleKey := letter.Key != "" && letter.Instant < r.rekeyed
		if staleKey {
			letter.Key = ""
		}
		switch {
		case letter.Instant > r.redaction.Through:
		case r.masks != nil:
			var differs bool
			if letter, differs, err = r.masks.letter(ctx, letter); err != nil {
				return nil, 0, err
			} else if differs || staleKey {
				n++
			}
		case letter.Key != "" && r.Names([]byte(letter.Key)), letter.Key == "" && mentions(&letter):
			n++
			continue
		}
		kept = append(kept, letter)
	}
	return kept, n, nil
}

// distinctive is the length from which a key is unlikely to occur in other rows' bytes by chance.
const distinctive = 6

// maxCombinations bounds the keys that are tried for one record.
const maxCombinations = 1 << 20

// newSearch is for records that could not be decoded, and so have no known key. It looks for JSON members that are
// named as the key columns. In a record with none, it looks for the bytes of the keys.
func (r *Rule) newSearch() func(*lakefmt.DeadLetter) bool {
	members := make([]*regexp.Regexp, len(r.config.Key))
	for i, column := range r.config.Key {
		members[i] = regexp.MustCompile(`"` + regexp.QuoteMeta(column) + `"\s*:\s*("(?:[^"\\]|\\.)*"|[^\s,}\]]+)`)
	}
	return func(letter *lakefmt.DeadLetter) bool {
		// A Kafka record's key is escaped within Format.
		format, _ := url.QueryUnescape(letter.Format)
		text := paging.Concat(letter.Raw, []byte("\n"+format+"\n"+letter.Reason))
		values, combinations := make([][]string, len(members)), 1
		for i, member := range members {
			values[i] = valuesOf(member, text)
			combinations = min(combinations*len(values[i]), maxCombinations)
		}
		if len(values) > 0 && combinations > 0 && combinations < maxCombinations {
			return r.namesAny(nil, values)
		}
		return slices.ContainsFunc(r.Keys, func(key Key) bool { return len(key.Record) >= distinctive && bytes.Contains(text, key.Record) })
	}
}

func valuesOf(member *regexp.Regexp, text []byte) (values []string) {
	for _, match := range member.FindAllSubmatch(text, -1) {
		var value string
		if json.Unmarshal(match[1], &value) != nil {
			value = string(bytes.TrimPrefix(match[1], []byte(`"`)))
		}
		values = append(values, value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// namesAny tries each way to complete a key with the values of its remaining columns.
func (r *Rule) namesAny(chosen []string, rest [][]string) bool {
	if len(rest) == 0 {
		key, err := keys.Parse(r.config, chosen)
		return err == nil && r.Names(key)
	}
	return slices.ContainsFunc(rest[0], func(value string) bool { return r.namesAny(append(slices.Clip(chosen), value), rest[1:]) })
}
