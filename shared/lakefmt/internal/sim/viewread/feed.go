package viewread

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
)

// CheckDeltaFeed wants a commit's change data feed to turn the rows of the version before into its own.
// It passes any other key, a table's first version, and one whose feed is off.
func (f *Folder) CheckDeltaFeed(key string) error {
	var version int
	if _, err := fmt.Sscanf(key, DeltaFolder+"%d.json", &version); err != nil || f.bodies[key] == nil || f.bodies[commitKey(version-1)] == nil {
		return nil //nolint:nilerr // It is no commit.
	}
	metadata, _, err := f.readLog(f.listLog(version))
	if err != nil || metadata.Configuration["delta.enableChangeDataFeed"] != "true" {
		return err
	}
	before, beforeErr := f.replay(f.listLog(version - 1))
	after, afterErr := f.replay(f.listLog(version))
	fed, fedErr := f.changes(key)
	if errors.Is(fedErr, errNoChangeFiles) && f.Rekeyed {
		return cmp.Or(beforeErr, afterErr)
	}
	if err := cmp.Or(beforeErr, afterErr, fedErr); err != nil {
		return err
	}
	for _, row := range before {
		fed[row]++
	}
	for _, row := range after {
		fed[row]--
	}
	maps.DeleteFunc(fed, func(_ hudiread.Row, n int) bool { return n == 0 })
	if len(fed) > 0 {
		return fmt.Errorf("a reader that applies it has these rows so many times too often: %v", fed)
	}
	return nil
}

var errNoChangeFiles = errors.New("it has no change files, so readers take all rows of its data files for changes")

var signs = map[string]int{"insert": 1, "update_postimage": 1, "update_preimage": -1, "delete": -1}

// changes says how many of each row a commit's feed adds.
func (f *Folder) changes(commit string) (map[hudiread.Row]int, error) {
	actions, err := open(f, commit, -1, decodeCommit)
	if err != nil {
		return nil, err
	}
	hasFiles := slices.ContainsFunc(actions, func(a action) bool { return a.Changes != nil })
	fed := map[hudiread.Row]int{}
	for _, a := range actions {
		if file := cmp.Or(a.Add, a.Remove); file != nil && file.DataChange && !hasFiles {
			return nil, errNoChangeFiles
		}
		if a.Changes == nil {
			continue
		}
		content, err := open(f, a.Changes.Path, a.Changes.Size, hudiread.DecodeParquet)
		if err != nil {
			return nil, err
		}
		for _, row := range content.Rows {
			// A row's columns are sorted by name, which puts the type of change first.
			changeType, rest, _ := strings.Cut(strings.TrimPrefix(string(row), "_change_type="), " ")
			fed[hudiread.Row(rest)] += signs[changeType]
		}
	}
	return fed, nil
}
