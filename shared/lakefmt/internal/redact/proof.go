package redact

import (
	"context"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Check decodes one object, and reports whether it holds anything that the rule would change.
type Check struct {
	// Name orders the checks. What replaces an object later has a higher one, so a proof can be resumed after a name.
	Name string
	Run  func(context.Context) (bool, error)
}

// Checks covers every object of the state that has rows or keys. All its files must be published.
func (f Finder) Checks() []Check {
	checks := slices.Concat(f.fileChecks(), f.patchChecks(), f.journalChecks())
	slices.SortStableFunc(checks, func(a, b Check) int { return strings.Compare(a.Name, b.Name) })
	return checks
}

func (f Finder) fileChecks() (checks []Check) {
	for _, g := range f.State.Groups {
		bases := g.Bases
		if g.KeepsBulkBase() {
			bases = append([]state.Base{{Instant: g.Created}}, bases...)
		}
		for _, base := range bases {
			name := "file " + f.State.BaseFile(g, base.Instant).Name()
			checks = append(checks, Check{name, func(ctx context.Context) (bool, error) { return f.InBase(ctx, g, base) }})
		}
		for _, log := range g.Logs {
			name := "file " + f.State.LogFile(g, log.Instant).Name()
			checks = append(checks, Check{name, func(ctx context.Context) (bool, error) { return f.InLog(ctx, g, log) }})
		}
	}
	return checks
}

func (f Finder) patchChecks() (checks []Check) {
	views := snapshot.Reader{Blobs: f.Blobs, State: f.State}
	for _, part := range f.State.Views.Parts {
		if !part.Patched {
			continue
		}
		checks = append(checks, Check{"patch " + f.State.Table.PatchKey(part), func(ctx context.Context) (bool, error) {
			details, err := views.Details(ctx, []*state.Part{part})
			if err != nil {
				return false, err
			}
			return f.inRecords(views.Patch(ctx, part, details[0], part.Schema), part.Schema)
		}})
	}
	return checks
}

func (f Finder) journalChecks() (checks []Check) {
	add := func(object, part string, run func(context.Context) (bool, error)) {
		checks = append(checks, Check{"stored " + object + part, run})
	}
	for _, pack := range f.State.Packs {
		add(pack.Directory.Object, "", func(ctx context.Context) (bool, error) {
			commits, err := f.Commits(ctx, pack)
			if err != nil {
				return false, err
			}
			return f.InCommits(ctx, commits)
		})
	}
	for i, commit := range f.State.Commits {
		add(commit.Changes.Object, " (changes)", func(ctx context.Context) (bool, error) { return f.InCommits(ctx, f.State.Commits[i:i+1]) })
	}
	for _, run := range f.State.Runs {
		for _, shard := range run.Shards {
			add(shard.Object, " (index)", func(ctx context.Context) (bool, error) { return f.InShard(ctx, run, shard) })
		}
	}
	for _, file := range f.State.Letters {
		add(file.Object, " (dead letters)", func(ctx context.Context) (bool, error) {
			letters, err := history.Reader{Blobs: f.Blobs, State: f.State}.Letters(ctx, file)
			if err != nil {
				return false, err
			}
			_, n, err := f.Letters(ctx, letters)
			return n > 0, err
		})
	}
	return checks
}
