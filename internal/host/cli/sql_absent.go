//go:build !sql

package cli

import (
	"context"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql/catalog"
)

func (*console) runSQL(context.Context, []string, sqlOptions) error { return cdcsql.ErrAbsent }

// catchUp leaves the streams and the views to cdc-sql.
func catchUp(context.Context, *app.App, *catalog.Catalog, []string) error { return nil }
