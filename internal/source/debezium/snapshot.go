package debezium

import "github.com/cdclake/cdclake/shared/lakefmt"

// placeInSnapshot says where a row stands in its source table's snapshot.
func (m *Message) placeInSnapshot(p *lakefmt.Position) {
	// PostgreSQL's connector knows of a commit only once it has begun to stream.
	p.AdHoc = m.source.adapter == postgres && p.Commit != 0
	switch string(m.source.snapshot.Text()) {
	case "first", "first_in_data_collection":
		p.First = true
	case "last", "last_in_data_collection":
		p.Last = true
	case "incremental":
		p.Partial = true
	default:
		// The feed gives each of a table's rows a position of its own.
		p.Partial = m.fromFeed
	}
}
