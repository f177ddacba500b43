// Package apptest gives tests an app on a store in memory.
package apptest

import (
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// New returns an app on an empty store. Its only settings are the variables, each written NAME=value.
func New(t testing.TB, variables ...string) *app.App {
	t.Helper()
	return With(t, app.Options{}, variables...)
}

// With is [New] with a clock, a log or a store of the test's own. Two apps on one store are two replicas.
func With(t testing.TB, opts app.Options, variables ...string) *app.App {
	t.Helper()
	env := settings.Env{Variables: map[string]string{"LAKE_MEMORY": "1GiB"}}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env.Variables[name] = value
	}
	s, err := settings.Load(env)
	if err != nil {
		t.Fatal(err)
	}
	if opts.Store == nil {
		opts.Store = memory.New(opts.Now)
	}
	a, err := app.New(t.Context(), s, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Scratch.Remove)
	return a
}
