package query

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// The bounds that are words.
const (
	earliest = "earliest"
	latest   = "latest"
	snapshot = "snapshot"
)

var (
	ageSyntax = regexp.MustCompile(`^(?:([0-9]{1,5})d)?((?:[0-9.]+(?:ms|[hms]))*)$`)
	cutSyntax = regexp.MustCompile(`^cut(?::([1-9][0-9]{0,17}))?$`)
	// A plus sign that was not percent-encoded arrives as a space.
	lostPlus = regexp.MustCompile(` ([0-9]{2}:[0-9]{2})$`)
)

// Bounds reads the bounds of a query of one table.
type Bounds struct {
	Lake  *lake.Lake
	Table string
	View  *lake.View
}

// Parse reads the parameter of that name: "cut" for the newest cut, "cut:" and a cut's number,
// "savepoint:" and a name, or a time in any of its forms.
func (b Bounds) Parse(ctx context.Context, name, text string, oldest lakefmt.Instant) (lakefmt.Instant, error) {
	if savepoint, ok := strings.CutPrefix(text, "savepoint:"); ok {
		return b.View.Savepoint(savepoint)
	}
	match := cutSyntax.FindStringSubmatch(text)
	if match == nil {
		return parseTime(name, text, oldest)
	}
	number, _ := strconv.ParseUint(match[1], 10, 64) // none is zero
	return cut.Instant(ctx, b.Lake.Store(), b.Table, b.View, number)
}

// parseTime reads an instant, an RFC 3339 time, a date in UTC,
// an age such as 2h, "latest", or "earliest", which stands for oldest.
func parseTime(name, text string, oldest lakefmt.Instant) (lakefmt.Instant, error) {
	switch text {
	case earliest:
		return oldest, nil
	case latest:
		return lakefmt.Latest, nil
	}
	if instant, err := lakefmt.ParseInstant(text); err == nil {
		return instant, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, strings.ToUpper(lostPlus.ReplaceAllString(text, "+$1"))); err == nil {
			return lakefmt.InstantAt(t), nil
		}
	}
	if t, ok := parseAge(text); ok {
		return lakefmt.InstantAt(t), nil
	}
	return 0, invalid("%s is %.100q: write an instant of 17 digits, a time such as 2026-12-01T09:30:00Z, "+
		"an age such as 2h, earliest or latest", name, text)
}

func parseAge(text string) (time.Time, bool) {
	match := ageSyntax.FindStringSubmatch(text)
	if text == "" || match == nil {
		return time.Time{}, false
	}
	days, _ := strconv.Atoi(match[1]) // none is zero
	rest, err := time.ParseDuration("0s" + match[2])
	return time.Now().UTC().AddDate(0, 0, -days).Add(-rest), err == nil
}

func invalid(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, format, args...)
}
