package settings

import (
	"math"
	"strconv"
)

// DefaultCommitRate is in commits a second, over all tables.
const DefaultCommitRate = 4

// Source is the PostgreSQL database that cdclake sync, cdclake check and cdc-sync read.
type Source struct {
	URL  Secret
	Name string
	// Include and Exclude are patterns of schema.table.
	Include, Exclude []string
	CommitRate       float64
}

func readSource(r *reader) Source {
	return Source{
		URL: r.secret("LAKE_SOURCE_URL"), Name: r.text("LAKE_SOURCE_NAME"),
		Include: r.list("LAKE_SOURCE_INCLUDE"), Exclude: r.list("LAKE_SOURCE_EXCLUDE"),
		CommitRate: parse(r, "LAKE_COMMIT_RATE", DefaultCommitRate, "commits a second, such as 4 or 0.5, or 0 for no limit", func(text string) (float64, bool) {
			rate, err := strconv.ParseFloat(text, 64)
			return rate, err == nil && rate >= 0 && !math.IsInf(rate, 0)
		}),
	}
}
