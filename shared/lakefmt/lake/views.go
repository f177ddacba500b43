package lake

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/delta"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/iceberg"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

// viewFormats holds the formats that are published beside Hudi.
var viewFormats = map[lakefmt.Format]view.Format{lakefmt.Iceberg: iceberg.Format{}, lakefmt.Delta: delta.Format{}}
