// Package httpapi is what the routes of all functions have in common:
// the error body, strict query parameters, bearer tokens, the request log and the limit on requests.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// Error is a failure as a client sees it. It marshals to the value of the body's "error" member.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Earliest is the oldest bound that is left, in a 410.
	Earliest *lakefmt.Instant `json:"earliest,omitempty"`
	// Line and Column are the place of a mistake in a SQL script. They count characters from 1.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an error that no kind of lakefmt or storage covers. For bad input use [lakefmt.ErrInvalid].
func Errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// statusClientClosed is what access logs record for a caller that hung up.
const statusClientClosed = 499

// kinds is in order of precedence: what the store said explains more than a bare ErrRetry around it.
var kinds = []struct {
	kind         error
	status       int
	code, remedy string
}{
	{storage.ErrFull, http.StatusServiceUnavailable, "store_full", "free some space or raise the quota, then send the request again"},
	{s3.ErrSetup, http.StatusServiceUnavailable, "store_denied", ""},
	{storage.ErrDenied, http.StatusServiceUnavailable, "store_denied", "check the store's credentials and permissions, then send the request again"},
	{storage.ErrUnconditional, http.StatusServiceUnavailable, "store_unsafe", ""},
	{s3.ErrNoBucket, http.StatusServiceUnavailable, "no_bucket", ""},
	{lakefmt.ErrForbidden, http.StatusForbidden, "forbidden", ""},
	{lakefmt.ErrCorrupt, http.StatusInternalServerError, "table_damaged", "cdclake verify lists all damage"},
	{lakefmt.ErrNoTable, http.StatusNotFound, "unknown_table", ""},
	{lakefmt.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large", ""},
	{lakefmt.ErrUnsupported, http.StatusConflict, "unsupported", ""},
	{lakefmt.ErrConflict, http.StatusConflict, "conflict", ""},
	{lakefmt.ErrStale, http.StatusConflict, "conflict", ""},
	{lakefmt.ErrInvalid, http.StatusBadRequest, "bad_request", ""},
	{storage.ErrBadKey, http.StatusBadRequest, "bad_request", ""},
	{storage.ErrUnavailable, http.StatusServiceUnavailable, "unavailable", "send the request again"},
	{lakefmt.ErrRetry, http.StatusServiceUnavailable, "unavailable", ""},
	{context.DeadlineExceeded, http.StatusServiceUnavailable, "unavailable", "the time budget ran out, so send the request again"},
	{os.ErrDeadlineExceeded, http.StatusServiceUnavailable, "unavailable", "the time budget ran out, so send the request again"},
	{context.Canceled, statusClientClosed, "canceled", ""},
}

// Classify gives any error its status, code and remedy.
func Classify(err error) *Error {
	e := classify(err)
	if mistake, ok := errors.AsType[positioned](err); ok {
		e.Line, e.Column = mistake.Position()
	}
	return e
}

// positioned is an error about one place in the request's body.
type positioned interface {
	error
	Position() (line, column int)
}

// Withhold leaves of a run's failure what a caller with no token may learn. The message could name tables and databases.
func Withhold(err error) *Error {
	e := Classify(err)
	return Errorf(e.Status, e.Code, "the run failed: read the log, or call with a token")
}

func classify(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		wrapped := *known
		wrapped.Message = err.Error()
		return &wrapped
	}
	if cleaned, ok := errors.AsType[*lakefmt.CleanedError](err); ok {
		return &Error{Status: http.StatusGone, Code: "cleaned", Message: err.Error(), Earliest: &cleaned.Earliest}
	}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Errorf(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d bytes: send less at once", large.Limit)
	}
	for _, k := range kinds {
		if errors.Is(err, k.kind) {
			message := err.Error()
			if !strings.Contains(message, k.remedy) {
				message += "; " + k.remedy
			}
			return &Error{Status: k.status, Code: k.code, Message: message}
		}
	}
	return Errorf(http.StatusInternalServerError, "internal", "%v", err)
}

// Body returns {"error":{…}} and a newline. It also ends a stream whose status has been sent.
func (e *Error) Body() []byte {
	body, _ := json.Marshal(map[string]*Error{"error": e}) // strings and an instant always marshal
	return append(body, '\n')
}

// WriteError answers with err's status and body. Call it before anything else is written.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	e := Classify(err)
	LogError(r, e)
	switch e.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="cdclake"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	write(w, e.Status, e.Body())
}

// WriteJSON answers with a value as one line of JSON.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	write(w, status, append(body, '\n'))
	return nil
}

func write(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone cannot be told
}

// HandlerFunc is a handler that returns its failure, having written nothing.
type HandlerFunc func(http.ResponseWriter, *http.Request) error

// ServeHTTP implements [http.Handler].
func (f HandlerFunc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := f(w, r); err != nil {
		WriteError(w, r, err)
	}
}

// RequireMethod returns a 405, and sets the Allow header, unless the request has one of the methods.
func RequireMethod(w http.ResponseWriter, r *http.Request, methods ...string) error {
	if slices.Contains(methods, r.Method) {
		return nil
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	return Errorf(http.StatusMethodNotAllowed, "method_not_allowed", "this route does not take %s: use %s", r.Method, strings.Join(methods, " or "))
}

// UnknownRoute returns the 404 for a path that is none of the routes.
func UnknownRoute(r *http.Request, routes ...string) error {
	return Errorf(http.StatusNotFound, "unknown_route", "there is no route %.100q: use %s", r.URL.Path, strings.Join(routes, ", "))
}
