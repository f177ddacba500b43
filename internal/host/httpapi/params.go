package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Params reads a query strictly, because a parameter that is silently ignored gives a wrong answer
// that looks right. Read every value, then check [Params.Err] once.
type Params struct {
	values url.Values
	err    error
}

// ParseParams refuses a malformed query, a parameter that is not among the known ones, and one
// that is given twice. A known name that ends in "..." may be repeated.
func ParseParams(r *http.Request, known ...string) *Params {
	values, err := url.ParseQuery(r.URL.RawQuery)
	p := &Params{values: values}
	if err != nil {
		p.Failf("the query is malformed (%v): percent-encode its values", err)
	}
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = strings.TrimSuffix(name, "...")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case len(known) == 0:
			p.Failf("unknown parameter %.100q: this route takes none", name)
		case !slices.Contains(names, name):
			p.Failf("unknown parameter %.100q%s: this route takes %s", name, nearmatch.Hint(name, names), strings.Join(names, ", "))
		case len(values[name]) > 1 && !slices.Contains(known, name+"..."):
			p.Failf("parameter %s is given %d times: give it once", name, len(values[name]))
		}
	}
	return p
}

// Err returns the first problem, as a [lakefmt.ErrInvalid].
func (p *Params) Err() error { return p.err }

// Failf records a problem, unless there is one already.
func (p *Params) Failf(format string, args ...any) {
	if p.err == nil {
		p.err = lakefmt.Errorf(lakefmt.ErrInvalid, format, args...)
	}
}

// Has reports whether the parameter is given, even with an empty value.
func (p *Params) Has(name string) bool { return p.values.Has(name) }

// String returns the value, or "".
func (p *Params) String(name string) string { return p.values.Get(name) }

// Strings returns all values of a parameter that may be repeated.
func (p *Params) Strings(name string) []string { return p.values[name] }

// Required returns a value that must not be empty.
func (p *Params) Required(name string) string {
	if p.String(name) == "" {
		p.Failf("parameter %s is missing: add ?%s=…", name, name)
	}
	return p.String(name)
}

// OneOf returns one of the choices, by default the first.
func (p *Params) OneOf(name string, choices ...string) string {
	if !p.Has(name) {
		return choices[0]
	}
	value := p.String(name)
	if !slices.Contains(choices, value) {
		p.Failf("parameter %s is %.100q%s: use one of %s", name, value, nearmatch.Hint(value, choices), strings.Join(choices, ", "))
	}
	return value
}

// Bool returns a parameter that is false by default.
func (p *Params) Bool(name string) bool {
	return read(p, name, false, "true or false", strconv.ParseBool)
}

// Int returns a whole number of at least low.
func (p *Params) Int(name string, fallback, low int) int {
	return read(p, name, fallback, "a whole number from "+strconv.Itoa(low), func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if n < low {
			return 0, strconv.ErrRange
		}
		return n, err
	})
}

// Duration returns a duration of zero or more. A bare number counts seconds.
func (p *Params) Duration(name string, fallback time.Duration) time.Duration {
	return read(p, name, fallback, "a duration such as 30s", func(text string) (time.Duration, error) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		d, err := time.ParseDuration(text)
		if d < 0 {
			return 0, strconv.ErrRange
		}
		return d, err
	})
}

func read[T any](p *Params, name string, fallback T, want string, parse func(string) (T, error)) T {
	if !p.Has(name) {
		return fallback
	}
	value, err := parse(p.String(name))
	if err != nil {
		p.Failf("parameter %s is %.100q: write %s", name, p.String(name), want)
		return fallback
	}
	return value
}
