package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// consent holds the flags of a verb that destroys something.
type consent struct {
	console     *console
	yes, dryRun bool
}

// consentFlags adds --yes and --dry-run.
func (c *console) consentFlags(cmd *cobra.Command) *consent {
	k := &consent{console: c}
	cmd.Flags().BoolVarP(&k.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&k.dryRun, "dry-run", false, "show what would happen, and change nothing")
	return k
}

// ask reports whether to go on with an action, such as "drop table orders". A dry run gives false and no error.
func (k *consent) ask(ctx context.Context, action string) (bool, error) {
	switch {
	case k.dryRun:
		k.console.notef("This was a dry run: nothing was changed.")
		return false, nil
	case k.yes:
		return true, nil
	case !k.console.interactive:
		return false, fmt.Errorf("nothing was changed, since there is no terminal to ask on: add --yes to %s, or --dry-run to see what that does", action)
	case !k.console.confirm(ctx, "Really "+action+"?"):
		return false, errors.Join(errors.New("nothing was changed"), ctx.Err())
	}
	return true, nil
}

// nameActor puts the user's name in the audit records of a verb. A server acts for its callers, and names those.
func nameActor(cmd *cobra.Command) {
	if cmd.Name() == "serve" || cmd.Name() == "demo" || cmd.Context() == nil {
		return
	}
	name := fmt.Sprint(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	cmd.SetContext(lakefmt.WithActor(cmd.Context(), "user "+name))
}
