package status

import (
	"cmp"
	"strings"
)

// topic is that of a lag of Kafka or of the spool.
func (l Lag) topic() string {
	topic, _, _ := strings.Cut(l.Name, "/")
	return topic
}

func (m *Monitor) route(lag Lag) string {
	if m.Route == nil {
		return ""
	}
	return m.Route(lag.topic())
}

// mayFeed reports whether a lag may hold up a table. If nothing says where its topic goes,
// it counts against each table that is not named after a topic of its own.
func (m *Monitor) mayFeed(lag Lag, t *Table) bool {
	if lag.Kind == StreamLag || lag.Kind == ViewLag {
		return lag.Table == t.Table
	}
	target := cmp.Or(lag.Table, m.route(lag))
	return target == t.Table || lag.topic() == t.topic || target == "" && t.topic == ""
}
