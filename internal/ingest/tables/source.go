package tables

import "strings"

// ViewSource is the Source of a materialized view's tables. The view reads back what it wrote, so the default masks are not for them.
const ViewSource = "materialized view"

// Source is what a table remembers of the events that feed it. Its text is Config.Source. Either part may be empty.
type Source struct{ Topic, Table string }

func (s Source) String() string {
	if s.Table == "" {
		return s.Topic
	}
	return s.Topic + " (" + s.Table + ")"
}

// ParseSource undoes [Source.String].
func ParseSource(text string) Source {
	topic, table, _ := strings.Cut(text, " (")
	return Source{topic, strings.TrimSuffix(table, ")")}
}

// SameTable reports whether two sources may be the same table. Either may give a shorter name, or none.
func (s Source) SameTable(other Source) bool {
	a, b := "."+s.Table, "."+other.Table
	return s.Table == "" || other.Table == "" || strings.HasSuffix(a, b) || strings.HasSuffix(b, a)
}
