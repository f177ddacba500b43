package status

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// leavingWarnings tells of the drops and renames that are unfinished. Their tables are in no list, so nothing else would.
func (m *Monitor) leavingWarnings(ctx context.Context) (warnings []Warning) {
	if access.From(ctx).Restricted() {
		return nil
	}
	for _, name := range m.Lake.Leaving() {
		switch _, err := m.Lake.View(ctx, name); {
		case errors.Is(err, lakefmt.ErrNoTable):
			warnings = append(warnings, Warning{Code: "leaving", Subject: name, Advice: true, Message: fmt.Sprintf(
				"The name %s is not free yet, after a drop or a rename. The compactor frees it, or run: cdclake compact", name)})
		case err != nil:
			warnings = append(warnings, Warning{Code: "moving", Subject: name, Message: fmt.Sprintf("Table %s cannot be used yet: %v.", name, err)})
		}
	}
	return warnings
}
