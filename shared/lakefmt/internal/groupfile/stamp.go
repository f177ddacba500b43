package groupfile

import (
	"strconv"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	instantLength = 17
	// seqnoTask stands between the instant and the counter of a _hoodie_commit_seqno.
	seqnoTask = "_0_"
)

// parseInstant is a quick and lax ParseInstant. It carries a field that is out of range into the next.
func parseInstant[Text string | []byte](text Text) (lakefmt.Instant, bool) {
	n, ok := parseDigits(text)
	if !ok || len(text) != instantLength {
		return 0, false
	}
	date, clock, millis := int(n/1e9), int(n/1e3%1e6), int(n%1e3)
	return lakefmt.InstantAt(time.Date(date/1_00_00, time.Month(date/1_00%1_00), date%1_00,
		clock/1_00_00, clock/1_00%1_00, clock%1_00, millis*1e6, time.UTC)), true
}

func parseDigits[Text string | []byte](text Text) (n int64, ok bool) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, len(text) > 0 && len(text) <= 19 && n >= 0
}

// Stamper writes and reads the meta columns that name a row's change. It remembers
// the last instant, which neighbouring rows tend to share. The zero value is ready for use.
type Stamper struct {
	instant lakefmt.Instant
	text    []byte
}

// Format returns _hoodie_commit_time and _hoodie_commit_seqno, which are valid until the next call.
func (s *Stamper) Format(instant lakefmt.Instant, seq int64) (commitTime, seqno []byte) {
	if instant != s.instant || s.text == nil {
		s.instant, s.text = instant, append(instant.Append(s.text[:0]), seqnoTask...)
	}
	s.text = strconv.AppendInt(s.text[:instantLength+len(seqnoTask)], seq, 10)
	return s.text[:instantLength], s.text
}

// Parse reads a _hoodie_commit_seqno.
func (s *Stamper) Parse(seqno []byte) (instant lakefmt.Instant, seq int64, ok bool) {
	const prefix = instantLength + len(seqnoTask)
	if len(seqno) < prefix {
		return 0, 0, false
	}
	if s.text == nil || string(seqno[:prefix]) != string(s.text[:prefix]) {
		if instant, ok = parseInstant(seqno[:instantLength]); !ok || string(seqno[instantLength:prefix]) != seqnoTask {
			return 0, 0, false
		}
		s.instant, s.text = instant, append(s.text[:0], seqno[:prefix]...)
	}
	seq, ok = parseDigits(seqno[prefix:])
	return s.instant, seq, ok
}
