//go:build !sql

package cli

import (
	"context"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
)

func (*console) runSQL(context.Context, []string, sqlOptions) error { return cdcsql.ErrAbsent }
