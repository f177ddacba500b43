package write

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
)

// Redact implements [upkeep.Writer].
func (w *Writer) Redact(ctx context.Context, redaction lakefmt.Instant, keys [][]byte) (int64, error) {
	return w.remove(ctx, resolve.Removal{Redaction: redaction, Keys: keys})
}
