package debezium

import "github.com/cdclake/cdclake/internal/jsontape"

// routedFrom is the field that ByLogicalTableRouter adds to a key. It holds the default topic.
const routedFrom = "__dbz__physicalTableIdentifier"

// Origin says which source table a message is from. Either part may be empty.
type Origin struct {
	// Topic is the table's default topic, such as shop.public.orders.
	Topic []byte
	// Table is its name in the database, such as app.public.orders.
	Table []byte

	buffer []byte
}

func (o *Origin) read(m *Message, value *connectSchema) {
	s := &m.source
	if s.table.Kind() == jsontape.String {
		group := s.schema
		if group.Absent() {
			group = s.db
		}
		o.Topic = o.join(s.name, group, s.table)
		o.Table = o.join(s.db, s.schema, s.table)
	}
	if s.name.Kind() == jsontape.String && o.Topic != nil {
		return
	}
	for _, named := range []*connectSchema{value, m.key.schema} {
		if named != nil && named.topic != nil {
			o.Topic = named.topic
			return
		}
	}
}

// join writes the parts that are there, with dots between them.
func (o *Origin) join(parts ...jsontape.Value) []byte {
	start := len(o.buffer)
	for _, part := range parts {
		if text := part.Text(); len(text) > 0 {
			if len(o.buffer) > start {
				o.buffer = append(o.buffer, '.')
			}
			o.buffer = append(o.buffer, text...)
		}
	}
	return o.buffer[start:]
}
