//go:build sql

package duck

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Error is DuckDB's complaint about a statement.
type Error struct {
	Message string
	// Offset is where it lies in the statement, or -1.
	Offset int
	kind   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the kind, one of lakefmt's, or nil for a fault of DuckDB's own.
func (e *Error) Unwrap() error { return e.kind }

// ErrNoTree means that a statement is not one whose syntax tree DuckDB gives out.
var ErrNoTree = errors.New("the statement has no syntax tree")

func newError(message, position string) *Error {
	offset, err := strconv.Atoi(position)
	if err != nil {
		offset = -1
	}
	message = strings.Replace(message, "Values list", "Table", 1)              // DuckDB's word for any view
	message, _, _ = strings.Cut(message, " when casting from source column #") // a name of a view's plan
	message, _, _ = strings.Cut(message, ` Use "SET `)                         // advice that cannot be taken here
	return &Error{Message: strings.Join(strings.Fields(message), " "), Offset: offset, kind: lakefmt.ErrInvalid}
}

func (db *DB) translate(failure string) error {
	var report struct {
		Type     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	if _, body, _ := strings.Cut(failure, "{"); json.Unmarshal([]byte("{"+body), &report) != nil {
		report.Type, _, _ = strings.Cut(failure, " Error: ")
		report.Message = failure
	}
	e := newError(report.Message, report.Position)
	switch report.Type {
	case "Out of Memory":
		if strings.Contains(report.Message, "max_temp_directory_size") {
			return lakefmt.Errorf(lakefmt.ErrTooLarge, "the statement needs more than its %s of memory and %s of disk: "+
				"touch fewer rows at once, or raise LAKE_MEMORY or LAKE_DISK_CACHE", humanize.IBytes(uint64(db.limits.Memory)), humanize.IBytes(uint64(db.limits.Spill)))
		}
		return OverMemory(db.limits.Memory)
	case "IO":
		e.Message, e.kind = "DuckDB could not use its files in TMPDIR, so check that it has room and try again: "+e.Message, lakefmt.ErrRetry
	case "Constraint":
		e.kind = lakefmt.ErrConflict
		if strings.HasPrefix(e.Message, "NOT NULL") {
			e.kind = lakefmt.ErrInvalid
		}
	case "INTERNAL", "FATAL":
		e.Message, _, _ = strings.Cut("DuckDB failed: "+report.Message, "\n")
		e.kind = nil
	}
	return e
}

// OverMemory is the error of a statement that needs more than its limit.
func OverMemory(limit int64) error {
	return lakefmt.Errorf(lakefmt.ErrTooLarge,
		"the statement needs more than its %s of memory: touch fewer rows at once, or raise LAKE_MEMORY", humanize.IBytes(uint64(limit)))
}

// parseError reads the failure that json_serialize_sql reports in place of a tree.
func parseError(tree string) error {
	if !strings.HasPrefix(tree, `{"error":true`) {
		return nil
	}
	var report struct {
		Message  string `json:"error_message"`
		Position string `json:"position"`
	}
	if err := json.Unmarshal([]byte(tree), &report); err != nil {
		return err
	}
	if strings.HasPrefix(report.Message, "Only SELECT statements") {
		return ErrNoTree
	}
	return newError(report.Message, report.Position)
}
