package view

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
)

// Findings collects the outcome of [Format.Verify]. The zero value is ready for use.
type Findings struct {
	problems []lakefmt.Problem
	failure  error
}

// Faultf blames an object.
func (f *Findings) Faultf(object, format string, args ...any) {
	f.problems = append(f.problems, lakefmt.Problem{Object: object, Message: fmt.Sprintf(format, args...)})
}

// Note sorts an error into damage and a check that could not run. It reports whether there was none.
func (f *Findings) Note(err error) bool {
	damage, damaged := errors.AsType[*blob.DamageError](err)
	foreign, taken := errors.AsType[*ForeignError](err)
	switch {
	case damaged && damage.Cause == nil:
		f.Faultf(damage.Object, "it is missing")
	case damaged:
		f.Faultf(damage.Object, "it is damaged: %v", damage.Cause)
	case taken:
		f.Faultf(foreign.Key, "%v", err)
	default:
		f.failure = cmp.Or(f.failure, err)
	}
	return err == nil
}

// Result returns what Verify does.
func (f *Findings) Result() ([]lakefmt.Problem, error) { return f.problems, f.failure }

// ForeignError is the ErrConflict for a version that is not the one that cdclake has published.
type ForeignError struct {
	Format lakefmt.Format
	Key    string
}

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%s was written or changed by another program, and cdclake must be a table's only writer: "+
		"take %s out of publish.formats and put it in again, to publish it anew", e.Key, e.Format)
}

func (e *ForeignError) Unwrap() error { return lakefmt.ErrConflict }

// ReadParquet decodes a file that may be damaged, on which parquet-go may panic.
func ReadParquet[T any](file *bytes.Reader) (rows []T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			rows, err = nil, fmt.Errorf("decode Parquet: %v", cause)
		}
	}()
	return parquet.Read[T](file, file.Size())
}
